"""Lets a replay that is paused at the end of its log go on for real."""

import errno
import os
import signal
import socket
import stat
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial

from overdub.abi.control import Ending, Msg
from overdub.abi.live import SocketRequest, SocketRights
from overdub.explorer.engine.control import MAX_MESSAGE, Message
from overdub.explorer.engine.conversation import Conversation, End
from overdub.explorer.engine.driver import Run
from overdub.explorer.live.actor import Actor
from overdub.explorer.live.files import LiveFiles
from overdub.explorer.live.network import Network
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.model.report import Report
from overdub.explorer.sandbox.layers import opened
from overdub.explorer.sandbox.tree import Tree, parents
from overdub.logfmt.errors import OverdubError

OnLive = Callable[[Report, Sequence[str]], None]
"""Takes the report on the recorded part, and the addresses that the program is bound to again."""

_FORWARDED = (
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGWINCH,
)


def go_live(
    conversation: Conversation, run: Run, report: Report, on_live: OnLive | None, files: LiveFiles
) -> Report:
    """Return once every process has ended. Until then, the usual signals go to the program.

    Raises OverdubError, before the program has run, if it cannot have one of its addresses.
    """
    report = replace(report, went_live=True, live_files=os.fspath(files.directory))
    supervisor = conversation.helpers.supervisor if conversation.helpers else None
    files.hold(run.upper, conversation.sandbox)
    with ExitStack() as stack:
        network = stack.enter_context(Network())
        conversation.reply(0, fds=[stack.enter_context(_forwarded_signals())])
        conversation.reply(0, fds=[stack.enter_context(_standard_input())])
        for stream in (1, 2):
            conversation.reply(0, fds=[stream] if _is_file(stream) else [])
        host = _Host(conversation, network, files, lambda bound: on_live and on_live(report, bound))
        if supervisor:
            supervisor.may_read = partial(host.may_read, run.tree)
        try:
            end = host.serve()
        except _Unbound:
            files.release(run.upper)
            raise
    return replace(
        report,
        live_status=conversation.control_block.results().status if end.finished else None,
        reason=None if end.finished else end.reason,
        guesses=tuple(conversation.guesses),
        host_files=tuple(supervisor.files) if supervisor else (),
    )


class _Unbound(OverdubError):
    """The program cannot have one of its addresses."""


class _Host:
    """Answers a live program. It has all the time that it wants.

    Code that takes the program over can send these messages too. So from the switch on, no task
    is believed to be anyone whom none of them could then have become.
    """

    def __init__(
        self,
        conversation: Conversation,
        network: Network,
        files: LiveFiles,
        announce: Callable[[list[str]], object],
    ) -> None:
        self._conversation = conversation
        self._network = network
        self._files = files
        self._announce = announce
        self._bound: dict[str, None] = {}
        self._is_live = False
        self._survivors: set[Actor] = set()
        self._actor: Actor | None = None

    def serve(self) -> End:
        control = self._conversation.sandbox.control
        control.settimeout(None)
        while True:
            try:
                data, fds, _, _ = socket.recv_fds(control, MAX_MESSAGE, 1, socket.MSG_CMSG_CLOEXEC)
            except ConnectionResetError:
                data, fds = b"", []
            try:
                if not data:
                    raise Inconclusive("the replayer ended without a result")
                if end := self._answer(Message.parse(data), fds):
                    return end
            except Inconclusive as error:
                return End(Ending.FAILED, str(error))
            finally:
                for fd in fds:
                    os.close(fd)

    def may_read(self, tree: Tree, path: str) -> bool:
        """Ask the kernel whether any task could. One may be inside a recorded directory already."""
        folder = next(parent for parent in parents(path) if parent in tree.nodes)
        return any(
            actor.may_read(folder, os.path.relpath(path, folder)) for actor in self._survivors
        )

    def _answer(self, message: Message, fds: list[int]) -> End | None:
        body, network = message.body, self._network
        match message.type, fds, self._actor:
            case Msg.ACTOR, _, _:
                self._take_actor(Actor.parse(body), survives=bool(message.value))
            case Msg.SOCKET, _, Actor() as actor if len(body) == SocketRequest.SIZE:
                asked = SocketRequest.unpack(body)
                with self._replying() as made:
                    made.append(network.open(actor, asked.domain, asked.type, asked.protocol))
            case Msg.BIND, [fd], Actor() as actor:
                with self._replying():
                    network.bind(actor, fd, body)
            case Msg.CONNECT, [fd], Actor() as actor:
                with self._replying():
                    network.connect(actor, fd, body)
            case Msg.SOCKET_FILE, _, _ if len(body) > SocketRights.SIZE:
                rights = SocketRights.unpack(body)
                self._change_file(body[rights.SIZE :], rights.mode, rights.uid, rights.gid)
            case Msg.BOUND, _, _ if message.value and not self._is_live:
                cause = os.strerror(min(message.value, 4095))
                raise _Unbound(f"cannot go live on {message.text}: {cause}")
            case Msg.BOUND, _, _ if not self._is_live:
                self._bound[message.text] = None
            case Msg.LIVE, _, _ if not self._is_live:
                self._is_live, self._actor = True, None
                self._announce(list(self._bound))
            case _:
                end = self._conversation.answer(message)
                self._files.link_folders()
                return end
        return None

    def _take_actor(self, actor: Actor, survives: bool) -> None:
        if self._is_live and not any(one.can_become(actor) for one in self._survivors):
            raise Inconclusive("the program claimed rights that it had given up")
        if survives and not self._is_live:
            self._survivors.add(actor)
        self._actor = actor

    def _change_file(self, path: bytes, mode: int, uid: int, gid: int) -> None:
        with self._replying():
            if mode:
                self._network.set_rights(path, mode, uid, gid)
            else:
                self._network.remove(path)

    @contextmanager
    def _replying(self) -> Iterator[list[socket.socket]]:
        """Reply with the block's errno, or with the socket that it has added."""
        made: list[socket.socket] = []
        try:
            yield made
            self._conversation.reply(0, fds=[one.fileno() for one in made])
        except OSError as error:
            self._conversation.reply(error.errno or errno.EINVAL)
        finally:
            for one in made:
                one.close()


@contextmanager
def _forwarded_signals() -> Iterator[int]:
    """Yield a pipe that gets the number of each signal. Only the main thread can catch them."""
    with ExitStack() as stack:
        source, sink = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)
        for fd in (source, sink):
            stack.callback(os.close, fd)

        def forward(number: int, _: object) -> None:
            with suppress(BlockingIOError):
                os.write(sink, bytes([number]))

        for number in _FORWARDED if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) is not signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, forward))
        yield source


@contextmanager
def _standard_input() -> Iterator[int]:
    try:
        os.fstat(0)
    except OSError:
        with opened(os.devnull, os.O_RDONLY) as nothing:
            yield nothing
    else:
        yield 0


def _is_file(fd: int) -> bool:
    try:
        return stat.S_ISREG(os.fstat(fd).st_mode)
    except OSError:
        return False

"""Lets a replay that is paused at the end of its log go on for real."""

import os
import signal
import socket
import struct
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from overdub.explorer.control import MAX_MESSAGE, Ending, Inconclusive, Message, Say
from overdub.explorer.conversation import Conversation, End
from overdub.explorer.layers import opened
from overdub.explorer.network import Network
from overdub.explorer.report import Report
from overdub.logfmt.errors import OverdubError

OnLive = Callable[[Report, Sequence[str]], None]
"""Takes the report on the recorded part, and the addresses that the program is bound to again."""

_SOCKET = struct.Struct("<3i")
_FORWARDED = (
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGWINCH,
)


def go_live(conversation: Conversation, report: Report, on_live: OnLive | None) -> Report:
    """Return once every process has ended. Until then, the usual signals go to the program.

    Raises OverdubError, before the program has run, if it cannot have one of its addresses.
    """
    report = replace(report, went_live=True)
    with ExitStack() as stack:
        network = stack.enter_context(Network())
        conversation.reply(0, fds=[stack.enter_context(_forwarded_signals())])
        conversation.reply(0, fds=[stack.enter_context(_standard_input())])
        host = _Host(conversation, network, lambda bound: on_live and on_live(report, bound))
        end = host.serve()
    supervisor = conversation.helpers.supervisor if conversation.helpers else None
    return replace(
        report,
        live_status=conversation.board.results().status if end.finished else None,
        reason=None if end.finished else end.reason,
        guesses=tuple(conversation.guesses),
        host_files=tuple(supervisor.files) if supervisor else (),
    )


class _Host:
    """Answers a live program. It has all the time that it wants."""

    def __init__(
        self, conversation: Conversation, network: Network, announce: Callable[[list[str]], object]
    ) -> None:
        self._conversation = conversation
        self._network = network
        self._announce = announce
        self._bound: dict[str, None] = {}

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

    def _answer(self, message: Message, fds: list[int]) -> End | None:
        match message.type, fds:
            case Say.SOCKET, _ if len(message.body) == _SOCKET.size:
                self._give_socket(*_SOCKET.unpack(message.body))
            case Say.BIND, [fd]:
                self._conversation.reply(self._network.bind(fd, message.body))
            case Say.CONNECT, [fd]:
                self._conversation.reply(self._network.connect(fd, message.body))
            case Say.BOUND, _ if message.value:
                cause = os.strerror(min(message.value, 4095))
                raise OverdubError(f"cannot go live on {message.text}: {cause}")
            case Say.BOUND, _:
                self._bound[message.text] = None
            case Say.LIVE, _:
                self._announce(list(self._bound))
            case _:
                return self._conversation.answer(message)
        return None

    def _give_socket(self, family: int, kind: int, protocol: int) -> None:
        try:
            with socket.socket(family, kind, protocol) as made:
                made.setblocking(False)
                self._conversation.reply(0, fds=[made.fileno()])
        except OSError as error:
            self._conversation.reply(error.errno or 1)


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

"""Answers the replayer's messages during one run."""

import signal
import socket
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from subprocess import TimeoutExpired
from typing import Protocol

from overdub.abi.control import Do, Ending, Msg, Obeyed, Reply
from overdub.explorer.engine.control import (
    MAX_MESSAGE,
    ControlBlock,
    Message,
    parse_obeyed,
    send_directive,
    send_reply,
)
from overdub.explorer.engine.watch import INTERVAL, Watch
from overdub.explorer.host import calls
from overdub.explorer.host.policy import access_list, policy_for
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.model.report import EventCounts
from overdub.explorer.sandbox.sandbox import Sandbox
from overdub.explorer.sandbox.supervisor import Supervisor

_ENDINGS = {
    Ending.DIVERGED: "the replay diverged from the recording",
    Ending.STUCK: "the replay is stuck",
    Ending.FAILED: "the replayer could not go on",
}


class Guide(Protocol):
    """Steers a mutated run."""

    def decide(self, divergence: bytes, counts: EventCounts) -> tuple[int, bool] | None:
        """Answer an od_divergence with the fields of an od_reply, or None to give up."""

    def regret(self, signature: int) -> None: ...


class Outside(Protocol):
    """Plays the peers in a steady run."""

    def hear(self, traffic: bytes) -> Sequence[bytes | bytearray]:
        """Return the packets to send back."""

    def note_guess(self, text: str) -> None: ...


class Inspector(Protocol):
    """Looks into an exact run, which stands still at each write to one of its objects."""

    @property
    def objects(self) -> Sequence[int]: ...

    def inspect(self, number: int, data: bytes, pid: int, event: int) -> bool:
        """Return whether the object's next write is of interest too."""


@dataclass(frozen=True)
class Helpers:
    """Who answers in a mutated run. An exact one asks nothing."""

    guide: Guide | None
    supervisor: Supervisor
    outside: Outside | None = None


@dataclass(frozen=True)
class End:
    ending: Ending
    reason: str = ""
    event: int | None = None

    @property
    def finished(self) -> bool:
        return self.ending in (Ending.FINISHED, Ending.PAUSED)


@dataclass
class Conversation:
    sandbox: Sandbox
    control_block: ControlBlock
    watch: Watch
    helpers: Helpers | None
    guesses: dict[str, None] = field(default_factory=dict)
    new_outputs: dict[int, str] = field(default_factory=dict)
    question: Message | None = None
    """The latest divergence."""
    inspector: Inspector | None = None
    """It needs a sandbox that names senders."""

    def serve(self, pending: Message | None = None) -> End:
        """Answer, beginning with `pending`, until the run has ended or must be ended."""
        self.sandbox.control.settimeout(INTERVAL)
        try:
            if pending and (end := self.answer(pending)):
                return end
            while not (end := self.answer(self._next())):
                pass
        except Inconclusive as error:
            return End(Ending.FAILED, str(error), self.control_block.reached)
        return end

    def direct(self, what: Do, slot: int = 0, room: int = 0, fds: Sequence[int] = ()) -> None:
        send_directive(self.sandbox.control, what, slot, room, fds)

    def obeyed(self) -> Obeyed:
        """Wait for the answer to a directive. Raises Inconclusive if anything else comes."""
        message = self._next()
        if message.type is Msg.ENDED:
            raise Inconclusive(_end(message).reason)
        if message.type is not Msg.OBEYED:
            raise _out_of_place(message)
        return parse_obeyed(message.body)

    def _next(self) -> Message:
        while True:
            self.watch.check(self.control_block)
            if message := self.receive():
                return message

    def receive(self) -> Message | None:
        """None if nothing comes for a moment."""
        try:
            data, sender = self.sandbox.receive(MAX_MESSAGE)
        except TimeoutError:
            return None
        except ConnectionResetError:
            data = b""
        if data:
            return Message.parse(data, sender)
        if (status := self.sandbox.launcher.poll()) is None:
            with suppress(TimeoutExpired):
                self.sandbox.launcher.wait(INTERVAL)
            return None
        raise Inconclusive(f"the replayer ended without a result: {_fate(status)}")

    def answer(self, message: Message) -> End | None:
        match message.type, self.helpers:
            case Msg.TRAFFIC, Helpers(outside=outside) if outside:
                self._send(outside.hear(message.body))
            case Msg.WRITING, None if self.inspector:
                place = message.sender, message.event
                self.reply(self.inspector.inspect(message.value, message.body, *place))
            case Msg.ENDED, _:
                return _end(message)
            case Msg.GUESSED, _:
                self.guesses[message.text] = None
                if self.helpers and self.helpers.outside:
                    self.helpers.outside.note_guess(message.text)
            case Msg.NEW_OUTPUT, _:
                self.new_outputs[message.value] = message.text
            case Msg.REGRET, Helpers(guide=guide) if guide:
                guide.regret(message.value)
            case Msg.DIVERGED, Helpers(guide=guide) if guide:
                self.question = message
                decision = guide.decide(message.body, self.control_block.counts)
                if decision is None:
                    return End(Ending.STUCK, "the search gave this replay up", message.event)
                self.reply(*decision)
            case Msg.MISSING, Helpers(supervisor=supervisor):
                self.reply(supervisor.supply(*message.texts[:2]))
            case Msg.LISTING, Helpers(supervisor=supervisor):
                self._reply_with_file(supervisor.listing(*message.texts[:2]))
            case Msg.ABSENT, Helpers(supervisor=supervisor):
                self.reply(supervisor.is_absent(message.text))
            case Msg.POLICY, _:
                self._reply_with_file(policy_for(message.value))
            case Msg.ACL, _:
                self._reply_with_file(access_list(message.text))
            case Msg.FILE, Helpers(supervisor=supervisor):
                self._reply_with_file(supervisor.answer(message.value, message.body))
            case Msg.MISSING, None:
                self.reply(0)
            case _:
                raise _out_of_place(message)
        return None

    def _send(self, packets: Iterable[bytes | bytearray]) -> None:
        for packet in packets:
            while True:
                with suppress(TimeoutError):
                    # A replayer that has died is found at the next message.
                    with suppress(ConnectionError):
                        self.sandbox.control.send(packet, socket.MSG_NOSIGNAL)
                    break
                self.watch.check(self.control_block)

    def _reply_with_file(self, contents: bytes) -> None:
        with open(calls.memfd_create("overdub-listing"), "wb") as file:
            file.write(contents)
            file.seek(0)
            self.reply(1, fds=[file.fileno()])

    def reply(self, value: int, rule: bool = False, fds: Sequence[int] = ()) -> None:
        send_reply(self.sandbox.control, Reply(value, rule), fds)


def _out_of_place(message: Message) -> Inconclusive:
    return Inconclusive(f"the replayer sent a message out of place ({message.type.name})")


def _end(message: Message) -> End:
    if message.value in (Ending.FINISHED, Ending.PAUSED):
        return End(Ending(message.value))
    ending = Ending(min(message.value, Ending.FAILED))
    return End(ending, message.text.rstrip("\n") or _ENDINGS[ending], message.event)


def _fate(status: int) -> str:
    """The launcher reports a signal as a shell does."""
    number = -status if status < 0 else status - 128
    if 0 < number < signal.NSIG:
        return f"signal {number} ({signal.strsignal(number)})"
    return f"exit status {status}"

"""Starts the stepper in its sandbox, and puts requests to it."""

import os
import socket
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from overdub.abi import Structure, pack_array
from overdub.abi.control import Do, Ending, Message, Msg, Obeyed, ReplayFlags, Reply
from overdub.abi.debug import MAX_BODY, Ask, Fork, Inquiry, Mode, ProgramImage, Reason, Thread, Told
from overdub.abi.mapping import Mapping
from overdub.explorer.engine import control
from overdub.explorer.engine.control import ControlBlock
from overdub.explorer.engine.watch import INTERVAL, Progress
from overdub.explorer.host import cpu, native
from overdub.explorer.host.limits import Limits, Meter, OverLimit
from overdub.explorer.host.scratch import private_directory
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.plan.plan import build_plan, require_order
from overdub.explorer.sandbox.layers import opened, readable_store, write_layer
from overdub.explorer.sandbox.sandbox import Descriptors, Layout, sandboxed
from overdub.explorer.sandbox.tree import BARE
from overdub.explorer.travel.wire import PLAIN, Halt, Image, Moment, Orders
from overdub.logfmt import BadInput, Recording

Listener = Callable[[int, bytes], None]
"""Takes the value and the body of a message."""

_Row = TypeVar("_Row", bound=Structure)


class Stepper:
    """Between calls it is halted. Its death raises Inconclusive."""

    def __init__(self, channel: socket.socket, meter: Meter) -> None:
        self._channel, self._meter = channel, meter
        channel.settimeout(INTERVAL)
        self._check: Callable[[], None] = lambda: None
        self.listeners: dict[Told, Listener] = {}
        self.trouble = ""
        """Why the replay ended before its log did, if it has."""
        self.halt = self._await_halt()
        """The latest."""
        if self.halt.here.reason is Reason.END:
            raise Inconclusive(self.trouble or "the program never started", 0)

    def while_waiting(self, check: Callable[[], None]) -> None:
        """Call `check` at intervals during a long run. If it raises, the stepper is of no use."""
        self._check = check

    def run(self, orders: Orders, focus: int, until: Moment, mode: Mode = PLAIN) -> Halt:
        self._send(Ask.RUN, 0, 0, orders.pack(focus, until, mode))
        self.halt = self._await_halt()
        return self.halt

    def ask(self, request: Ask, value: int = 0, body: bytes = b"") -> int:
        """Return the result, which is a negative errno on failure."""
        return self._exchange(request, value, len(body), body)[0]

    def direct(self, what: Do, slot: int = 0, room: int = 0, fds: Sequence[int] = ()) -> None:
        control.send_directive(self._channel, what, slot, room, fds)

    def obeyed(self) -> Obeyed:
        return control.parse_obeyed(self._await(Msg.OBEYED)[1])

    def read(self, address: int, size: int) -> bytes:
        """Return as many of the bytes as can be read."""
        data = b""
        while (wanted := min(size - len(data), MAX_BODY)) > 0:
            part = self._exchange(Ask.READ_MEMORY, (address + len(data)) % 2**64, wanted)[1]
            data += part
            if len(part) < wanted:
                break
        return data

    def threads(self) -> dict[int, Moment]:
        """The halted process's threads, oldest first, each with its moment before this one."""
        rows = self._list(Ask.LIST_THREADS, Thread)
        return {thread.tid: Moment.of(thread.previous) for thread in reversed(rows)}

    def thread_names(self) -> dict[int, str]:
        """In the same order."""
        rows = reversed(self._list(Ask.LIST_THREADS, Thread))
        return {thread.tid: os.fsdecode(thread.name.partition(b"\0")[0]) for thread in rows}

    def forks(self) -> list[Fork]:
        """Those of the halted process, in the whole recording."""
        return self._list(Ask.LIST_FORKS, Fork)

    def mappings(self) -> list[Mapping]:
        return self._list(Ask.LIST_MAPPINGS, Mapping)

    def registers(self, thread: int) -> bytes:
        """Its od_thread_state and XSAVE area; nothing if the process has no such thread."""
        return self._exchange(Ask.READ_REGISTERS, thread)[1]

    def image(self) -> Image:
        sent = ProgramImage.unpack(self._exchange(Ask.READ_IMAGE)[1])
        count = next((at for at in range(0, len(sent.auxv), 2) if not sent.auxv[at]), 0) + 2
        name = os.fsdecode(sent.name.partition(b"\0")[0])
        return Image(sent.event, sent.file, pack_array("Q", sent.auxv[:count]), name)

    def _list(self, request: Ask, row: type[_Row]) -> list[_Row]:
        rows: list[_Row] = []
        while True:
            count, data = self._exchange(request, len(rows))
            rows += row.unpack_all(data)
            if len(rows) >= count or not data:
                return rows

    def _exchange(
        self, request: Ask, value: int = 0, size: int = 0, body: bytes = b""
    ) -> tuple[int, bytes]:
        self._send(request, value, size, body)
        return self._await(Told.ANSWER)

    def _send(self, request: Ask, value: int, size: int, body: bytes) -> None:
        try:
            self._channel.send(Inquiry(request, value, size).pack() + body, socket.MSG_NOSIGNAL)
        except ConnectionError:
            raise self._death() from None

    def _await_halt(self) -> Halt:
        try:
            return Halt.parse(self._await(Told.HALTED)[1])
        except (struct.error, ValueError):
            raise Inconclusive("the replayer sent a malformed message") from None

    def _await(self, wanted: Told | Msg) -> tuple[int, bytes]:
        while True:
            try:
                data = self._channel.recv(control.MAX_MESSAGE)
            except TimeoutError:
                self._check_limits()
                self._check()
                continue
            except ConnectionError:
                data = b""
            if len(data) < Message.SIZE:
                raise self._death()
            header = Message.unpack(data)
            kind, value, body = header.type, _signed(header.value), data[header.SIZE :]
            if kind == wanted:
                return value, body
            if kind in (Told.HALTED, Told.ANSWER, Msg.OBEYED):
                raise self._death()
            if kind == Msg.ENDED and value != Ending.FINISHED:
                self.trouble = f"{os.fsdecode(body)}, at event {header.event}"
            elif kind == Msg.MISSING:
                control.send_reply(self._channel, Reply())
            elif kind in self.listeners:
                self.listeners[Told(kind)](value, body)

    def _check_limits(self) -> None:
        try:
            self._meter.check()
        except OverLimit as error:
            raise Inconclusive(error.with_remedy()) from None

    def _death(self) -> Inconclusive:
        return Inconclusive(f"the replay has died: {self.trouble or 'it gave no reason'}")


def _signed(word: int) -> int:
    return word - (word >> 63 << 64)


@contextmanager
def stepping(recording: Recording, progress: Progress | None = None) -> Iterator[Stepper]:
    """Run the stepper, halted at the first instruction, for the length of the block."""
    with private_directory() as scratch:
        objects = lay_out(recording, scratch / "plan", progress)
        with stepping_through(recording, scratch / "plan", objects) as stepper:
            yield stepper


def lay_out(recording: Recording, plan: Path, progress: Progress | None = None) -> int:
    """Check the recording and write its plan. Returns how many objects that has."""
    if not recording.event_count:
        raise BadInput(f"{recording.path} holds no events: it ended before its program started")
    require_order(recording)
    recording.verify_files()
    cpu.require_features(recording.facts.cpuid)
    with (
        opened(plan, os.O_RDWR | os.O_CREAT) as file,
        build_plan(recording, file, partial(progress, "preparing") if progress else None) as built,
    ):
        return len(built.objects)


@contextmanager
def stepping_through(recording: Recording, plan: Path, objects: int) -> Iterator[Stepper]:
    """Its sandbox is empty, since it leaves out the program's effects on files."""
    with ExitStack() as stack:
        scratch = stack.enter_context(private_directory())
        write_layer(scratch / "bare", BARE, BARE.nodes)
        (scratch / "run/upper").mkdir(parents=True)
        layout = Layout(scratch, "run", ("bare",), readable_store(recording, scratch))
        passed = Descriptors(
            stack.enter_context(opened(plan, os.O_RDONLY)),
            stack.enter_context(
                closing(ControlBlock(control.Orders(ReplayFlags(0), objects, {})))
            ).fd,
            stack.enter_context(opened(scratch / "run/spool", os.O_RDWR | os.O_CREAT)),
        )
        sandbox = stack.enter_context(sandboxed(native.program("overdub-stepper"), layout, passed))
        meter = Meter(Limits.parse())
        stack.enter_context(meter.counting(scratch))
        stack.enter_context(meter.following(sandbox.launcher.pid))
        yield Stepper(sandbox.control, meter)

"""Starts the stepper in its sandbox, and puts requests to it."""

import os
import socket
import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from overdub.explorer.engine import control
from overdub.explorer.engine.control import ControlBlock, Ending, Flags, Msg
from overdub.explorer.engine.watch import INTERVAL, Progress
from overdub.explorer.host import cpu, native
from overdub.explorer.host.limits import Limits, Meter, OverLimit
from overdub.explorer.host.scratch import private_directory
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.plan.plan import build_plan
from overdub.explorer.sandbox.layers import opened, readable_store, write_layer
from overdub.explorer.sandbox.sandbox import Descriptors, Layout, sandboxed
from overdub.explorer.sandbox.tree import BARE
from overdub.explorer.travel import wire
from overdub.explorer.travel.wire import Ask, Halt, Image, Mapping, Mode, Moment, Orders, Told
from overdub.logfmt import BadInput, Recording

Listener = Callable[[int, bytes], None]
"""Takes the value and the body of a message."""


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
        if self.halt.here.reason is wire.Reason.END:
            raise Inconclusive(self.trouble or "the program never started", 0)

    def while_waiting(self, check: Callable[[], None]) -> None:
        """Call `check` at intervals during a long run. If it raises, the stepper is of no use."""
        self._check = check

    def run(self, orders: Orders, focus: int, until: Moment, mode: Mode = Mode.PLAIN) -> Halt:
        self._send(Ask.RUN, 0, 0, orders.pack(focus, until, mode))
        self.halt = self._await_halt()
        return self.halt

    def ask(self, request: Ask, value: int = 0, body: bytes = b"") -> int:
        """Return the result, which is a negative errno on failure."""
        return self._exchange(request, value, len(body), body)[0]

    def read(self, address: int, size: int) -> bytes:
        """Return as many of the bytes as can be read."""
        data = b""
        while (wanted := min(size - len(data), wire.MAX_BODY)) > 0:
            part = self._exchange(Ask.READ_MEMORY, (address + len(data)) % 2**64, wanted)[1]
            data += part
            if len(part) < wanted:
                break
        return data

    def threads(self) -> dict[int, Moment]:
        """The halted process's threads, oldest first, each with its moment before this one."""
        rows = self._list(Ask.LIST_THREADS, wire.THREAD)
        return {thread: Moment(tick, pc) for thread, tick, pc in reversed(rows)}

    def mappings(self) -> list[Mapping]:
        return [Mapping(*row) for row in self._list(Ask.LIST_MAPPINGS, wire.MAPPING)]

    def registers(self, thread: int) -> bytes:
        """Its od_thread_state and XSAVE area; nothing if the process has no such thread."""
        return self._exchange(Ask.READ_REGISTERS, thread)[1]

    def image(self) -> Image:
        event, file, auxv, name = wire.IMAGE.unpack(self._exchange(Ask.READ_IMAGE)[1])
        size = next((at for at in range(0, len(auxv), 16) if not any(auxv[at : at + 8])), 0) + 16
        return Image(event, file, auxv[:size], os.fsdecode(name.partition(b"\0")[0]))

    def _list(self, request: Ask, row: struct.Struct) -> list[tuple[int, ...]]:
        rows: list[tuple[int, ...]] = []
        while True:
            count, data = self._exchange(request, len(rows))
            rows += row.iter_unpack(data)
            if len(rows) >= count or not data:
                return rows

    def _exchange(
        self, request: Ask, value: int = 0, size: int = 0, body: bytes = b""
    ) -> tuple[int, bytes]:
        self._send(request, value, size, body)
        return self._await(Told.ANSWER)

    def _send(self, request: Ask, value: int, size: int, body: bytes) -> None:
        try:
            self._channel.send(wire.INQUIRY.pack(request, value, size) + body, socket.MSG_NOSIGNAL)
        except ConnectionError:
            raise self._death() from None

    def _await_halt(self) -> Halt:
        try:
            return Halt.parse(self._await(Told.HALTED)[1])
        except (struct.error, ValueError):
            raise Inconclusive("the replayer sent a malformed message") from None

    def _await(self, wanted: Told) -> tuple[int, bytes]:
        while True:
            try:
                data = self._channel.recv(control.MAX_MESSAGE)
            except TimeoutError:
                self._check_limits()
                self._check()
                continue
            except ConnectionError:
                data = b""
            if len(data) < wire.MESSAGE.size:
                raise self._death()
            kind, event, value = wire.MESSAGE.unpack_from(data)
            body = data[wire.MESSAGE.size :]
            if kind == wanted:
                return value, body
            if kind in (Told.HALTED, Told.ANSWER):
                raise self._death()
            if kind == Msg.ENDED and value != Ending.FINISHED:
                self.trouble = f"{os.fsdecode(body)}, at event {event}"
            elif kind == Msg.MISSING:
                self._channel.send(control.REPLY.pack(0, 0), socket.MSG_NOSIGNAL)
            elif kind in self.listeners:
                self.listeners[kind](value, body)

    def _check_limits(self) -> None:
        try:
            self._meter.check()
        except OverLimit as error:
            raise Inconclusive(error.with_remedy()) from None

    def _death(self) -> Inconclusive:
        return Inconclusive(f"the replay has died: {self.trouble or 'it gave no reason'}")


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
            stack.enter_context(closing(ControlBlock(control.Orders(Flags(0), objects, {})))).fd,
            stack.enter_context(opened(scratch / "run/spool", os.O_RDWR | os.O_CREAT)),
        )
        sandbox = stack.enter_context(sandboxed(native.program("overdub-stepper"), layout, passed))
        meter = Meter(Limits.parse())
        stack.enter_context(meter.counting(scratch))
        stack.enter_context(meter.following(sandbox.launcher.pid))
        yield Stepper(sandbox.control, meter)

"""The explorer's side of kernel/abi/debug.h."""

from collections import abc
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from overdub.abi import debug
from overdub.abi.control import NEVER
from overdub.abi.debug import CONDITION_BYTES, MarkFlags, Mode, Reason

_MAX_CONDITION = 255


class Moment(NamedTuple):
    """The state just before one instruction. Moments compare as times do."""

    tick: int
    pc: int = 0

    @classmethod
    def of(cls, sent: debug.Moment) -> Self:
        return cls(sent.tick, sent.pc)


FOREVER = Moment(NEVER)
PLAIN = Mode(0)


class Watchpoint(NamedTuple):
    address: int
    size: int
    reads: bool = False
    """Any access is a hit, and not just a change."""


@dataclass(frozen=True)
class Stops:
    """What is a hit."""

    breakpoints: Set[int] = frozenset()
    watchpoints: Set[Watchpoint] = frozenset()
    signals: Set[int] = frozenset()
    conditions: abc.Mapping[int, Sequence[bytes]] = field(default_factory=dict)
    """By address, in gdb's agent bytecode. A breakpoint may be passed if none of its own holds."""


class Step(NamedTuple):
    """Lasts until `thread`, or with 0 any, is outside the range from `low` to `high`."""

    thread: int = 0
    low: int = 0
    high: int = 0


@dataclass(frozen=True)
class Orders:
    mode: Mode = PLAIN
    stops: Stops = Stops()
    step: Step | None = None
    noted: Set[int] = frozenset()
    event: int = NEVER

    def pack(self, focus: int, until: Moment, more: Mode) -> bytes:
        stops = self.stops
        mode = self.mode | more | (Mode.STEP if self.step else PLAIN)
        signals = sum(1 << number - 1 for number in stops.signals)
        marks, conditions = [], bytearray(1)
        for at in sorted({*stops.breakpoints, *self.noted}):
            flags = MarkFlags.BREAKS * (at in stops.breakpoints)
            flags |= MarkFlags.NOTED * (at in self.noted)
            marks.append(debug.Mark(at, flags, _append(conditions, stops.conditions.get(at, ()))))
        watched = [
            debug.Watched(one.address, one.size, one.reads) for one in sorted(stops.watchpoints)
        ]
        step = self.step or Step()
        header = debug.Orders(
            until=debug.Moment(until.tick, until.pc),
            flags=mode,
            focus=focus,
            event=self.event,
            signals=signals,
            thread=step.thread,
            low=step.low,
            high=step.high,
            watched_count=len(watched),
            mark_count=len(marks),
        )
        return b"".join(part.pack() for part in (header, *watched, *marks)) + conditions


def _append(conditions: bytearray, more: Sequence[bytes]) -> int:
    """Return their offset, or 0 if there are none or they do not fit."""
    offset = len(conditions)
    if not more or not all(0 < len(code) <= _MAX_CONDITION for code in more):
        return 0
    packed = b"".join(bytes([len(code)]) + code for code in more) + b"\0"
    if offset + len(packed) > CONDITION_BYTES:
        return 0
    conditions += packed
    return offset


class Hit(NamedTuple):
    moment: Moment
    reason: Reason
    thread: int
    detail: int = 0
    """A watched address, or a signal's number."""

    @classmethod
    def of(cls, sent: debug.Hit) -> Self:
        return cls(Moment.of(sent.moment), Reason(sent.reason), sent.tid, sent.detail)


@dataclass(frozen=True)
class Halt:
    here: Hit
    found: Hit
    first: Moment
    previous: Moment
    pid: int
    event: int
    in_focus: bool
    unsure: bool
    """The code may have run past a forced stop."""
    status: int | None
    """Of the process in focus, once it has ended; negative for a signal."""

    @classmethod
    def parse(cls, data: bytes) -> Self:
        sent = debug.Halt.unpack(data)
        code = -(sent.status & 0x7F) or sent.status >> 8
        return cls(
            Hit.of(sent.here),
            Hit.of(sent.found),
            Moment.of(sent.first),
            Moment.of(sent.previous),
            sent.pid,
            sent.event,
            bool(sent.in_focus),
            bool(sent.unsure),
            code if sent.exited else None,
        )


@dataclass(frozen=True)
class Image:
    """The program that a process runs."""

    event: int
    file: int
    auxv: bytes
    name: str

"""The explorer's side of kernel/abi/debug.h."""

import struct
from collections import abc
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from enum import IntEnum, IntFlag
from typing import NamedTuple, Self

MAX_BODY = 60 << 10
MAX_MARKS = 2048
MAX_WATCHED = 16
MAX_WATCHED_BYTES = 64 << 10
NEVER = 2**64 - 1

INQUIRY = struct.Struct("<3Q")
MESSAGE = struct.Struct("<IIq")
THREAD = struct.Struct("<3Q")
MAPPING = struct.Struct("<4QII")
TALLY = struct.Struct("<II5Q")
IMAGE = struct.Struct("<II1024s4096s")

_ORDERS = struct.Struct("<9QII")
_WATCHED = struct.Struct("<QII")
_MARK = struct.Struct("<QII")
_HIT = struct.Struct("<QQIIQ")
_HALT = struct.Struct("<32s32s4Q4IiI")
_BREAKS, _NOTED = 1, 2
_CONDITION_BYTES, _MAX_CONDITION = 16 << 10, 255


class Moment(NamedTuple):
    """The state just before one instruction. Moments compare as times do."""

    tick: int
    pc: int = 0


FOREVER = Moment(NEVER)


class Told(IntEnum):
    HALTED = 0x100
    ANSWER = 0x101
    NOTES = 0x102
    PRINTED = 0x103
    TALLIES = 0x104


class Ask(IntEnum):
    RUN = 1
    READ_MEMORY = 2
    LIST_THREADS = 3
    LIST_MAPPINGS = 4
    READ_REGISTERS = 5
    READ_IMAGE = 6
    FIND_EVENT = 7
    FIND_EXEC = 8
    COUNT_DEBUG_REGISTERS = 9
    SAVE_CHECKPOINT = 10
    RESTORE_CHECKPOINT = 11
    DROP_CHECKPOINT = 12
    WEIGH_CHECKPOINT = 13
    SEND_PROFILE = 14
    WRITE_MEMORY = 15
    WRITE_REGISTERS = 16


class Mode(IntFlag):
    PLAIN = 0
    SCAN = 1
    ON = 2
    ECHO = 4
    STEP = 8
    EXECS = 16
    ASIDE = 32
    PROFILE = 64
    NATIVELY = 128


class Reason(IntEnum):
    NONE = 0
    LIMIT = 1
    BREAKPOINT = 2
    WATCHPOINT = 3
    SIGNAL = 4
    STEP = 5
    EXEC = 6
    EVENT = 7
    END = 8
    FALSE_TRAIL = 9
    GAP = 10
    BEGINNING = 100
    """This and the next are the timeline's own."""
    INTERRUPTED = 101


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
    mode: Mode = Mode.PLAIN
    stops: Stops = Stops()
    step: Step | None = None
    noted: Set[int] = frozenset()
    event: int = NEVER

    def pack(self, focus: int, until: Moment, more: Mode) -> bytes:
        stops = self.stops
        mode = self.mode | more | (Mode.STEP if self.step else Mode.PLAIN)
        signals = sum(1 << number - 1 for number in stops.signals)
        marks, conditions = [], bytearray(1)
        for at in sorted({*stops.breakpoints, *self.noted}):
            flags = _BREAKS * (at in stops.breakpoints) | _NOTED * (at in self.noted)
            marks.append(_MARK.pack(at, flags, _append(conditions, stops.conditions.get(at, ()))))
        watched = [_WATCHED.pack(*watchpoint) for watchpoint in sorted(stops.watchpoints)]
        fields = (*until, mode, focus, self.event, signals, *(self.step or Step()))
        header = _ORDERS.pack(*fields, len(watched), len(marks))
        return b"".join([header, *watched, *marks, conditions])


def _append(conditions: bytearray, more: Sequence[bytes]) -> int:
    """Return their offset, or 0 if there are none or they do not fit."""
    offset = len(conditions)
    if not more or not all(0 < len(code) <= _MAX_CONDITION for code in more):
        return 0
    packed = b"".join(bytes([len(code)]) + code for code in more) + b"\0"
    if offset + len(packed) > _CONDITION_BYTES:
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
    def parse(cls, data: bytes) -> Self:
        tick, pc, reason, thread, detail = _HIT.unpack(data)
        return cls(Moment(tick, pc), Reason(reason), thread, detail)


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
        here, found, *times, pid, event, in_focus, exited, status, unsure = _HALT.unpack(data)
        code = -(status & 0x7F) or status >> 8
        moments = Moment(*times[:2]), Moment(*times[2:])
        hits = Hit.parse(here), Hit.parse(found)
        return cls(
            *hits, *moments, pid, event, bool(in_focus), bool(unsure), code if exited else None
        )


class Mapping(NamedTuple):
    start: int
    end: int
    shared_object: int
    offset: int
    protection: int
    kind: int


@dataclass(frozen=True)
class Image:
    """The program that a process runs."""

    event: int
    file: int
    auxv: bytes
    name: str

"""The explorer's side of kernel/abi/control.h: the messages and the control block.

The replayed program shares its memory with the replayer, so nothing that comes back is trusted.
"""

import errno
import fcntl
import mmap
import os
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from typing import NamedTuple, Self

from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.model.report import EventCounts

STDOUT, STDERR = 2, 3
"""The objects that the first program had at descriptors 1 and 2."""
NEW_OUTPUTS = 4096
MAX_MESSAGE = 1 << 16
REPLY = struct.Struct("<II")
DIRECTIVE = struct.Struct("<QQ")

_NEVER = 2**64 - 1
_MESSAGE = struct.Struct("<IIQ")
_SETTINGS = struct.Struct("<9I")
_RESULTS = struct.Struct("<IiIII5Q")
_SURPLUS = struct.Struct("<Hhiq")
_OUTPUT = struct.Struct("<5Q")
_SURPLUSES = _SETTINGS.size + _RESULTS.size
_BLOCK_SIZE = _SURPLUSES + 64 * _SURPLUS.size


class Flags(IntFlag):
    MUTATED = 1
    ECHO = 2
    SAVE = 4
    LIVE = 8


class Msg(IntEnum):
    DIVERGED = 1
    MISSING = 2
    LISTING = 3
    GUESSED = 4
    NEW_OUTPUT = 5
    REGRET = 6
    ENDED = 7
    SOCKET = 8
    BIND = 9
    CONNECT = 10
    BOUND = 11
    LIVE = 12
    FROZEN = 13
    IDLE = 14
    THAWED = 15
    POLICY = 16
    ACL = 17
    ACTOR = 18
    SOCKET_FILE = 19
    FILE = 20
    ABSENT = 21


class Do(IntEnum):
    FREEZE = 256
    DROP = 257
    HALT = 258
    THAW = 259


class Ending(IntEnum):
    FINISHED = 0
    DIVERGED = 1
    STUCK = 2
    FAILED = 3
    PAUSED = 4


class Mark(IntFlag):
    OPENED = 1
    WITHHELD = 2
    SHORT = 4
    LEFT_OPEN = 8
    CLOSED_EARLY = 16
    UNREAD = 32
    REDIRECTED = 64
    NOVEL = 128


@dataclass(frozen=True)
class Message:
    type: Msg
    event: int
    value: int
    body: bytes

    @classmethod
    def parse(cls, data: bytes) -> Self:
        try:
            kind, event, value = _MESSAGE.unpack_from(data)
            return cls(Msg(kind), event, value, data[_MESSAGE.size :])
        except (struct.error, ValueError):
            raise Inconclusive("the replayer sent a malformed message") from None

    @property
    def text(self) -> str:
        return os.fsdecode(self.body.partition(b"\0")[0])

    @property
    def texts(self) -> list[str]:
        return os.fsdecode(self.body).split("\0")


@dataclass(frozen=True)
class Orders:
    """What the explorer writes in the control block."""

    flags: Flags
    objects: int
    spool_from: Mapping[int, int]
    command: Sequence[str] = ()
    environment: Sequence[str] = ()
    swaps: Sequence[str] = ()


class Tally(NamedTuple):
    """The bytes that a run wrote to an object, and how many of them came as recorded."""

    size: int
    agreed: int
    past_cut: int = 0
    marks: int = 0


class Surplus(NamedTuple):
    """struct od_surplus"""

    kind: int
    what: int
    whom: int
    times: int


@dataclass(frozen=True)
class Results:
    """What the replayer left in the control block."""

    counts: EventCounts
    status: int | None
    touched: bytes
    output_count: int
    tallies: Mapping[int, Tally]
    """Of the objects that were written to, or marked."""
    guessed: bool = False
    ended_early: bool = False
    surpluses: tuple[Surplus, ...] = ()

    def tally(self, number: int) -> Tally:
        return self.tallies.get(number, Tally(0, 0))


class ControlBlock:
    """Most objects are files, whose outputs stay zeros. Those pages are never touched."""

    def __init__(self, orders: Orders) -> None:
        self._count = orders.objects + NEW_OUTPUTS
        start = _BLOCK_SIZE + _OUTPUT.size * self._count
        tail = b""
        lists: list[int] = []
        for texts in (orders.command, orders.environment, orders.swaps):
            lists += start + len(tail), len(texts)
            tail += b"".join(os.fsencode(text) + b"\0" for text in texts)
        self._touched = slice(start + len(tail), start + len(tail) + len(orders.swaps))

        self.fd = os.memfd_create("overdub-control", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        os.ftruncate(self.fd, self._touched.stop)
        fcntl.fcntl(self.fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
        self._memory = mmap.mmap(self.fd, self._touched.stop)
        _SETTINGS.pack_into(self._memory, 0, orders.flags, self._count, *lists, self._touched.start)
        for number, offset in orders.spool_from.items():
            at = _BLOCK_SIZE + number * _OUTPUT.size
            _OUTPUT.pack_into(self._memory, at, _NEVER - offset, 0, 0, 0, 0)
        self._memory[start : self._touched.start] = tail

    def close(self) -> None:
        self._memory.close()
        os.close(self.fd)

    @property
    def reached(self) -> int:
        return self._header()[2]

    @property
    def counts(self) -> EventCounts:
        return EventCounts(*self._header()[5:])

    def results(self) -> Results:
        exited, status, _, guessed, ended_early = self._header()[:5]
        entries = map(Surplus._make, _SURPLUS.iter_unpack(self._memory[_SURPLUSES:_BLOCK_SIZE]))
        return Results(
            self.counts,
            status if exited else None,
            self._memory[self._touched],
            self._count,
            dict(self._tallies()),
            bool(guessed),
            bool(ended_early),
            tuple(entry for entry in entries if entry.times),
        )

    def _tallies(self) -> Iterator[tuple[int, Tally]]:
        for start, end in _extents(self.fd):
            first = max((start - _BLOCK_SIZE) // _OUTPUT.size, 0)
            last = min((end - _BLOCK_SIZE - 1) // _OUTPUT.size, self._count - 1)
            size = max(last + 1 - first, 0) * _OUTPUT.size
            data = os.pread(self.fd, size, _BLOCK_SIZE + first * _OUTPUT.size)
            for number, fields in enumerate(_OUTPUT.iter_unpack(data), first):
                _, written, agreed, past_cut, marks = fields
                if written or marks:
                    yield (
                        number,
                        Tally(written, min(written, agreed), min(written, past_cut), marks),
                    )

    def _header(self) -> tuple[int, ...]:
        return _RESULTS.unpack_from(self._memory, _SETTINGS.size)


def _extents(fd: int) -> Iterator[tuple[int, int]]:
    """The parts of a file that are not holes."""
    end = 0
    while True:
        try:
            start = os.lseek(fd, end, os.SEEK_DATA)
        except OSError as error:
            if error.errno == errno.ENXIO:
                return
            raise
        end = os.lseek(fd, start, os.SEEK_HOLE)
        yield start, end

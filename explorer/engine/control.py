"""The explorer's side of kernel/abi/control.h: the messages and the control block.

The replayed program shares its memory with the replayer, so nothing that comes back is trusted.
"""

import errno
import mmap
import os
import socket
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from overdub.abi import control as abi
from overdub.abi.control import Directive, Do, Msg, Obeyed, ReplayFlags, Reply, Strays, Surplus
from overdub.abi.place import MAX_PLACES, PlaceOfStop
from overdub.explorer.host import calls
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.model.report import EventCounts

MAX_MESSAGE = 1 << 16

_BLOCK_SIZE = abi.ControlBlock.SIZE
_HEADER = abi.Message.layout_of("type", "event", "value")
_TYPES = {kind.value: kind for kind in Msg}
_REACHED = abi.ControlBlock.layout_of("reached")
_LOOPED = abi.ControlBlock.layout_of("reached", "looped_at", "looped")
_TALLY = abi.Output.layout_of("size", "agreed", "past_cut", "marks")


class Message(NamedTuple):
    type: Msg
    event: int
    value: int
    body: bytes
    sender: int = 0

    @classmethod
    def parse(cls, data: bytes, sender: int = 0) -> Self:
        try:
            kind, event, value = _HEADER.unpack_from(data)
            return cls(_TYPES[kind], event, value, data[_HEADER.size :], sender)
        except (struct.error, KeyError):
            raise Inconclusive("the replayer sent a malformed message") from None

    @property
    def text(self) -> str:
        return os.fsdecode(self.body.partition(b"\0")[0])

    @property
    def texts(self) -> list[str]:
        return os.fsdecode(self.body).split("\0")


def send_directive(
    channel: socket.socket, what: Do, slot: int, room: int, fds: Sequence[int]
) -> None:
    """A replayer that cannot take it is dead or stuck, which waiting for it will show."""
    send_reply(channel, Reply(what), fds)
    with suppress(TimeoutError, ConnectionError):
        channel.send(Directive(slot, room).pack(), socket.MSG_NOSIGNAL)


def send_reply(channel: socket.socket, reply: Reply, fds: Sequence[int] = ()) -> None:
    """Likewise."""
    with suppress(TimeoutError, ConnectionError):
        if fds:
            socket.send_fds(channel, [reply.pack()], fds)
        else:
            channel.send(reply.pack(), socket.MSG_NOSIGNAL)


def parse_obeyed(body: bytes) -> Obeyed:
    if len(body) != Obeyed.SIZE:
        raise Inconclusive("the replayer sent a malformed message")
    return Obeyed.unpack(body)


Draws = Mapping[tuple[int, int], bytes]
"""By task and size, one after another."""


@dataclass(frozen=True)
class Hints:
    """What earlier runs found out for a mutated one."""

    places: Sequence[PlaceOfStop] = ()
    strays: Sequence[Strays] = ()
    draws: Draws = field(default_factory=dict)
    overhears: bool = False
    """It is itself the run that finds the draws."""


@dataclass(frozen=True)
class Orders:
    """What the explorer writes in the control block."""

    flags: ReplayFlags
    objects: int
    spool_from: Mapping[int, int]
    command: Sequence[str] = ()
    environment: Sequence[str] = ()
    swaps: Sequence[str] = ()
    edited: Sequence[str] = ()
    inspected: Sequence[int] = ()
    """Objects whose writes are announced. They are among those that are spooled."""
    hints: Hints = field(default_factory=Hints)


class Tally(NamedTuple):
    """The bytes that a run wrote to an object, and how many of them came as recorded."""

    size: int
    agreed: int
    past_cut: int = 0
    marks: int = 0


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
    reordered: bool = False
    places: tuple[PlaceOfStop, ...] = ()
    """By step."""
    repeated: int = 0
    """How many recorded writes came again, with the same bytes."""
    misread: int = 0
    """How many came with others, after reads that may have taken the program's values."""
    files_repeated: bool = False
    """Whether it changed files just as a parallel recording did. Two positions tell where not."""
    unrepeated: int = 0
    unrepeated_near: int = 0

    def tally(self, number: int) -> Tally:
        return self.tallies.get(number, Tally(0, 0))


class ControlBlock:
    """Most objects are files, whose outputs stay zeros. Those pages are never touched."""

    def __init__(self, orders: Orders) -> None:
        self._count = orders.objects + abi.NEW_OUTPUTS
        self._places = _BLOCK_SIZE + _TALLY.size * self._count
        start = self._places + MAX_PLACES * PlaceOfStop.SIZE
        hints = orders.hints
        strays = b"".join(one.pack() for one in hints.strays)
        tail = strays + _packed(hints.draws)
        offsets = []
        for texts in (orders.command, orders.environment, (*orders.swaps, *orders.edited)):
            offsets.append(start + len(tail))
            tail += b"".join(os.fsencode(text) + b"\0" for text in texts)
        self._touched = slice(start + len(tail), start + len(tail) + len(orders.swaps))

        self.fd = calls.memfd_create("overdub-control", sealable=True)
        os.ftruncate(self.fd, self._touched.stop)
        calls.forbid_shrinking(self.fd)
        self._memory = mmap.mmap(self.fd, self._touched.stop)
        self._memory[:_BLOCK_SIZE] = abi.ControlBlock(
            flags=orders.flags | (ReplayFlags.OVERHEAR if hints.overhears else 0),
            output_count=self._count,
            command=offsets[0],
            command_count=len(orders.command),
            environment=offsets[1],
            environment_count=len(orders.environment),
            swaps=offsets[2],
            swap_count=len(orders.swaps),
            edit_count=len(orders.edited),
            places=self._places,
            place_count=len(hints.places),
            strays=start,
            stray_count=len(hints.strays),
            draws=start + len(strays),
            draw_count=len(hints.draws),
            touched=self._touched.start,
        ).pack()
        inspected = set(orders.inspected)
        for number, offset in orders.spool_from.items():
            at = _BLOCK_SIZE + number * _TALLY.size
            output = abi.Output(spooling=abi.NEVER - offset, inspected=number in inspected)
            self._memory[at : at + _TALLY.size] = output.pack()
        places = b"".join(place.pack() for place in hints.places)
        self._memory[self._places : self._places + len(places)] = places
        self._memory[start : self._touched.start] = tail

    def close(self) -> None:
        self._memory.close()
        os.close(self.fd)

    @property
    def reached(self) -> int:
        return int(_REACHED.unpack_from(self._memory)[0])

    @property
    def looped(self) -> int:
        """The bytes that one write after another has put on the disk since `reached` moved."""
        reached, looped_at, looped = _LOOPED.unpack_from(self._memory)
        return int(looped) if looped_at == reached else 0

    @property
    def counts(self) -> EventCounts:
        counts = abi.Counts.unpack(self._memory, abi.ControlBlock.offset_of("counts"))
        return EventCounts(
            counts.matched, counts.added, counts.deleted, counts.replaced, counts.weightless
        )

    def results(self) -> Results:
        block = abi.ControlBlock.unpack(self._memory)
        return Results(
            self.counts,
            block.status if block.exited else None,
            self._memory[self._touched],
            self._count,
            dict(self._tallies()),
            bool(block.guessed),
            bool(block.ended_early),
            tuple(entry for entry in block.surpluses if entry.count),
            bool(block.reordered),
            tuple(sorted(self._read_places(block.place_count), key=lambda place: place.step)),
            block.repeated,
            block.misread,
            bool(block.files_repeated),
            block.unrepeated,
            block.unrepeated_near,
        )

    def _read_places(self, count: int) -> Iterator[PlaceOfStop]:
        for index in range(min(count, MAX_PLACES)):
            yield PlaceOfStop.unpack(self._memory, self._places + index * PlaceOfStop.SIZE)

    def _tallies(self) -> Iterator[tuple[int, Tally]]:
        for start, end in _extents(self.fd):
            first = max((start - _BLOCK_SIZE) // _TALLY.size, 0)
            last = min((end - _BLOCK_SIZE - 1) // _TALLY.size, self._count - 1)
            size = max(last + 1 - first, 0) * _TALLY.size
            data = os.pread(self.fd, size, _BLOCK_SIZE + first * _TALLY.size)
            for number, fields in enumerate(_TALLY.iter_unpack(data), first):
                written, agreed, past_cut, marks = fields
                if written or marks:
                    yield (
                        number,
                        Tally(written, min(written, agreed), min(written, past_cut), marks),
                    )


def _packed(draws: Draws) -> bytes:
    table, data = bytearray(), bytearray()
    for (task, size), drawn in sorted(draws.items()):
        offset = len(draws) * abi.Draws.SIZE + len(data)
        table += abi.Draws(task, size, len(drawn) // size, offset).pack()
        data += drawn
    return bytes(table + data)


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

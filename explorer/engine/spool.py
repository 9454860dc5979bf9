"""Reads the output that the replayer set aside."""

import mmap
import os
import select
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from overdub.abi.control import SPOOL_DRAW, SPOOL_SLIP, SPOOL_STRAYS, Spooled, Strays
from overdub.abi.plan import STDERR, STDOUT
from overdub.explorer.engine.control import Draws
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.model.spans import Bytes

_RECORD = Spooled.layout_of("object", "size", "offset", "input")
_ECHO_BATCH = 1 << 16
_MAX_DRAWN = 256 << 20
_FAULT_AROUND, _MAX_MAPPED = 1 << 16, 16 << 20


def mapped(file: int) -> Bytes:
    return mmap.mmap(file, 0, prot=mmap.PROT_READ) if os.fstat(file).st_size else b""


class Answer(NamedTuple):
    """Consecutive bytes of an output, written with no input read in between."""

    input: int
    """The position of the input before them, or 0."""
    start: int
    end: int


class Guess(NamedTuple):
    """A reason why no pass is earned."""

    text: str
    steers: bool
    """The program went on with a made-up answer, which may have caused what differs after it."""


class Spool:
    """The spool of a run that has ended. A torn last record is left out."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self._data = mapped(file.fileno())
        self._mapped = self._visited = 0

    def has(self, number: int) -> bool:
        return number in self._index

    def pieces(self, number: int, start: int, end: int) -> Iterator[bytes]:
        """Yield bytes `start` to `end` of an object's output."""
        return (data for _, data in self.writes(number, start, end))

    def writes(self, number: int, start: int, end: int) -> Iterator[tuple[int, bytes]]:
        """Likewise, each piece with the position of the last input that its writer had read."""
        places = self._index.get(number, ())
        for place in places[max(0, self._holder(places, start)) :]:
            if start >= end:
                return
            _, size, offset, position = _RECORD.unpack_from(self._data, place)
            self._visit(place, size)
            if offset <= start < min(offset + size, end):
                base, stop = place + _RECORD.size - offset, min(offset + size, end)
                yield position, self._data[base + start : base + stop]
                start = stop
        if start < end:
            raise Inconclusive("the replayer lost part of the program's output")

    def input_before(self, number: int, offset: int) -> int:
        """Return the position of the input that led to a byte of an object's output, or 0."""
        return self.answer(number, offset, reach=0).input

    def answer(self, number: int, offset: int, reach: int) -> Answer:
        """Return the answer that holds a byte, or else the last one before it.

        It is followed for about `reach` bytes in each direction.
        """
        places = self._index.get(number, ())
        if (at := self._holder(places, offset)) < 0:
            return Answer(0, offset, offset)
        _, size, start, position = _RECORD.unpack_from(self._data, places[at])
        end = start + size
        for index in range(at - 1, -1, -1):
            _, _, earlier, other = _RECORD.unpack_from(self._data, places[index])
            if other != position or offset - start >= reach:
                break
            start = earlier
        for index in range(at + 1, len(places)):
            _, size, later, other = _RECORD.unpack_from(self._data, places[index])
            if other != position or end - offset >= reach:
                break
            end = later + size
        return Answer(position, start, end)

    def guesses(self) -> list[Guess]:
        found = (Guess(os.fsdecode(text), not is_doubt) for is_doubt, text in self._notes(0))
        return list(dict.fromkeys(found))

    def strays(self) -> list[Strays]:
        """Sorted, for another run."""
        row = Strays.layout_of(*Strays.FIELDS)
        notes = (data for _, data in self._notes(SPOOL_STRAYS) if len(data) % row.size == 0)
        return [
            Strays(*one) for one in sorted(one for data in notes for one in row.iter_unpack(data))
        ]

    def slips(self) -> list[int]:
        """The positions after which a parallel recording's tasks left their logs."""
        return [position for position, _ in self._notes(SPOOL_SLIP)]

    def draws(self) -> Draws:
        """What the run overheard, as far as another has room for it."""
        found: defaultdict[tuple[int, int], bytearray] = defaultdict(bytearray)
        room = _MAX_DRAWN
        for task, data in self._notes(SPOOL_DRAW):
            if 0 < len(data) <= room and task.bit_length() <= 32:
                found[task, len(data)] += data
                room -= len(data)
        return {key: bytes(data) for key, data in found.items()}

    def size_before_guess(self, number: int) -> int:
        """Return how far an object's spooled output had come when the first guess was made."""
        places = self._index.get(number, ())
        if not (count := bisect_right(places, self._index.get(0, [len(self._data)])[0])):
            return 0
        _, size, offset, _ = _RECORD.unpack_from(self._data, places[count - 1])
        return int(offset + size)

    def echo(self) -> None:
        """Print the program's stdout and stderr, in the order of its writes."""
        batch, batch_number = bytearray(), STDOUT
        for place, number, size in self._records():
            if number in (STDOUT, STDERR):
                if number != batch_number or len(batch) > _ECHO_BATCH:
                    _write_out(batch_number, batch)
                batch_number = number
                batch += self._data[place + _RECORD.size : place + _RECORD.size + size]
        _write_out(batch_number, batch)

    def _notes(self, number: int) -> Iterator[tuple[int, bytes]]:
        """The offset and bytes of each record of an object that is no output."""
        for place in self._index.get(number, ()):
            _, size, offset, _ = _RECORD.unpack_from(self._data, place)
            yield offset, self._data[place + _RECORD.size : place + _RECORD.size + size]

    def _visit(self, place: int, size: int) -> None:
        """Give back the pages that were read, now and then."""
        self._mapped += size + min(abs(place - self._visited), _FAULT_AROUND)
        self._visited = place + size
        if self._mapped > _MAX_MAPPED and isinstance(self._data, mmap.mmap):
            self._data.madvise(mmap.MADV_DONTNEED)
            self._mapped = 0

    def _holder(self, places: Sequence[int], offset: int) -> int:
        """The index of the last record that starts at `offset` or before it, or -1."""
        return (
            bisect_right(places, offset, key=lambda at: _RECORD.unpack_from(self._data, at)[2]) - 1
        )

    @cached_property
    def _index(self) -> dict[int, Sequence[int]]:
        places: defaultdict[int, array[int]] = defaultdict(lambda: array("Q"))
        for place, number, _ in self._records():
            places[number].append(place)
        return dict(places)

    def _records(self) -> Iterator[tuple[int, int, int]]:
        place, end = 0, len(self._data) - _RECORD.size
        while place <= end:
            number, size, _, _ = _RECORD.unpack_from(self._data, place)
            if place + size > end:
                return
            yield place, number, size
            self._visit(place, 0)
            place += _RECORD.size + (size + 7 & ~7)


def _write_out(number: int, batch: bytearray) -> None:
    """Empty `batch` into this process's stdout or stderr."""
    fd = 1 if number == STDOUT else 2
    while batch:
        try:
            del batch[: os.write(fd, batch)]
        except BlockingIOError:
            select.select([], [fd], [])
        except BrokenPipeError:
            batch.clear()  # The reader has seen enough, and the verdict is still wanted.

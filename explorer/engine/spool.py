"""Reads the output that the replayer set aside."""

import heapq
import mmap
import os
import select
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

from overdub.abi.control import SPOOL_DRAW, SPOOL_SLIP, SPOOL_STRAYS, Strays
from overdub.abi.plan import STDERR, STDOUT
from overdub.explorer.engine._records import Records
from overdub.explorer.engine.control import Draws
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.model.spans import Bytes

_NONE = array("Q")
_ECHO_BATCH = 1 << 16
_MAX_DRAWN = 256 << 20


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
        self._records = Records(path)

    def has(self, number: int) -> bool:
        return number in self._index

    def pieces(self, number: int, start: int, end: int) -> Iterator[bytes]:
        """Yield bytes `start` to `end` of an object's output."""
        return (data for _, data in self.writes(number, start, end))

    def writes(self, number: int, start: int, end: int) -> Iterator[tuple[int, bytes]]:
        """Likewise, each piece with the position of the last input that its writer had read."""
        places = self._index.get(number, _NONE)
        first = max(0, self._holder(places, start))
        if (yield from self._records.writes(places, first, start, end)) < end:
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
        start, size, position = self._records.header(places[at])
        end = start + size
        for index in range(at - 1, -1, -1):
            earlier, _, other = self._records.header(places[index])
            if other != position or offset - start >= reach:
                break
            start = earlier
        for index in range(at + 1, len(places)):
            later, size, other = self._records.header(places[index])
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
        guesses = self._index.get(0)
        if not (count := bisect_right(places, guesses[0]) if guesses else len(places)):
            return 0
        offset, size, _ = self._records.header(places[count - 1])
        return offset + size

    def echo(self) -> None:
        """Print the program's stdout and stderr, in the order of its writes."""
        batch, batch_number = bytearray(), STDOUT
        streams = (zip(self._index.get(one, ()), repeat(one)) for one in (STDOUT, STDERR))
        for place, number in heapq.merge(*streams):
            if number != batch_number or len(batch) > _ECHO_BATCH:
                _write_out(batch_number, batch)
            batch_number = number
            batch += self._records.data(place)
        _write_out(batch_number, batch)

    def _notes(self, number: int) -> Iterator[tuple[int, bytes]]:
        """The offset and bytes of each record of an object that is no output."""
        for place in self._index.get(number, ()):
            yield self._records.header(place)[0], self._records.data(place)

    def _holder(self, places: Sequence[int], offset: int) -> int:
        """The index of the last record that starts at `offset` or before it, or -1."""
        return bisect_right(places, offset, key=lambda at: self._records.header(at)[0]) - 1

    @cached_property
    def _index(self) -> "dict[int, array[int]]":
        return self._records.places()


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

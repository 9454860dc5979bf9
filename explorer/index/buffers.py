"""The whole data of the reads and writes whose lines show only a beginning.

The column `data` has a number for each event: SHOWN, NO_ROOM, or a place in the list `buffers`.
"""

import hashlib
from array import array

from overdub.explorer.engine.watch import Progress
from overdub.explorer.index.events import PREVIEW
from overdub.explorer.index.index import BLOCK, IndexWriter
from overdub.explorer.index.lists import NO_ROOM, Room, Texts
from overdub.explorer.index.writes import Writes
from overdub.explorer.model.masking import LOOKBACK, quote
from overdub.explorer.model.text import quoted
from overdub.explorer.plan._planner import Steps
from overdub.explorer.plan.describe import data_read
from overdub.logfmt import Event, Family, Recording

SHOWN = -1
"""The event's line has all of its data."""

_WRITE_PREVIEW = 32
_ROOM, _BINARY_FILE_ROOM = 512 << 20, 8 << 20
"""For each recording. Libraries and archives get little, so that they crowd nothing out."""
_STREAMS_FOLLOWED = 1024
_REMEMBERED = 1 << 18
_TAIL = 128


class Buffers:
    def __init__(self, index: IndexWriter, show_secrets: bool, progress: Progress | None) -> None:
        self._index, self._show_secrets, self._progress = index, show_secrets, progress
        self._texts = Texts(index, "buffers")
        self._known: dict[bytes, int] = {}
        """By the digest of some data and of what came before it, the number of its text."""
        self._tails: dict[tuple[str, Family], bytes] = {}
        """The latest bytes of the latest streams, which may name a credential in the next."""

    def add(self, prefix: str, recording: Recording, writes: Writes | None) -> None:
        numbers, steps = array("i"), Steps(recording)
        room, binary_room = Room(_ROOM), Room(_BINARY_FILE_ROOM)
        self._tails.clear()
        for event in steps:
            family = event.row.family if event.row and event.result > 0 else None
            number = SHOWN
            if family == Family.READ and (head := _read(recording, event, PREVIEW)):
                is_binary = 0 in head
                own = binary_room if is_binary and steps.target_is_file else room
                data: bytes | None = head
                if event.result > len(head):
                    data = _read(recording, event, own.left) if event.result <= own.left else None
                shown = PREVIEW // 4 if is_binary else PREVIEW
                number = self._take((steps.target, family), data, event.result > shown, own)
            elif family in (Family.WRITE, Family.TRANSFER):
                data = writes.of(event, steps.target) if writes else None
                is_cut = family == Family.WRITE and event.result > _WRITE_PREVIEW
                number = self._take((steps.target, Family.WRITE), data, is_cut, room)
            numbers.append(number)
            if self._progress and not len(numbers) % BLOCK:
                self._progress("reading", len(numbers), recording.event_count)
        self._index.column(f"{prefix}.data", numbers)

    def close(self) -> None:
        self._texts.close()

    def _take(
        self, stream: tuple[str, Family], data: bytes | None, is_cut: bool, room: Room
    ) -> int:
        """It is escaped as in the event's line, so that a filter finds the same in both."""
        tail = b""
        if data and not self._show_secrets:
            tail = self._tails.pop(stream, b"")
            self._tails[stream] = _tail(tail + data[-LOOKBACK:])
            if len(self._tails) > _STREAMS_FOLLOWED:
                del self._tails[next(iter(self._tails))]
        if not is_cut:
            return SHOWN
        if not data:
            return NO_ROOM
        # Masking is the slow part, and the second recording mostly repeats the first.
        key = hashlib.blake2b(b"%d %b%b" % (len(tail), tail, data), digest_size=16).digest()
        if (number := self._known.get(key)) is not None:
            return number
        if not self._show_secrets:
            data = quote(data, 0, len(data), False)
            data = quote(tail + data, len(tail), len(tail) + len(data), False)
        number = self._texts.keep(quoted(data)[1:-1], room)
        if number != NO_ROOM and len(self._known) < _REMEMBERED:
            self._known[key] = number
        return number


def _tail(data: bytes) -> bytes:
    """Enough to tell whether a credential goes on after it. Only a key takes several lines."""
    data = data[-LOOKBACK:]
    if b"PRIVATE KEY-----" in data:
        return data
    return data[max(0, data.rfind(b"\n") - _TAIL) :]


def _read(recording: Recording, event: Event, limit: int) -> bytes:
    try:
        return data_read(recording, event, min(limit, event.result)) or b""
    except FileNotFoundError:
        return b""  # The page warns of a stored file that is missing.

"""Cuts a changed program's output into answers to the recorded requests."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

from overdub.explorer.protocols.decoder import FRAMERS
from overdub.explorer.protocols.exchange import (
    MAX_MESSAGE,
    Ended,
    Exchange,
    Framer,
    Stream,
    at_once,
)
from overdub.explorer.protocols.fields import Undecodable
from overdub.explorer.protocols.http import DELIMITED
from overdub.explorer.protocols.parts import part_at, take_parts

_FRAMER_OF: dict[type[Exchange], type[Framer]] = {framer.exchange: framer for framer in FRAMERS}

Output = Iterator[tuple[int, bytes]]


class Follower:
    """Each piece of the output comes with a moment, before which it was not written."""

    def __init__(self, output: Output) -> None:
        self._output, self._stream = output, Stream()
        self._moments: deque[tuple[int, int]] = deque()
        """The offset and the moment of each piece that has not begun to be taken."""
        self._framer: Framer | None = None

    def answer(self, recorded: Exchange, following: Exchange | None, until: int) -> Exchange:
        """`until` is the moment at which the `following` request came."""
        stream, kind = self._stream, type(recorded)
        offset = stream.offset
        if recorded.note is DELIMITED and recorded.whole and self._begins(recorded.answer):
            stream.at = len(recorded.answer)
            self._take()
            return recorded
        whole = True
        try:
            note = self._read(recorded)
        except Ended:
            stream.at, whole, note = len(stream.data), False, None
        except Undecodable:
            stream.at = self._turn_size(recorded, following, until)
            kind, note = (kind, recorded.note) if recorded.by_turns else (Exchange, None)
        return kind(recorded.request, self._take(), recorded.request_at, offset, whole, note)

    def messages(self, recorded: Exchange) -> Exchange:
        """As many as `recorded` has, whenever they were written. Each piece has whole ones."""
        stream, offset = self._stream, self._stream.offset
        for _ in take_parts(bytearray(recorded.answer)):
            self._fill(stream.at + 1)
            if found := part_at(stream.data, stream.at):
                stream.at = found[1]
        return replace(recorded, answer=self._take(), answer_at=offset)

    def filter(self, through: Callable[[Output], Output]) -> None:
        """From here on, follow what `through` makes of the output."""
        stream = self._stream
        moment = self._moments[0][1] if self._moments else 0
        unread = [(moment, bytes(stream.data))] if stream.data else []
        self._output = through(chain(unread, self._output))
        self._moments.clear()
        stream.data, stream.closed = bytearray(), False

    def rest(self) -> Exchange:
        """What follows the last answer, or the start of that."""
        self._fill(1 << 16)
        return Exchange(b"", bytes(self._stream.data), answer_at=self._stream.offset)

    def _read(self, recorded: Exchange) -> object:
        if type(recorded) not in _FRAMER_OF:
            raise Undecodable
        framer = self._framer = self._framer or _FRAMER_OF[type(recorded)]()
        if recorded.request:
            at_once(framer.request(Stream(recorded.request)))
        for _ in (framer.answer if recorded.request else framer.unasked)(self._stream):
            if len(self._stream.data) > MAX_MESSAGE:
                raise Undecodable
            self._pull()
        return framer.note

    def _turn_size(self, recorded: Exchange, following: Exchange | None, until: int) -> int:
        stream = self._stream
        if following and self._begins(recorded.answer + following.answer):
            return len(recorded.answer)
        while not stream.closed and len(stream.data) <= MAX_MESSAGE:
            if following and self._moments and self._moments[-1][1] >= until:
                break
            self._pull()
        later = (at for at, moment in self._moments if following and moment >= until)
        return next(later, stream.offset + len(stream.data)) - stream.offset

    def _begins(self, data: bytes) -> bool:
        self._fill(len(data))
        return self._stream.data.startswith(data)

    def _fill(self, size: int) -> None:
        while len(self._stream.data) < size and not self._stream.closed:
            self._pull()

    def _pull(self) -> None:
        stream = self._stream
        if piece := next(self._output, None):
            self._moments.append((stream.offset + len(stream.data), piece[0]))
            stream.data += piece[1]
        else:
            stream.closed = True

    def _take(self) -> bytes:
        taken = self._stream.take()
        while self._moments and self._moments[0][0] < self._stream.offset:
            self._moments.popleft()
        return taken

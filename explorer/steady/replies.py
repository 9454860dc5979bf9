"""All that a client got for one request, and how two such differ."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, zip_longest

from overdub.explorer.compare.answers import Compared, compare_answers
from overdub.explorer.model.options import Comparison
from overdub.explorer.protocols.exchange import Exchange
from overdub.explorer.protocols.fields import FieldChange
from overdub.explorer.protocols.http2 import Http2Exchange
from overdub.explorer.protocols.websocket import WebSocketExchange
from overdub.explorer.steady.likeness import first_words, words
from overdub.explorer.steady.store import OVERHEAD, Listed, Store, Stored, zeros

CONNECTION = "connection"
"""The field that says how the program ended the connection after this answer."""

KEPT_OPEN, CLOSED, CLOSED_LATER = _ENDINGS = (
    "kept open",
    "closed by the program",
    "closed after the client left",
)

_NOTHING = Exchange(b"", b"")


@dataclass(slots=True)
class Reply:
    parts: list[Exchange] = field(default_factory=list)
    """The answer, then whatever was sent unasked before the next."""
    ending: str = KEPT_OPEN

    @property
    def data(self) -> bytes:
        parts = self.parts
        return parts[0].answer if len(parts) == 1 else b"".join(part.answer for part in parts)

    @property
    def size(self) -> int:
        return sum(map(_size, self.parts)) + OVERHEAD * len(self.parts) // 2


class Replies(Listed[Reply]):
    """Those of one run, by exchange."""

    def __init__(self, store: Store, length: int) -> None:
        self.ranks = zeros("I", length)
        """How many answers had come before each."""
        self._parts = Stored(store, _size)
        self._last, self._before = zeros("I", length), array("I")
        """By exchange its last part, and by part the one before it. They count from 1."""
        self._endings = bytearray(length)
        self._answered = count()

    def __len__(self) -> int:
        return len(self._last)

    def __getitem__(self, at: int) -> Reply:
        parts, part = [], self._last[at]
        while part:
            parts.append(self._parts[part - 1])
            part = self._before[part - 1]
        return Reply(parts[::-1], _ENDINGS[self._endings[at]])

    def add(self, at: int, part: Exchange) -> None:
        self._parts.append(part)
        self._before.append(self._last[at])
        self._last[at] = len(self._before)

    def rank(self, at: int) -> None:
        """Its answer has just come."""
        self.ranks[at] = next(self._answered)

    def end(self, at: int, ending: str) -> None:
        self._endings[at] = _ENDINGS.index(ending)


def _size(part: Exchange) -> int:
    return len(part.request) + len(part.answer)


def size_of_changes(changes: Sequence[FieldChange]) -> int:
    return sum(OVERHEAD // 2 + len(old or "") + len(new or "") for _, old, new in changes)


def compare_replies(old: Reply, new: Reply, comparison: Comparison) -> Compared:
    if old.data == new.data:
        return Compared()
    found = [compare_answers(*pair, comparison) for pair in _pairs(old, new)]
    return Compared([one for some in found for one in some.changes], any(f.ignored for f in found))


def compare_endings(old: Reply, new: Reply) -> list[FieldChange]:
    return [] if old.ending == new.ending else [FieldChange(CONNECTION, old.ending, new.ending)]


def against_recorded(
    recorded: Reply, reply: Reply, comparison: Comparison
) -> Sequence[FieldChange]:
    """Of an answer that the recorded program never finished, only as many words count."""
    first, old = recorded.parts[0], recorded.data
    if first.whole and (first.answer or not first.request):
        return compare_replies(recorded, reply, comparison).changes
    if reply.data.startswith(old):
        return ()
    if isinstance(first, Http2Exchange) and (begun := first.as_far_as_it_got(reply.data)):
        return compare_answers(first, begun, comparison).changes
    length = len(words(old))
    was, now = (Exchange(b"", first_words(data, length)) for data in (old, reply.data))
    return compare_answers(was, now, comparison).changes


def _pairs(old: Reply, new: Reply) -> Iterator[tuple[Exchange, Exchange]]:
    for at, (was, now) in enumerate(zip_longest(old.parts, new.parts, fillvalue=_NOTHING)):
        if not was.by_turns and not now.by_turns:
            yield was, now
            continue
        # Where turns end depends on timing.
        kinds = {type(part) for part in (*old.parts[at:], *new.parts[at:])}
        kind = WebSocketExchange if kinds == {WebSocketExchange} else Exchange
        yield kind(b"", Reply(old.parts[at:]).data), kind(b"", Reply(new.parts[at:]).data)
        return

"""All that a client got for one request, and how two such differ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from overdub.explorer.compare.answers import Compared, compare_answers
from overdub.explorer.model.options import Comparison
from overdub.explorer.protocols.exchange import Exchange
from overdub.explorer.protocols.fields import FieldChange
from overdub.explorer.steady.likeness import first_words, words

CONNECTION = "connection"
"""The field that says how the program ended the connection after this answer."""

_NOTHING = Exchange(b"", b"")


@dataclass(slots=True)
class Reply:
    parts: list[Exchange] = field(default_factory=list)
    """The answer, then whatever was sent unasked before the next."""
    ending: str = "kept open"
    rank: int = 0
    """How many answers had come before it."""

    @property
    def data(self) -> bytes:
        return b"".join(part.answer for part in self.parts)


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
    count = len(words(old))
    was, now = (Exchange(b"", first_words(data, count)) for data in (old, reply.data))
    return compare_answers(was, now, comparison).changes


def _pairs(old: Reply, new: Reply) -> Iterator[tuple[Exchange, Exchange]]:
    for at, (was, now) in enumerate(zip_longest(old.parts, new.parts, fillvalue=_NOTHING)):
        if Exchange.protocol not in (was.protocol, now.protocol):
            yield was, now
            continue
        # Where the turns of an unknown protocol end depends on timing.
        yield Exchange(b"", Reply(old.parts[at:]).data), Exchange(b"", Reply(new.parts[at:]).data)
        return

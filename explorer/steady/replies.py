"""All that a client got for one request, and how two such differ."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest

from overdub.explorer.compare.answers import Compared, compare_answers
from overdub.explorer.model.options import Comparison
from overdub.explorer.protocols.bodies import LAYOUT
from overdub.explorer.protocols.exchange import Exchange
from overdub.explorer.protocols.fields import KEY_ORDER, FieldChange, bytes_of
from overdub.explorer.steady.likeness import alike

CONNECTION = "connection"
"""The field that says how the program ended the connection after this answer."""

_NOTHING = Exchange(b"", b"")
_INDEX = re.compile(r"\[\d+\]")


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


def is_noise(change: FieldChange) -> bool:
    """Whether time, chance or the order of requests can account for a change."""
    path, old, new = change
    if path in (KEY_ORDER, LAYOUT) or _INDEX.search(path):
        return True
    if old is None or new is None or path == "status":
        return False
    return alike(bytes_of(old), bytes_of(new))


def without_indexes(path: str) -> str:
    return _INDEX.sub("[*]", path)


def _pairs(old: Reply, new: Reply) -> Iterator[tuple[Exchange, Exchange]]:
    for at, (was, now) in enumerate(zip_longest(old.parts, new.parts, fillvalue=_NOTHING)):
        if Exchange.protocol not in (was.protocol, now.protocol):
            yield was, now
            continue
        # Where the turns of an unknown protocol end depends on timing.
        yield Exchange(b"", Reply(old.parts[at:]).data), Exchange(b"", Reply(new.parts[at:]).data)
        return

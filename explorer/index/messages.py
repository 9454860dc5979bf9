"""Lays the fields of two messages side by side, as masked text."""

from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from overdub.explorer.compare.answers import WHOLE_ANSWER
from overdub.explorer.compare.streams import as_text, compare
from overdub.explorer.model.masking import mask, mask_request, quote_field
from overdub.explorer.protocols.exchange import Exchange, shortened
from overdub.explorer.protocols.fields import Fields, Value, bytes_of

_CACHED = 200
"""Values up to this long often recur."""


class Line(NamedTuple):
    path: str
    old: str | None
    """None if that message has no such field."""
    new: str | None
    differs: bool = False
    counts: bool = False
    """The difference is not one to ignore."""


class Messages:
    def __init__(self, show_secrets: bool) -> None:
        self._plain = show_secrets
        self._short_text = lru_cache(maxsize=1 << 14)(self._text)
        self._short_line = lru_cache(maxsize=1 << 14)(self._line)
        self._short_mask = lru_cache(maxsize=1 << 10)(mask)

    def lines(self, old: Fields, new: Fields, counted: Collection[str] = ()) -> list[Line]:
        """`counted` has the paths whose differences count."""
        if new is old:
            short, long = self._short_line, self._line
            return [(short if len(v) <= _CACHED else long)(path, v) for path, v in old.items()]
        lines = []
        for path in _merged(old, new):
            before, after = old.get(path), new.get(path)
            text = None if before is None else self.text(path, before)
            if before == after:
                lines.append(Line(path, text, text))
                continue
            other = None
            if after is not None:
                parting = compare(bytes_of(before or b""), bytes_of(after))[0]
                other = self._text(path, after, parting.replayed if parting else 0)
            counts = WHOLE_ANSWER in counted or shortened(path) in counted
            lines.append(Line(path, text, other, True, counts))
        return lines

    def text(self, path: str, value: Value) -> str:
        return (self._short_text if len(value) <= _CACHED else self._text)(path, value)

    def request(self, exchange: Exchange) -> Fields:
        """Where only the title tells of a credential, as in AUTH or in SQL, it stands for all."""
        if self._plain:
            return exchange.request_fields()
        if not exchange.protocol.startswith("http"):
            title = exchange.title
            if (masked := mask_request(title)) != title:
                return {"request": masked}
        return {path: self._masked(value) for path, value in exchange.request_fields().items()}

    def _masked(self, value: Value) -> Value:
        if isinstance(value, bytes):
            return value
        return (self._short_mask if len(value) <= _CACHED else mask)(value)

    def _line(self, path: str, value: Value) -> Line:
        text = self._text(path, value)
        return Line(path, text, text)

    def _text(self, path: str, value: Value, changed: int | None = None) -> str:
        data = bytes_of(value)
        return as_text(quote_field(path, data, 0, len(data), self._plain, changed))


def with_reported(
    recorded: list[Line], replayed: list[Line], differences: list[dict[str, Any]]
) -> list[Line]:
    """The recorded answer, changed as a report says.

    A report cuts long values. Unless `replayed` has such a one whole, both sides are shown so cut.
    """
    lines = {shortened(line.path): line for line in recorded}
    wholes = {shortened(line.path): line.new for line in replayed if line.differs}
    for one in differences:
        path, old, new = one["field"], one["recorded"], one["replayed"]
        if path == WHOLE_ANSWER and recorded:
            lines = {
                key: Line(line.path, line.old, None, True, True) for key, line in lines.items()
            }
            old = None
        known, whole = lines.get(path, Line(path, old, None)), wholes.get(path)
        part = new and new.removeprefix("...").removesuffix("...")
        if part == new:
            old = known.old
        elif whole and part in whole:
            old, new = known.old, whole
        lines[path] = Line(known.path, old, new, True, True)
    return list(lines.values())


def _merged(old: Fields, new: Fields) -> Iterator[str]:
    """The paths of both. One that only `new` has follows the one that it follows there."""
    after: dict[str | None, list[str]] = {}
    anchor = None
    for path in new:
        if path in old:
            anchor = path
        else:
            after.setdefault(anchor, []).append(path)
    yield from after.get(None, ())
    for path in old:
        yield path
        yield from after.get(path, ())

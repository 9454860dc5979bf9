"""Exchanges in an index, so that any number of them can be grouped, scrolled and searched.

Under `exchanges` it has the column `group`, and two lists with an item for each row: `lines`, which
are short, and `details`. A long value of a field is a place in the list `values`.
"""

from array import array
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from overdub.explorer.index.exchange_rows import Row
from overdub.explorer.index.index import IndexWriter
from overdub.explorer.index.lists import ListWriter, Room, Texts
from overdub.explorer.index.messages import Line
from overdub.explorer.index.rulings import SAME
from overdub.explorer.protocols.exchange import shortened

_MOST_GROUPS = 2000
"""Of each state."""
_MOST_FIELDS = 100
_LONG, _BRIEF = 1000, 28
_ROOM = 512 << 20
"""For the long values of the exchanges that changed, and as much for those of the others."""
_TELLING = ("status", "error.M", "error", "tag", "reply", "row[0]", "bytes")


class _Group(NamedTuple):
    state: str
    is_request: bool
    """It is not an upstream's, nor something that was sent unasked."""
    asks_otherwise: bool
    """The requests that it caused have changed."""
    route: str
    fields: tuple[str, ...]


def add_exchanges(index: IndexWriter, rows: Iterable[Row]) -> list[dict[str, Any]]:
    """Write the parts, and return the groups."""
    lines, details = (ListWriter(index, f"exchanges.{name}") for name in ("lines", "details"))
    values, rooms = Texts(index, "values"), (Room(_ROOM), Room(_ROOM))
    groups: dict[_Group, int] = {}
    sizes: dict[str, int] = {}
    counts: list[int] = []
    column = array("i")
    for row in rows:
        group = _group(row)
        if group not in groups and sizes.get(row.state, 0) >= _MOST_GROUPS:
            group = group._replace(route="(other routes)", fields=())
        if group not in groups:
            groups[group], sizes[row.state] = len(counts), sizes.get(row.state, 0) + 1
            counts.append(0)
        counts[groups[group]] += 1
        column.append(groups[group])
        seen = row.sides[0] or row.sides[1]
        lines.add([seen and round(seen.time, 6), row.title, row.connection, *_gist(row)])
        details.add(_details(row, values, rooms[row.state != SAME]))
    index.column("exchanges.group", column)
    for written in (lines, details, values):
        written.close()
    return [group._asdict() | {"count": counts[number]} for group, number in groups.items()]


def _group(row: Row) -> _Group:
    is_unasked = row.state == SAME and not row.request
    asks_otherwise = any(one.state != SAME for one in row.upstream)
    fields = tuple(row.fields[:_MOST_FIELDS])
    return _Group(row.state, not (row.is_upstream or is_unasked), asks_otherwise, row.route, fields)


def _gist(row: Row) -> list[object]:
    """A word of the answer, and for a changed one its first difference and how many it has."""
    texts = {line.path: line.old or line.new for line in row.answer}
    path = next((path for path in _TELLING if path in texts), next(iter(texts), ""))
    gist: list[object] = [_brief(texts.get(path))]
    if counted := [line for line in (*row.answer, *row.request) if line.counts]:
        path, old, new, *_ = counted[0]
        start = 0
        if old and new and max(len(old), len(new)) > _BRIEF:
            pairs = enumerate(zip(old, new, strict=False))
            start = next((at for at, (a, b) in pairs if a != b), min(len(old), len(new)))
            start = max(0, start - _BRIEF // 4)
        gist += shortened(path), _brief(old, start), _brief(new, start), len(counted)
    return gist


def _brief(text: str | None, start: int = 0) -> str | None:
    end = start + _BRIEF
    return text and "…" * bool(start) + text[start:end] + "…" * (len(text) > end)


def _details(row: Row, values: Texts, room: Room) -> dict[str, object]:
    def value(text: str | None) -> object:
        if text is None or len(text) <= _LONG:
            return text
        return {"head": text[:_LONG], "length": len(text), "number": values.keep(text, room)}

    def fields(lines: Sequence[Line]) -> list[list[object]]:
        return [
            [path, value(old), value(new), counts] if differs else [path, value(old)]
            for path, old, new, differs, counts in lines
        ]

    seen = row.sides[0] or row.sides[1]
    details = {
        "title": row.title,
        "connection": row.connection,
        "state": row.state,
        "isUpstream": row.is_upstream,
        "events": [one and one.event for one in row.sides],
        "seconds": seen and round(seen.seconds, 6),
        "isGuessed": seen and seen.is_guessed,
        "reason": row.reason,
        "notes": row.notes,
        "request": fields(row.request),
        "answer": fields(row.answer),
        "upstream": [_details(one, values, room) for one in row.upstream],
    }
    return {name: item for name, item in details.items() if item}

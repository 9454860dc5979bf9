"""Numbers, statuses and tables, as people read them."""

import shlex
from collections.abc import Iterable, Iterator, Sequence

from overdub.explorer.model.report import EventCounts
from overdub.explorer.model.text import printable
from overdub.explorer.model.text import size as size
from overdub.explorer.plan.describe import signal_name
from overdub.tools.render.terminal import Line


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def status(code: int | None) -> str:
    if code is None:
        return "still running"
    return f"exit {code}" if code >= 0 else f"killed by {signal_name(-code)}"


def command(words: Iterable[str]) -> str:
    return printable(shlex.join(words))


def events(counts: EventCounts) -> str:
    changes = {"added": counts.added, "deleted": counts.deleted, "replaced": counts.replaced}
    parts = [f"{number:,} {edit}" for edit, number in changes.items() if number]
    return ", ".join([f"{count(counts.matched, 'event')} matched", *parts])


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[Line]:
    """Pad all columns but the last. No cell is cut, so a name can be copied from the screen."""
    cells = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        text = "  ".join(map(str.ljust, row, widths)).rstrip()
        yield [(text, "bold") if row is header else text]

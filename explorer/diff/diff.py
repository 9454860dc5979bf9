"""What differs between two recordings: their events, task by task, and their outputs.

Memory holds a few numbers for each event. Only the events that are shown are read again.
"""

import operator
from array import array
from bisect import bisect
from collections import Counter, deque
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import compress, starmap
from typing import Any

from overdub.explorer.compare.outputs import comparing_recordings
from overdub.explorer.diff._align import align
from overdub.explorer.diff._meaning import Trace, compare, traces
from overdub.explorer.diff.rows import ABSENT, Alignment, Rows
from overdub.explorer.diff.rows import Edit as Edit
from overdub.explorer.engine.watch import Progress
from overdub.explorer.model.options import Comparison
from overdub.explorer.model.report import EventCounts, Exit, Output
from overdub.explorer.plan.describe import Describer
from overdub.logfmt import Recording
from overdub.logfmt.errors import DamagedRecording, OverdubError

CONTEXT = 2
MAX_CHANGES = 5000
"""How many distinct changes are listed. The rest are only counted."""


@dataclass(frozen=True)
class Line:
    edit: Edit
    first: int | None
    """The event's number in the first recording, if it is there."""
    second: int | None
    count: int = 1
    """How often the same call on the same object changed in this way, here and further on."""
    first_text: str | None = None
    second_text: str | None = None


@dataclass(frozen=True)
class Hunk:
    """Changes that lie close together in a pair of tasks, with the matched events around them."""

    first_task: int | None
    second_task: int | None
    lines: tuple[Line, ...]


@dataclass(frozen=True)
class Diff:
    events: EventCounts
    """Without memory calls and handovers, which are not compared."""
    hunks: tuple[Hunk, ...]
    unlisted: int
    """Changed events that no line stands for."""
    exit: Exit
    outputs: tuple[Output, ...] = ()
    outputs_error: str | None = None
    """Why the outputs could not be compared."""

    @property
    def same(self) -> bool | None:
        """None if only the outputs could tell, and they could not be compared."""
        if self.events.changed or self.exit.recorded != self.exit.replayed:
            return False
        if any(output.same is False for output in self.outputs):
            return False
        return None if self.outputs_error else True

    def to_json(self) -> dict[str, Any]:
        return {"same": self.same} | asdict(self)


def diff(
    first: Recording,
    second: Recording,
    *,
    outputs: bool = True,
    context: int = CONTEXT,
    timeout: float | None = None,
    progress: Progress | None = None,
    alignment: Alignment | None = None,
    show_secrets: bool = False,
) -> Diff:
    """Compare two recordings. With `outputs`, both are replayed to get what they wrote.

    In the result's `exit` and `outputs`, `first` is the "recorded" side. The result lists each
    change once; `alignment` receives every step.
    """
    first.verify_files()
    second.verify_files()
    events = partial(_diff_events, first, second, context, progress, alignment, show_secrets)
    if not outputs:
        return events()
    comparison = Comparison(show_secrets=show_secrets)
    with comparing_recordings(
        first, second, comparison, timeout=timeout, progress=progress
    ) as compared:
        result = events()
        try:
            return replace(result, outputs=compared())
        except DamagedRecording:
            raise
        except OverdubError as error:
            return replace(result, outputs_error=str(error))


def _diff_events(
    first: Recording,
    second: Recording,
    context: int,
    progress: Progress | None,
    alignment: Alignment | None,
    show_secrets: bool,
) -> Diff:
    done = 0

    def advance(events: int) -> None:
        nonlocal done
        done += events
        if progress:
            progress("reading", done, first.event_count + second.event_count)

    a, b = traces(first, advance), traces(second, advance)
    listing = _Listing(context)
    for first_task, second_task in _paired_tasks(a, b):
        sides = a.get(first_task or 0, Trace()), b.get(second_task or 0, Trace())
        rows = compare(*sides, listing.changes)
        listing.add(first_task, second_task, rows)
        if alignment:
            alignment.add(rows)
    return Diff(
        listing.counts(),
        _described(listing.hunks(), first, second, show_secrets),
        listing.unlisted(),
        Exit(first.status, second.status),
    )


def _paired_tasks(
    a: dict[int, Trace], b: dict[int, Trace]
) -> Iterator[tuple[int | None, int | None]]:
    """Walk both process trees, pairing children by what they run, or else by their order."""
    pending: deque[tuple[int | None, int | None]] = deque([(1, 1)])
    unseen_a, unseen_b = dict(a), dict(b)
    while pending:
        pair = pending.popleft()
        yield pair
        left = unseen_a.pop(pair[0] or 0, Trace()).children
        right = unseen_b.pop(pair[1] or 0, Trace()).children
        sides = [a[task] for task in left], [b[task] for task in right]
        programs = [[hash((t.is_thread, t.program)) for t in side] for side in sides]
        kinds = [[int(t.is_thread) for t in side] for side in sides]
        for i, j in zip(*align((programs[0], programs[1]), (kinds[0], kinds[1])), strict=True):
            pending.append((None if i == ABSENT else left[i], None if j == ABSENT else right[j]))
    # A recording that was cut short can hold a task and not the call that made it.
    for task in sorted(unseen_a.keys() | unseen_b.keys()):
        yield (task if task in unseen_a else None), (task if task in unseen_b else None)


class _Listing:
    """Lists each change where it first occurs, and counts its repeats."""

    def __init__(self, context: int) -> None:
        self.changes: dict[tuple[Edit, int], int] = {}
        self._context = context
        self._repeats: Counter[int] = Counter()
        self._hunks: list[tuple[int | None, int | None, list[tuple[int, Line]]]] = []
        self._listed = 0

    def add(self, first_task: int | None, second_task: int | None, rows: Rows) -> None:
        self._repeats.update(rows.change)
        for hunk in self._new_hunks(rows):
            lines = [(rows.change[row], _line(rows, row)) for row in sorted(hunk)]
            self._hunks.append((first_task, second_task, lines))

    def counts(self) -> EventCounts:
        totals = Counter({Edit.MATCHED.value: self._repeats[0]})
        for (edit, _), change in self.changes.items():
            totals[edit.value] += self._repeats[change]
        return EventCounts(**totals)

    def unlisted(self) -> int:
        return sum(count for change, count in self._repeats.items() if change > MAX_CHANGES)

    def hunks(self) -> list[Hunk]:
        def counted(change: int, line: Line) -> Line:
            return replace(line, count=self._repeats[change]) if change else line

        return [Hunk(a, b, tuple(starmap(counted, lines))) for a, b, lines in self._hunks]

    def _new_hunks(self, rows: Rows) -> list[set[int]]:
        """The rows of the changes that have not occurred before, and the matches around them."""
        new = range(self._listed + 1, min(len(self.changes), MAX_CHANGES) + 1)
        if not new:
            return []
        self._listed = new[-1]
        matches = array("i", compress(range(len(rows.change)), map(operator.not_, rows.change)))
        hunks: list[set[int]] = []
        row = last = 0
        for change in new:
            row = rows.change.index(change, row)
            place = bisect(matches, row)
            if not hunks or place - last > 2 * self._context:
                hunks.append(set())
            hunks[-1] |= {row, *matches[max(place - self._context, 0) : place + self._context]}
            last = place
        return hunks


def _line(rows: Rows, row: int) -> Line:
    first, second = (
        None if side[row] == ABSENT else side[row] for side in (rows.first, rows.second)
    )
    return Line(rows.edit(row), first, second)


def _described(
    hunks: list[Hunk], first: Recording, second: Recording, show_secrets: bool
) -> tuple[Hunk, ...]:
    lines = [line for hunk in hunks for line in hunk.lines]
    a = _texts(first, {line.first for line in lines}, show_secrets)
    b = _texts(second, {line.second for line in lines}, show_secrets)

    def described(line: Line) -> Line:
        return replace(line, first_text=a.get(line.first), second_text=b.get(line.second))

    return tuple(replace(hunk, lines=tuple(map(described, hunk.lines))) for hunk in hunks)


def _texts(
    recording: Recording, numbers: Collection[int | None], show_secrets: bool
) -> dict[int | None, str]:
    last = max((number for number in numbers if number is not None), default=-1)
    describer = Describer(recording, show_secrets=show_secrets)
    texts: dict[int | None, str] = {}
    for event in describer.steps:
        if event.number > last:
            break
        if event.number in numbers:
            texts[event.number] = describer.describe(event)
    return texts

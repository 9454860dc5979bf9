"""What differs between two recordings: their events, task by task, and their outputs.

Memory holds a few numbers for each event. Only the events that are shown are read again.
"""

from collections import Counter, deque
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from overdub.explorer.compare.outputs import compare_recordings
from overdub.explorer.diff.align import align, gaps
from overdub.explorer.diff.meaning import Trace, traces
from overdub.explorer.diff.rows import Alignment, Step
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
    done = 0

    def advance(events: int) -> None:
        nonlocal done
        done += events
        if progress:
            progress("reading", done, first.event_count + second.event_count)

    first.verify_files()
    second.verify_files()
    a, b = traces(first, advance), traces(second, advance)
    listing = _Listing(context)
    for first_task, second_task in _paired_tasks(a, b):
        steps = _steps(a.get(first_task or 0, Trace()), b.get(second_task or 0, Trace()))
        listing.add(first_task, second_task, alignment.noting(steps) if alignment else steps)
    result = Diff(
        EventCounts(**{edit.value: count for edit, count in listing.totals.items()}),
        _described(listing.hunks(), first, second, show_secrets),
        listing.unlisted,
        Exit(first.status, second.status),
    )
    if not outputs:
        return result
    try:
        compared = compare_recordings(
            first, second, Comparison(show_secrets=show_secrets), timeout=timeout, progress=progress
        )
    except DamagedRecording:
        raise
    except OverdubError as error:
        return replace(result, outputs_error=str(error))
    return replace(result, outputs=compared)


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
        pairs = align((programs[0], programs[1]), (kinds[0], kinds[1]))
        for deleted, added, both in gaps(pairs, range(len(left)), range(len(right))):
            pending.extend((left[i], None) for i in deleted)
            pending.extend((None, right[j]) for j in added)
            if both:
                pending.append((left[both[0]], right[both[1]]))
    # A recording that was cut short can hold a task and not the call that made it.
    for task in sorted(unseen_a.keys() | unseen_b.keys()):
        yield (task if task in unseen_a else None), (task if task in unseen_b else None)


def _steps(a: Trace, b: Trace) -> Iterator[Step]:
    pairs = align((a.signatures, b.signatures), (a.keys, b.keys))
    for deleted, added, pair in gaps(pairs, range(len(a.keys)), range(len(b.keys))):
        for i in deleted:
            yield Edit.DELETED, a.keys[i], a.numbers[i], None
        for j in added:
            yield Edit.ADDED, b.keys[j], None, b.numbers[j]
        if pair:
            i, j = pair
            edit = Edit.MATCHED if a.signatures[i] == b.signatures[j] else Edit.REPLACED
            yield edit, a.keys[i], a.numbers[i], b.numbers[j]


class _Listing:
    """Lists each change where it first occurs, and counts its repeats."""

    def __init__(self, context: int) -> None:
        self.totals: Counter[Edit] = Counter()
        self.unlisted = 0
        self._context = context
        self._repeats: Counter[tuple[Edit, int]] = Counter()
        self._hunks: list[tuple[int | None, int | None, list[Step]]] = []

    def add(self, first_task: int | None, second_task: int | None, steps: Iterator[Step]) -> None:
        before: deque[Step] = deque(maxlen=self._context)
        hunk: list[Step] = []
        matches = 2 * self._context + 1  # since the last listed change
        for step in steps:
            self.totals[step[0]] += 1
            if step[0] is Edit.MATCHED:
                matches += 1
                (hunk if matches <= self._context else before).append(step)
            elif self._is_new(step):
                if matches > 2 * self._context:
                    hunk = []
                    self._hunks.append((first_task, second_task, hunk))
                hunk += [*before, step]
                before.clear()
                matches = 0

    def hunks(self) -> list[Hunk]:
        return [
            Hunk(first_task, second_task, tuple(map(self._line, steps)))
            for first_task, second_task, steps in self._hunks
        ]

    def _is_new(self, step: Step) -> bool:
        change = step[:2]
        if change not in self._repeats and len(self._repeats) >= MAX_CHANGES:
            self.unlisted += 1
            return False
        self._repeats[change] += 1
        return self._repeats[change] == 1

    def _line(self, step: Step) -> Line:
        edit, key, first, second = step
        return Line(edit, first, second, self._repeats.get((edit, key), 1))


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

"""A recording's events in an index, so that they can be paged, filtered and drawn.

Under a prefix, it has the JSON `summary`, the blocks `text`, and a column for each field of
`Columns`.
"""

from array import array
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import IntFlag
from fnmatch import fnmatchcase
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from overdub.explorer.engine.watch import Progress
from overdub.explorer.index.index import BLOCK, Index, IndexWriter, writing
from overdub.explorer.plan.describe import Describer, command_line
from overdub.logfmt import Event, Family, ItemType, Recording, Row

EVENTS = "events"
"""The prefix in the index of a single recording."""
_PREVIEW = 160


class Trait(IntFlag):
    FAILED = 1
    INPUT = 2
    """It read bytes from a socket, a pipe or another stream."""
    STORED_INPUT = 4
    """It read bytes from a regular file."""
    OUTPUT = 8


@dataclass
class Columns:
    task: "array[int]" = field(default_factory=partial(array, "i"))
    time: "array[float]" = field(default_factory=lambda: array("d"))
    """Nanoseconds since the start."""
    name: "array[int]" = field(default_factory=partial(array, "i"))
    """A place in the summary's `names`."""
    target: "array[int]" = field(default_factory=partial(array, "i"))
    """A place in its `targets`: what the call's descriptor refers to. 0 is none."""
    traits: "array[int]" = field(default_factory=partial(array, "i"))


def index_events(recording: Recording, path: Path, progress: Progress | None = None) -> None:
    with writing(path) as index:
        add_events(index, EVENTS, recording, progress, show_secrets=True)


def add_events(
    index: IndexWriter,
    prefix: str,
    recording: Recording,
    progress: Progress | None,
    show_secrets: bool,
) -> tuple[Columns, list[str]]:
    """Write the parts under `prefix`. Returns the columns and the targets."""
    reader = _Reader(recording, show_secrets)
    number = 0
    while lines := [reader.take(event) for event in islice(reader.steps, BLOCK)]:
        index.block(f"{prefix}.text", number, lines)
        number += 1
        if progress:
            progress("indexing", len(reader.columns.task), recording.event_count)
    for name, values in vars(reader.columns).items():
        index.column(f"{prefix}.{name}", values)
    index.json(f"{prefix}.summary", reader.summary())
    return reader.columns, list(reader.targets)


def page_of_events(
    index: Index,
    start: int,
    limit: int,
    tasks: Collection[int] = (),
    patterns: Sequence[str] = (),
    failed: bool = False,
) -> dict[str, Any]:
    """Return the first `limit` events from number `start` on that pass the filters of `show`."""
    summary = index.json(f"{EVENTS}.summary")
    names = summary["names"]
    task, name = index.column(f"{EVENTS}.task"), index.column(f"{EVENTS}.name")
    time, traits = index.column(f"{EVENTS}.time", "d"), index.column(f"{EVENTS}.traits")
    named = [any(fnmatchcase(text, p) for p in patterns or ["*"]) for _, text in names]
    needed = int(Trait.FAILED) * failed
    wanted = (
        n
        for n in range(start, len(task))
        if named[name[n]] and traits[n] & needed == needed and (not tasks or task[n] in tasks)
    )
    numbers = list(islice(wanted, limit))
    events = [
        {
            "number": n,
            "time": time[n] / 1e9,
            "task": task[n],
            "kind": names[name[n]][0],
            "name": names[name[n]][1],
            "text": text,
        }
        for n, text in zip(numbers, index.lines(f"{EVENTS}.text", numbers), strict=True)
    ]
    return {"total": len(task), "next": next(wanted, None), "events": events}


class _Reader:
    def __init__(self, recording: Recording, show_secrets: bool) -> None:
        self.columns = Columns()
        self.targets = {"": 0}
        self._recording = recording
        self._describer = Describer(recording, _PREVIEW, show_secrets)
        self.steps = self._describer.steps
        self._names: dict[tuple[str, str], int] = {}
        self._commands: dict[int, tuple[str, ...]] = {}
        self._start = recording.start

    def take(self, event: Event) -> str:
        """Add an event to the columns, and return its line."""
        line = self._describer.describe(event)
        row, columns, names = event.row, self.columns, self._names
        columns.task.append(event.task)
        columns.time.append(event.time - self._start)
        columns.name.append(names.setdefault((event.kind, event.name), len(names)))
        columns.target.append(self.targets.setdefault(self.steps.target, len(self.targets)))
        columns.traits.append(_traits(event, row, self.steps.target_is_file) if row else 0)
        if row and row.family == Family.EXEC and event.result == 0:
            self._commands[event.task] = command_line(event)
        return line

    def summary(self) -> dict[str, Any]:
        tasks = [
            {
                "number": task.number,
                "parent": task.parent,
                "pid": task.pid,
                "tid": task.tid,
                "events": task.event_count,
                "start": task.start - self._start,
                "end": task.end - self._start,
                "status": task.status,
                "command": self._commands.get(task.number),
            }
            for task in self._recording.tasks
        ]
        return {
            "events": len(self.columns.task),
            "block": BLOCK,
            "tasks": tasks,
            "names": list(self._names),
            "targets": list(self.targets),
        }


def _traits(event: Event, row: Row, is_file: bool) -> int:
    if event.result < 0:
        return Trait.FAILED
    if row.family == Family.READ and event.result:
        # A short read of a file is kept as bytes, like a stream's.
        return Trait.STORED_INPUT if is_file or event.item(ItemType.RANGE) else Trait.INPUT
    return Trait.OUTPUT if row.family in (Family.WRITE, Family.TRANSFER) else 0

"""A recording's events in an index, so that they can be paged, filtered and drawn.

Under a prefix, it has the JSON `summary`, the blocks `text`, and a column for each field of
`Columns`.
"""

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import Any

from overdub.explorer.engine.watch import Progress
from overdub.explorer.index._reader import Reader
from overdub.explorer.index.columns import Columns, Trait
from overdub.explorer.index.index import BLOCK, Index, IndexWriter, writing
from overdub.explorer.plan.describe import Describer
from overdub.logfmt import Event, Recording

EVENTS = "events"
"""The prefix in the index of a single recording."""
PREVIEW = 160
"""How many bytes of a buffer an event's line has."""


class _Describer(Describer):
    def stored(self, event: Event) -> bytes | None:
        """The events of a recording that lacks a stored file can still be listed."""
        try:
            return super().stored(event)
        except FileNotFoundError:
            return None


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
    reader = Reader(_Describer(recording, PREVIEW, show_secrets), recording.start)
    number = 0
    while lines := reader.take(BLOCK):
        index.block(f"{prefix}.text", number, lines)
        number += 1
        if progress:
            progress("indexing", len(reader.columns.task), recording.event_count)
    for name, values in vars(reader.columns).items():
        index.column(f"{prefix}.{name}", values)
    index.json(f"{prefix}.summary", _summary(recording, reader, show_secrets))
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


def _summary(recording: Recording, reader: Reader, show_secrets: bool) -> dict[str, Any]:
    """Only the view of one recording shows the tasks' commands, and it masks nothing."""
    start = recording.start
    tasks = [
        {
            "number": task.number,
            "parent": task.parent,
            "pid": task.pid,
            "tid": task.tid,
            "events": task.event_count,
            "start": task.start - start,
            "end": task.end - start,
            "status": task.status,
            "command": reader.commands.get(task.number) if show_secrets else None,
        }
        for task in recording.tasks
    ]
    return {
        "events": len(reader.columns.task),
        "block": BLOCK,
        "tasks": tasks,
        "names": list(reader.names),
        "targets": list(reader.targets),
    }

"""A diff in an index, so that any page of it can be shown at once, however long it is.

It has both recordings' events under `first` and `second`, a column under `rows` for each field of
`Rows`, the JSON `diff` as `diff --json` writes it, and the JSON `summary`.
"""

import os
from collections.abc import Iterator
from itertools import compress, islice
from pathlib import Path
from typing import Any

from overdub.explorer.diff.rows import ABSENT, Alignment, Rows
from overdub.explorer.engine.watch import Progress
from overdub.explorer.index.columns import Columns, Trait
from overdub.explorer.index.events import add_events
from overdub.explorer.index.index import Index, writing
from overdub.explorer.model.report import Kind
from overdub.logfmt import Recording

SIDES = ("first", "second")
_OUTPUTS_LISTED = 1000


def index_diff(
    diff: dict[str, Any],
    alignment: Alignment,
    recordings: tuple[Recording, Recording],
    names: tuple[str, str],
    path: Path,
    progress: Progress | None = None,
    show_secrets: bool = False,
) -> None:
    """Write the index of a diff, given as its JSON and the `alignment` that it filled."""
    rows = alignment.rows()
    first_writes: dict[str, int] = {}
    with writing(path) as index:
        for side, recording in zip(SIDES, recordings, strict=True):
            columns, targets = add_events(index, side, recording, progress, show_secrets)
            for row, target in _first_changed_writes(rows, side, columns):
                for name in (targets[target], os.path.join(recording.facts.cwd, targets[target])):
                    name = os.path.normpath(name)
                    first_writes[name] = min(row, first_writes.get(name, row))
        for name, values in vars(rows).items():
            index.column(f"rows.{name}", values)
        index.json("diff", diff)
        index.json("summary", {"names": names} | _summary(diff, first_writes))


def page_of_rows(index: Index, start: int, limit: int, changed: bool = False) -> dict[str, Any]:
    """Return the first `limit` rows from number `start` on; with `changed`, no matched ones."""
    rows = Rows(*(index.column(f"rows.{name}") for name in (*SIDES, "change")))
    wanted = (row for row in range(start, len(rows.first)) if rows.change[row] or not changed)
    page: list[dict[str, Any]] = [
        {"row": row, "edit": rows.edit(row), "change": rows.change[row] or None}
        for row in islice(wanted, limit)
    ]
    for side in SIDES:
        numbers = [getattr(rows, side)[item["row"]] for item in page]
        texts = index.lines(f"{side}.text", numbers)
        for item, number, text in zip(page, numbers, texts, strict=True):
            item |= {side: None if number == ABSENT else number, f"{side}_text": text}
    return {"total": len(rows.first), "next": next(wanted, None), "rows": page}


def _first_changed_writes(rows: Rows, side: str, columns: Columns) -> Iterator[tuple[int, int]]:
    """Yield a row and a target, for each target that has a changed write on this side."""
    numbers, output = getattr(rows, side), int(Trait.OUTPUT)
    seen = {0}
    for row in compress(range(len(numbers)), rows.change):
        number = numbers[row]
        if number != ABSENT and columns.traits[number] & output:
            target = columns.target[number]
            if target not in seen:
                seen.add(target)
                yield row, target


def _summary(diff: dict[str, Any], first_writes: dict[str, int]) -> dict[str, Any]:
    changed = [output for output in diff["outputs"] if output["same"] is False]
    changed.sort(key=lambda output: not output["decides"])
    return {name: diff[name] for name in ("same", "events", "exit", "outputs_error")} | {
        "output_count": len(diff["outputs"]),
        "changed_count": len(changed),
        "outputs": [
            output | {"row": first_writes.get(_label(output))}
            for output in changed[:_OUTPUTS_LISTED]
        ],
    }


def _label(output: dict[str, Any]) -> str:
    return str(output["kind" if output["kind"] in (Kind.STDOUT, Kind.STDERR) else "name"])

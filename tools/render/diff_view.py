"""Shows a diff on a terminal."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from overdub.explorer.diff import diff as model
from overdub.explorer.diff.diff import Diff, Edit, Hunk
from overdub.explorer.model.text import printable
from overdub.tools.render import wording
from overdub.tools.render.summary import changed_exit, changed_outputs
from overdub.tools.render.terminal import Line

_HUNKS_SHOWN = 20
_RUN_SHOWN = 8
"""Consecutive changes, half from each end of a longer run."""


def lines(diff: Diff, names: tuple[str, str], *, everything: bool) -> Iterator[Line]:
    yield [(f"--- {printable(names[0])}", "bold")]
    yield [(f"+++ {printable(names[1])}", "bold")]
    shown = diff.hunks if everything else diff.hunks[:_HUNKS_SHOWN]
    for hunk in shown:
        yield [(f"@@ {_tasks(hunk)} @@", "cyan")]
        yield from _hunk(hunk, everything)
    if more := len(diff.hunks) - len(shown):
        yield [f"... and changes in {wording.count(more, 'more place')}; --all shows them"]
    if diff.unlisted:
        yield [f"... and {wording.count(diff.unlisted, 'more change')}, too many to list"]

    sides = ("first", "second")
    if outputs := [*changed_outputs(diff.outputs, sides), *changed_exit(diff.exit, sides)]:
        yield []
        yield [("Changed outputs", "bold cyan")]
        yield from outputs
    yield []
    if diff.outputs_error:
        yield [("The outputs could not be compared: ", "yellow"), printable(diff.outputs_error)]
    verdict = {True: "same", False: "different", None: "inconclusive"}[diff.same]
    yield [(verdict, "bold"), f" ({wording.events(diff.events)}{_outputs(diff)})"]


def _outputs(diff: Diff) -> str:
    if not diff.outputs:
        return ""
    changed = sum(output.same is False for output in diff.outputs)
    return f"; {changed:,} of {wording.count(len(diff.outputs), 'output')} changed"


def _tasks(hunk: Hunk) -> str:
    if hunk.first_task is None:
        return f"task {hunk.second_task}, only in the second"
    if hunk.second_task is None:
        return f"task {hunk.first_task}, only in the first"
    if hunk.first_task == hunk.second_task:
        return f"task {hunk.first_task}"
    return f"task {hunk.first_task}, which is task {hunk.second_task} in the second"


def _hunk(hunk: Hunk, everything: bool) -> Iterator[Line]:
    for _, group in groupby(hunk.lines, key=lambda line: line.edit):
        run = list(group)
        if everything or len(run) <= _RUN_SHOWN + 1 or run[0].edit is Edit.MATCHED:
            yield from _events(run)
            continue
        half = _RUN_SHOWN // 2
        hidden = sum(line.count for line in run[half:-half])
        yield from _events(run[:half])
        yield [(f"{'':10}... {hidden:,} more {run[0].edit}; --all shows them", "dim")]
        yield from _events(run[-half:])


def _events(run: Iterable[model.Line]) -> Iterator[Line]:
    for line in run:
        times: Line = [(f"  ({line.count:,} times)", "bold")] if line.count > 1 else []
        if line.edit is Edit.MATCHED:
            yield [(f"  {line.first:>7} {line.first_text}", "dim")]
        elif line.edit is Edit.DELETED:
            yield [(f"- {line.first:>7} {line.first_text}", "red"), *times]
        elif line.edit is Edit.ADDED:
            yield [(f"+ {line.second:>7} {line.second_text}", "green"), *times]
        else:
            yield [(f"< {line.first:>7} {line.first_text}", "red")]
            yield [(f"> {line.second:>7} {line.second_text}", "green"), *times]

"""The summary that follows a replay. The verdict comes last, where the eye lands."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from overdub.explorer.model.report import (
    Difference,
    Exit,
    FailureKind,
    Kind,
    Output,
    Report,
    ThreadOrder,
    Verdict,
)
from overdub.explorer.model.text import printable
from overdub.tools.render import exchange_view, wording
from overdub.tools.render.terminal import Line

_Sides = tuple[str, str]

_SIDES = ("recorded", "replayed")
_STANDARD = (Kind.STDOUT, Kind.STDERR)
_OUTPUTS_SHOWN = 5
"""Of each kind."""
_ITEMS_SHOWN = 8
_EXCERPT = 72
_LEAD_IN = 24
STYLES = {
    Verdict.IDENTICAL: "bold green",
    Verdict.SAME_OUTPUT: "bold green",
    Verdict.DIFFERENT_OUTPUT: "bold yellow",
    Verdict.INCONCLUSIVE: "bold red",
}


def summary(report: Report, recording: str) -> Iterator[Line]:
    outputs = exchange_view.unexplained(report, report.outputs)
    yield from changed_outputs([_unless_just_printed(output) for output in outputs])
    yield from exchange_view.lines(report)
    is_open = report.verdict == Verdict.INCONCLUSIVE and report.outputs and not report.truncated
    if report.verdict == Verdict.DIFFERENT_OUTPUT or is_open:
        yield from changed_exit(report.exit)
    for effect in report.effects:
        yield [(effect.text[0].upper() + effect.text[1:], "bold")]
    yield from _listed("Answers that the recording did not hold", report.guesses)
    yield from _listed("Files taken from today's host", _by_folder(report.host_files))
    for warning in report.warnings:
        yield [("Warning: ", "yellow"), printable(warning)]
    if report.thread_order is ThreadOrder.CHANGED and report.outputs:
        yield [("The thread order changed", "bold"), ", so a race that is gone may not be fixed."]
    if report.truncated:
        yield ["The recording ends before the program did, and so does the replay."]
    if report.ignored:
        yield [f"--ignore hid {wording.count(report.ignored, 'byte')} from the comparison."]
    if hidden := exchange_view.ignored(report):
        yield [f"{hidden}."]
    if report.verdict == Verdict.INCONCLUSIVE:
        yield from _inconclusive(report, recording)
    verdict = (report.verdict.value, STYLES[report.verdict])
    yield ["overdub: ", verdict, f" ({'; '.join(_facts(report))})"]


def _unless_just_printed(output: Output) -> Output:
    """Drop the excerpt of a standard stream that is new from its first byte: it stands above."""
    first = output.difference
    if output.kind in _STANDARD and first and not first.offset and not first.recorded:
        return replace(output, difference=None, note=output.note or "only the replay writes to it")
    return output


def changed_outputs(outputs: Sequence[Output], sides: _Sides = _SIDES) -> Iterator[Line]:
    """Show the first difference of each output that counts, and name the other changed ones."""
    changed = [output for output in outputs if output.same is False]
    for kind in Kind:
        of_kind = [output for output in changed if output.kind == kind]
        for output in of_kind[:_OUTPUTS_SHOWN]:
            yield from _output(output, sides)
        if more := len(of_kind[_OUTPUTS_SHOWN:]):
            yield [f"... and {wording.count(more, f'more changed {kind}')}; --json lists them all"]


def changed_exit(exit: Exit, sides: _Sides = _SIDES) -> Iterator[Line]:
    if exit.recorded != exit.replayed:
        before, after = wording.status(exit.recorded), wording.status(exit.replayed)
        yield [("The exit status", "bold"), f" differs: {sides[0]} {before}, {sides[1]} {after}"]


def _output(output: Output, sides: _Sides) -> Iterator[Line]:
    name = (
        str(output.kind) if output.kind in _STANDARD else f"{output.kind} {printable(output.name)}"
    )
    place = f" at byte {output.difference.offset:,}" if output.difference else ""
    note = f": {printable(output.note)}" if output.note else ""
    if not output.decides:
        yield [(f"{name} differs, but --only leaves it out of the verdict", "dim")]
        return
    yield [(name, "bold"), f" differs{place}{note}"]
    if output.difference:
        yield from _difference(output.difference, sides)


def _difference(difference: Difference, sides: _Sides) -> Iterator[Line]:
    width = max(map(len, [*sides, "input"]))
    if difference.input:
        yield [(f"  {'input':{width}}  ", "dim"), _excerpt(difference.input)]
    same_line = difference.before.rpartition("\n")[2]
    lead_in = "..." * (len(same_line) > _LEAD_IN) + printable(same_line[-_LEAD_IN:])
    texts = difference.recorded, difference.replayed
    for side, text, colour in zip(sides, texts, ("red", "green"), strict=True):
        first_line = "".join(text.partition("\n")[:2])
        rest = (_excerpt(first_line), colour) if text else ("(ends here)", "dim")
        yield [(f"  {side:{width}}  ", "dim"), lead_in, rest]


def _excerpt(text: str) -> str:
    return printable(text[:_EXCERPT]) + "..." * (len(text) > _EXCERPT)


def _listed(title: str, items: Sequence[str]) -> Iterator[Line]:
    if items:
        yield [(f"{title}:", "bold")]
    for item in items[:_ITEMS_SHOWN]:
        yield [f"  {printable(item)}"]
    if more := len(items[_ITEMS_SHOWN:]):
        yield [f"  ... and {more:,} more; --json lists them all"]


def _by_folder(paths: Sequence[str]) -> Sequence[str]:
    """Fold too long a list into one entry for each folder."""
    if len(paths) <= _ITEMS_SHOWN:
        return paths
    sizes = Counter(map(os.path.dirname, paths))
    folded = (
        path if sizes[folder] == 1 else f"{os.path.join(folder, '')} ({sizes[folder]:,} files)"
        for path, folder in zip(paths, map(os.path.dirname, paths), strict=True)
    )
    return list(dict.fromkeys(folded))


def _inconclusive(report: Report, recording: str) -> Iterator[Line]:
    first, *rest = (report.reason or "no replay was found").splitlines()
    yield [("No verdict: " if report.outputs else "Stopped: ", "bold"), printable(first)]
    for line in rest:
        yield [f"  {printable(line)}"]
    if report.stuck_at is not None:
        span = ["--from", str(max(0, report.stuck_at - 10)), "--to", str(report.stuck_at + 10)]
        look = wording.command(["overdub", "show", recording, *span])
        yield [f"To see the recording around event {report.stuck_at}: ", (look, "bold")]
    if advice := _advice(report, first):
        yield [advice]


def _advice(report: Report, reason: str) -> str | None:
    hangs = report.failure and report.failure.kind is FailureKind.HANGS
    if "--max-" in reason:
        return None
    if reason.startswith("timed out") and not hangs:
        return "The replay was still going on. A longer --timeout lets it finish."
    if report.exact:
        return "`overdub info` lists the recorder's warnings, which may name the cause."
    if hangs and reason.startswith(("timed out", "no progress for")):
        return "The changed program is busy there. A longer --timeout helps unless it loops."
    if hangs:
        return "More time will not help. Save the replay with -o DIR, and see `overdub show DIR`."
    return None if report.failure or report.stuck_at is None else "Try fewer changes at once."


def _facts(report: Report) -> Iterator[str]:
    if report.events.matched or not report.steady:
        yield wording.events(report.events)
    else:
        yield "from the start-up"
    if report.verdict == Verdict.INCONCLUSIVE:
        return
    compared = [output.same for output in report.outputs if output.decides]
    if exchanges := exchange_view.headline(report):
        yield exchanges
    elif different := compared.count(False):
        yield f"{different:,} of {wording.count(len(compared), 'output')} changed"
    elif not report.exact:
        yield f"{wording.count(compared.count(True), 'output')} the same"
        if report.exchanges and report.exchanges.same:
            yield f"{wording.count(report.exchanges.same, 'exchange')} the same"
    yield wording.status(report.exit.replayed)

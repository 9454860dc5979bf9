"""The table that follows a validation, with what went wrong beneath it."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from overdub.explorer.model.report import Exchange, Kind, Output, Verdict
from overdub.explorer.model.text import printable
from overdub.explorer.model.validation_report import Outcome, Result, Validation
from overdub.tools.render import exchange_view, summary, wording
from overdub.tools.render.terminal import Line, plain

HEADER = ("candidate", "verdict", "outcome", "time", "found")
_PHRASES = {
    Outcome.SAME: "the same",
    Outcome.DIFFERS: "differs",
    Outcome.DOES_NOT_START: "does not start",
    Outcome.CRASHES: "crashes",
    Outcome.HANGS: "hangs",
    Outcome.UNUSED: "is not used",
    Outcome.UNDECIDED: "is undecided",
}
_OUTPUTS_SHOWN = 3
_FOUND = 60
_LEAD_IN = 40
_EXCERPT = 100


def lines(validation: Validation) -> Iterator[Line]:
    names = short_names([result.candidate for result in validation])
    for recording, results in validation.by_recording.items():
        yield ["Recording ", (printable(recording), "bold")]
        yield from _table(results, names)
        yield from findings(results, names)
        yield []
    yield from firsts_to_differ(validation, names)
    verdict = (validation.verdict.value, summary.STYLES[validation.verdict])
    yield ["overdub: ", verdict, f" ({tally(validation)})"]


def firsts_to_differ(validation: Validation, names: Mapping[str, str]) -> Iterator[Line]:
    for recording, first in validation.first_different.items():
        results = validation.by_recording[recording]
        if len(results) > 1:
            yield _first_different(first, results[: results.index(first)], names)


def tally(validation: Validation) -> str:
    counts = Counter(result.outcome for result in validation)
    text = ", ".join(f"{outcome}: {counts[outcome]:,}" for outcome in Outcome if counts[outcome])
    if validation.ignored:
        text += f"; {wording.count(validation.ignored, 'byte')} ignored"
    return f"{text}; {validation.seconds:.1f} s"


def short_names(names: Sequence[str]) -> dict[str, str]:
    """Leave out the directories that all the candidates' paths begin with."""
    if not all(map(os.path.isabs, names)):
        return {name: printable(name) for name in names}
    top = os.path.commonpath([os.path.dirname(name) for name in names])
    return {name: printable(os.path.relpath(name, top)) for name in names}


def headline(result: Result) -> str:
    """One line on what was found."""
    if result.reason:
        first, *rest = result.reason.splitlines()
        return printable(f"{first} {rest[0]}" if first.endswith(":") and rest else first)
    if result.outcome is Outcome.UNUSED:
        return f"it never uses {printable(', '.join(result.report.untouched))}"
    compared = sum(output.decides for output in result.report.outputs)
    if exchanges := exchange_view.headline(result.report):
        return exchanges
    if result.differences:
        return f"{len(result.differences):,} of {wording.count(compared, 'output')} changed"
    if result.report.effects:
        return result.report.effects[0].text
    if result.verdict is Verdict.DIFFERENT_OUTPUT:
        status = result.report.exit
        return f"{wording.status(status.replayed)}, not {wording.status(status.recorded)}"
    same = f"{wording.count(compared, 'output')} the same"
    if result.report.exchanges and result.report.exchanges.same:
        same += f", with {wording.count(result.report.exchanges.same, 'exchange')}"
    return same


def ignored(result: Result) -> str | None:
    """How much of the outputs that decide was left out, on both sides together."""
    outputs = [output for output in result.report.outputs if output.decides]
    fields = exchange_view.ignored(result.report)
    if not (hidden := sum(output.ignored for output in outputs)):
        return fields
    total = sum((output.recorded_size or 0) + (output.replayed_size or 0) for output in outputs)
    return f"--ignore hid {hidden:,} of {wording.count(total, 'byte')}" + f"; {fields}" * bool(
        fields
    )


def explanation(result: Result) -> Iterator[Line]:
    """Why a candidate did not pass."""
    for line in (result.reason or "").splitlines():
        yield [printable(line)]
    if result.outcome in (Outcome.DOES_NOT_START, Outcome.UNUSED):
        return
    yield from exchange_view.lines(result.report)
    groups = _alike(exchange_view.unexplained(result.report, result.differences))
    for first, *others in groups[:_OUTPUTS_SHOWN]:
        yield from _output(first)
        if others:
            yield [(f"  and alike on {wording.count(len(others), 'more connection')}", "dim")]
    if more := sum(map(len, groups[_OUTPUTS_SHOWN:])):
        yield [f"... and {wording.count(more, 'more output')}; --json lists them all"]
    if result.outcome is Outcome.DIFFERS:
        yield from summary.changed_exit(result.report.exit)
    for effect in result.report.effects:
        if effect.text not in (result.reason or ""):
            yield [effect.text]


def _alike(outputs: Sequence[Output]) -> list[list[Output]]:
    """Group by the line that changed, so that a new banner does not crowd out a rare change."""
    groups: dict[object, list[Output]] = {}
    for output in outputs:
        key: object = output.kind, output.name
        if output.kind is Kind.SOCKET and (found := output.difference):
            key = found.recorded.partition("\n")[0], found.replayed.partition("\n")[0]
        groups.setdefault(key, []).append(output)
    return list(groups.values())


def row(result: Result, names: Mapping[str, str]) -> tuple[str, str, str, str, str]:
    """The cells under HEADER."""
    return (
        names[result.candidate],
        result.verdict.value,
        result.outcome.value,
        f"{result.report.seconds:.1f} s",
        "; ".join(filter(None, (_cut(headline(result), _FOUND), ignored(result)))),
    )


def _table(results: Sequence[Result], names: Mapping[str, str]) -> Iterator[Line]:
    header, *body = wording.table(HEADER, [row(result, names) for result in results])
    yield ["  ", *header]
    start = plain(header).index(HEADER[1])
    for result, line in zip(results, body, strict=True):
        text, end = plain(line), start + len(result.verdict)
        yield ["  ", text[:start], (text[start:end], summary.STYLES[result.verdict]), text[end:]]


def findings(results: Sequence[Result], names: Mapping[str, str]) -> Iterator[Line]:
    """Releases after the one that changed an answer mostly give that answer too: say it once."""
    groups: dict[tuple[str, ...], list[Result]] = {}
    for result in results:
        if result.verdict in (Verdict.DIFFERENT_OUTPUT, Verdict.INCONCLUSIVE):
            key = result.outcome.value, *map(plain, explanation(result))
            groups.setdefault(key, []).append(result)
    for first, *others in groups.values():
        yield []
        yield [(f"{names[first.candidate]} {_PHRASES[first.outcome]}", "bold")]
        yield from (["  ", *line] for line in explanation(first))
        if others:
            yield [("  likewise: ", "dim"), ", ".join(names[other.candidate] for other in others)]
    yield from _caveats(results, names)


def _caveats(results: Sequence[Result], names: Mapping[str, str]) -> Iterator[Line]:
    """What the verdicts rest on, besides the recording."""
    notes: dict[str, list[str]] = {}
    for result in results:
        report = result.report
        found = list(report.warnings) if result.outcome is not Outcome.UNUSED else []
        if result.outcome is Outcome.SAME and not any(out.decides for out in report.outputs):
            found.append("there is no output of the chosen kinds, so only the exit status counted")
        if report.truncated:
            found.append("the recording ends before the program did, and so does the replay")
        if report.guesses:
            found.append("some answers were not in the recording; --json lists them")
        if report.host_files:
            found.append("some files were taken from today's host; --json lists them")
        for note in dict.fromkeys(found):
            notes.setdefault(note, []).append(names[result.candidate])
    if notes:
        yield []
    for note, whose in notes.items():
        scope = "" if len(whose) == len(results) else f" ({', '.join(whose)})"
        yield [("Note: ", "yellow"), printable(note), scope]


def _first_different(first: Result, earlier: Sequence[Result], names: Mapping[str, str]) -> Line:
    line: Line = [f"First to differ on {printable(first.recording)}: "]
    line.append((names[first.candidate], "bold"))
    if doubts := [names[r.candidate] for r in earlier if r.verdict is Verdict.INCONCLUSIVE]:
        line.append(f", but there is no verdict on {', '.join(doubts)}")
    elif earlier:
        line.append(f", after {names[earlier[-1].candidate]}")
    return line


def _output(output: Output) -> Iterator[Line]:
    title, *excerpt = summary.changed_outputs([output])
    yield title
    yield from _exchange(output.exchange) if output.exchange else excerpt


def _exchange(exchange: Exchange) -> Iterator[Line]:
    yield [("  request   ", "dim"), printable(_cut(exchange.request, _EXCERPT))]
    common = os.path.commonprefix([exchange.recorded, exchange.replayed])  # noqa: RUF071
    lead_in = "..." * (len(common) > _LEAD_IN) + printable(common[-_LEAD_IN:])
    sides = ("recorded", exchange.recorded, "red"), ("replayed", exchange.replayed, "green")
    for side, answer, colour in sides:
        rest = printable(_cut(answer[len(common) :], _EXCERPT - _LEAD_IN))
        ending = (rest, colour) if rest else (" (no more)" if common else "(nothing)", "dim")
        yield [(f"  {side}  ", "dim"), lead_in, ending]


def _cut(text: str, length: int) -> str:
    return text[:length] + "..." * (len(text) > length)

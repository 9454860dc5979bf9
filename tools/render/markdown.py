"""A validation as Markdown, for a job's summary or a comment on a pull request.

Whatever comes from a recording or a file's name is set as code. Escaped with backslashes, it could
still become a link, a mention or an emoji.
"""

import re
from collections.abc import Iterable, Iterator, Mapping

from overdub.explorer.model.report import Verdict
from overdub.explorer.model.text import printable
from overdub.explorer.model.validation_report import Result, Validation
from overdub.tools.render import validation_view, wording
from overdub.tools.render.terminal import Line, plain

# Together they keep it within the 65,536 characters of a comment on GitHub.
_TABLE_ROOM = 20_000
_FINDINGS_ROOM = 40_000
_WIDTH = 300

_MEANINGS = {
    Verdict.DIFFERENT_OUTPUT: "**Failed:** an output differs.",
    Verdict.INCONCLUSIVE: "**Failed:** a replay has no verdict.",
    Verdict.SAME_OUTPUT: "**Passed:** the outputs are the same.",
    Verdict.IDENTICAL: "**Passed:** every event is the same.",
}
_WORST_FIRST = {Verdict.DIFFERENT_OUTPUT: 0, Verdict.INCONCLUSIVE: 1}


def summary(validation: Validation) -> str:
    names = validation_view.short_names([result.candidate for result in validation])
    parts = [
        f"### overdub: {validation.verdict.value}",
        f"{_MEANINGS[validation.verdict]} ({validation_view.tally(validation)})",
        _table(validation, names),
        _block(_findings(validation, names)),
    ]
    return "\n\n".join(filter(None, parts))


def _table(validation: Validation, names: Mapping[str, str]) -> str:
    header = ("recording", *validation_view.HEADER)
    results = sorted(validation, key=_rank)
    rows, left_out = _fitting((_row(result, names) for result in results), _TABLE_ROOM)
    lines = [_cells(header), _cells(["---"] * len(header)), *rows]
    if left_out:
        lines += ["", f"... and {wording.count(left_out, 'more result')}; `--json` lists them all."]
    return "\n".join(lines)


def _rank(result: Result) -> int:
    return _WORST_FIRST.get(result.verdict, len(_WORST_FIRST))


def _row(result: Result, names: Mapping[str, str]) -> str:
    candidate, verdict, outcome, time, found = validation_view.row(result, names)
    if result.verdict in _WORST_FIRST:
        verdict = f"**{verdict}**"
    return _cells([_span(result.recording), _span(candidate), verdict, outcome, time, _span(found)])


def _cells(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _findings(validation: Validation, names: Mapping[str, str]) -> Iterator[Line]:
    yield from validation_view.firsts_to_differ(validation, names)
    for results in sorted(validation.by_recording.values(), key=lambda some: min(map(_rank, some))):
        if found := list(validation_view.findings(results, names)):
            yield []
            yield [f"Recording {results[0].recording}"]
            yield from found


def _span(text: str) -> str:
    text = _line(text)
    ticks = _more_ticks(text, at_least=1)
    padding = " " * ("`" in text or not text or text != text.strip())
    return f"{ticks}{padding}{text}{padding}{ticks}"


def _block(lines: Iterable[Line]) -> str:
    shown, left_out = _fitting((_line(plain(line)) for line in lines), _FINDINGS_ROOM)
    if left_out:
        shown.append(f"... and {wording.count(left_out, 'more line')}; --json has them all")
    text = "\n".join(shown).strip("\n")
    fence = _more_ticks(text, at_least=3)
    return text and f"{fence}text\n{text}\n{fence}"


def _line(text: str) -> str:
    text = printable(text)
    return text[:_WIDTH] + "..." * (len(text) > _WIDTH)


def _more_ticks(text: str, at_least: int) -> str:
    """A run of backticks that nothing in `text` can close."""
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])


def _fitting(lines: Iterable[str], room: int) -> tuple[list[str], int]:
    """The first lines that fit in `room` characters, and how many are left."""
    shown: list[str] = []
    rest = iter(lines)
    for line in rest:
        room -= len(line) + 1
        if room < 0:
            return shown, 1 + sum(1 for _ in rest)
        shown.append(line)
    return shown, 0

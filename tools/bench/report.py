"""Renders results for a terminal, as Markdown or as JSON."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from overdub.explorer.model.text import printable
from overdub.tools.bench.results import Result, Row, Series, Unit
from overdub.tools.bench.rounds import Settings
from overdub.tools.render import wording
from overdub.tools.render.machine import machine
from overdub.tools.render.terminal import Line, plain

_HEADER = ("Benchmark", "Measure", "Baseline", "Measured", "Median", "Range", "Target", "Result")
_PAGE = """\
# Benchmark results

`python -m overdub.tools.bench --publish docs/results/bench.md` writes this page, a section for each
benchmark that it runs. [performance.md](../performance.md) explains the figures.
"""
_VERDICTS = {True: "met", False: "MISSED", None: ""}
_FORMATS = {
    Unit.RATIO: (".2f", "x"),
    Unit.PERCENT: (".2f", "%"),
    Unit.NANOSECONDS: (",.0f", " ns"),
    Unit.MICROSECONDS: (",.1f", " µs"),
    Unit.MILLISECONDS: (",.1f", " ms"),
    Unit.MILLION_EVENTS: (".1f", " million/s"),
    Unit.SECONDS: (".2f", " s"),
    Unit.RATE: (",.0f", "/s"),
    Unit.BYTES: (",.1f", " B"),
    Unit.MEGABYTES: (",.0f", " MB"),
}


def text(results: Sequence[Result], settings: Settings) -> Iterator[Line]:
    yield from wording.table(_HEADER, _cells(results))
    yield []
    for note in _notes(results, settings):
        yield [note]


def markdown(results: Sequence[Result], settings: Settings) -> Iterator[Line]:
    for cells in (_HEADER, ["---"] * len(_HEADER), *_cells(results)):
        yield [f"| {' | '.join(cells)} |"]
    for note in _notes(results, settings):
        yield []
        yield [note]


def page(results: Sequence[Result], settings: Settings, earlier: str) -> str:
    """Return the page of results. The other benchmarks keep their sections of the `earlier` one."""
    _, *parts = re.split(r"^## (.*)\n", earlier, flags=re.MULTILINE)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    for result in results:
        sections[result.name] = "\n".join(map(plain, markdown([result], settings)))
    return _PAGE + "".join(f"\n## {name}\n\n{text.strip()}\n" for name, text in sections.items())


def as_json(results: Sequence[Result], settings: Settings) -> dict[str, object]:
    def benchmark(result: Result) -> dict[str, object]:
        rows = [asdict(row) | {"median": row.figure.median, "met": row.met} for row in result.rows]
        return asdict(result) | {"rows": rows, "passed": result.passed}

    return {"machine": machine(), **asdict(settings), "benchmarks": list(map(benchmark, results))}


def _cells(results: Sequence[Result]) -> Iterator[list[str]]:
    for result in results:
        if result.failure is not None:
            yield [result.name, *[""] * (len(_HEADER) - 2), "FAILED"]
        for row in result.rows:
            medians = map(_median, (row.baseline, row.measured, row.figure))
            judgement = (_range(row.figure), _target(row), _VERDICTS[row.met])
            yield [result.name, row.title, *medians, *judgement]


def _median(series: Series | None) -> str:
    if series is None:
        return ""
    form, suffix = _FORMATS[series.unit]
    return f"{series.median:{form}}{suffix}"


def _range(series: Series) -> str:
    if len(series.values) == 1:
        return ""
    form, _ = _FORMATS[series.unit]
    return f"{min(series.values):{form}} to {max(series.values):{form}}"


def _target(row: Row) -> str:
    if row.target is None:
        return ""
    _, suffix = _FORMATS[row.figure.unit]
    return f"{row.target.relation} {row.target.limit:g}{suffix}"


def _notes(results: Sequence[Result], settings: Settings) -> Iterator[str]:
    yield f"{wording.count(settings.rounds, 'round')} of {settings.seconds} s, on {machine()}."
    for result in results:
        if result.failure is not None:
            yield f"{result.name} failed: {printable(result.failure)}"

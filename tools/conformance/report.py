"""The table of results, and whether they are good enough."""

import fnmatch
from collections.abc import Iterator, Mapping

from overdub.explorer.model.text import printable
from overdub.tools.conformance.results import CaseResult, Outcomes, Stage
from overdub.tools.render.machine import machine

TARGET = 0.99

REASONS: dict[str, str] = {}
"""Why a case is known to remain, by a pattern for its name."""

_PAGE = """\
# Conformance results

`make conformance ONLY='--publish docs/results/conformance.md'` writes this page.
[conformance.md](../conformance.md) gives the method.
"""


def reason_for(case: str) -> str | None:
    matching = (why for pattern, why in REASONS.items() if fnmatch.fnmatchcase(case, pattern))
    return next(matching, None)


def _counts(outcomes: Outcomes) -> list[int]:
    return [sum(outcome.stage >= stage for outcome in outcomes.values()) for stage in Stage]


def _joined(groups: Mapping[str, Outcomes]) -> Outcomes:
    return {
        name if name.startswith(group) else f"{group}.{name}": outcome
        for group, outcomes in groups.items()
        for name, outcome in outcomes.items()
    }


def passes(groups: Mapping[str, Outcomes]) -> bool:
    outcomes = _joined(groups)
    counts = _counts(outcomes)
    explained = all(reason_for(name) for name, outcome in outcomes.items() if outcome.remains)
    return explained and 0 < TARGET * counts[Stage.UNRECORDED] <= counts[Stage.REPLAYED]


def row(name: str, outcomes: Outcomes) -> str:
    return f"| {name} | {' | '.join(f'{count:,}' for count in _counts(outcomes))} |"


def _remaining(name: str, outcome: CaseResult) -> str:
    what = "fails when recorded" if outcome.stage == Stage.UNRECORDED else "does not replay"
    last_line = outcome.detail.strip().rpartition("\n")[2]
    return f"- `{name}` {what}: {reason_for(name) or f'NO KNOWN REASON ({last_line})'}"


def markdown(groups: Mapping[str, Outcomes]) -> Iterator[str]:
    outcomes = _joined(groups)
    yield "| | Cases | Pass unrecorded | And recorded | And replay exactly |"
    yield "|---|--:|--:|--:|--:|"
    yield from (row(f"`{name}`", group) for name, group in groups.items())
    yield row("All", outcomes)
    yield ""
    yield from (_remaining(name, outcome) for name, outcome in outcomes.items() if outcome.remains)


def page(groups: Mapping[str, Outcomes], python: str) -> str:
    table = "\n".join(map(printable, markdown(groups))).rstrip()
    return f"{_PAGE}\nCPython {python}, on {machine()}.\n\n{table}\n"

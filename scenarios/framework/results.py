"""What the scenarios found. Each result is saved, so a table can join those of several runs."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from overdub import Report
from overdub.tools.render.machine import machine

_PAGE = """\
# Scenario results

`make scenarios ONLY=--publish` writes this page.
[scenarios.md](../scenarios.md#results) explains it.
"""
_HEADINGS = ["Scenario", "Change", "Events", "Added", "Deleted", "Replaced"]
_HEADINGS += ["Runs", "Search", "Verdict", "Native"]


@dataclass(frozen=True)
class Row:
    change: str
    events: int
    added: int
    deleted: int
    replaced: int
    runs: int
    seconds: float
    verdict: str
    native_differs: bool
    fault: str
    """Why the row fails; empty if it passes."""

    @classmethod
    def of(cls, change: str, exact: Report, report: Report, differs: bool, fault: str) -> Self:
        counts = report.events
        mutations = (counts.added, counts.deleted, counts.replaced)
        search = (report.search.get("runs", 0), report.seconds)
        return cls(
            change, exact.events.matched, *mutations, *search, report.verdict, differs, fault
        )

    def cells(self) -> list[str]:
        counts = (self.events, self.added, self.deleted, self.replaced, self.runs)
        return [
            self.change,
            *(f"{count:,}" for count in counts),
            f"{self.seconds:.1f} s",
            f"{self.verdict} (FAILED)" if self.fault else self.verdict,
            "different" if self.native_differs else "same",
        ]


@dataclass(frozen=True)
class Result:
    name: str
    rows: tuple[Row, ...]
    fault: str
    """What ended the scenario early; empty if nothing did."""

    @property
    def passed(self) -> bool:
        return not self.fault and not any(row.fault for row in self.rows)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{self.name}.json").write_text(json.dumps(asdict(self), indent=1))

    @classmethod
    def load(cls, folder: Path, name: str) -> Self:
        try:
            data = json.loads((folder / f"{name}.json").read_text())
        except FileNotFoundError:
            return cls(name, (), "it has not run")
        return cls(name, tuple(Row(**row) for row in data["rows"]), data["fault"])


def page(results: Iterable[Result]) -> str:
    return f"{_PAGE}\nOn {machine()}.\n\n{table(results)}\n"


def table(results: Iterable[Result]) -> str:
    """Return the results as Markdown."""
    lines = [_HEADINGS, ["---"] * 2 + ["--:"] * 6 + ["---"] * 2]
    for result in results:
        rows = [row.cells() for row in result.rows]
        if result.fault:
            rows.append([f"FAILED: {result.fault.splitlines()[0]}", *[""] * (len(_HEADINGS) - 2)])
        lines += [["" if index else result.name, *cells] for index, cells in enumerate(rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)

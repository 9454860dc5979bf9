"""What a validation found. Plain data, as in report.py."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from overdub.explorer.model.report import Output, Report, Verdict


class Outcome(StrEnum):
    """What a verdict means for a candidate."""

    SAME = "same"
    DIFFERS = "differs"
    DOES_NOT_START = "does-not-start"
    CRASHES = "crashes"
    HANGS = "hangs"
    UNUSED = "unused"
    """The program never read or ran the candidate's files."""
    UNDECIDED = "undecided"
    """The replay failed, or compared nothing, which says nothing about the candidate."""


@dataclass(frozen=True)
class Result:
    """One recording against one candidate."""

    recording: str
    candidate: str
    outcome: Outcome
    report: Report
    worker: str | None = None
    """The Dask worker's address, "local" for this process, or None if no worker gave a result."""

    @property
    def verdict(self) -> Verdict:
        return self.report.verdict

    @property
    def reason(self) -> str | None:
        """Why the candidate failed, or why the result is inconclusive."""
        return self.report.failure.reason if self.report.failure else self.report.reason

    @property
    def differences(self) -> list[Output]:
        """The outputs that decide the verdict and differ, those with a known request first."""
        found = [out for out in self.report.outputs if out.decides and out.same is False]
        return sorted(found, key=lambda output: output.exchange is None)

    def to_json(self) -> dict[str, Any]:
        names = {"recording": self.recording, "candidate": self.candidate, "worker": self.worker}
        outcome = {"outcome": self.outcome.value}
        return names | outcome | self.report.to_json() | {"reason": self.reason}


@dataclass(frozen=True)
class Validation:
    results: tuple[Result, ...]
    """For each recording in the order given, one for each candidate."""
    seconds: float = 0.0

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    @property
    def verdict(self) -> Verdict:
        """The worst of all. A difference that is known outranks a doubt."""
        verdicts = {result.verdict for result in self.results}
        worst = (Verdict.DIFFERENT_OUTPUT, Verdict.INCONCLUSIVE, Verdict.SAME_OUTPUT)
        return next((verdict for verdict in worst if verdict in verdicts), Verdict.IDENTICAL)

    @property
    def passed(self) -> bool:
        return self.verdict in (Verdict.IDENTICAL, Verdict.SAME_OUTPUT)

    @property
    def ignored(self) -> int:
        """How many bytes the patterns to ignore kept from all the comparisons."""
        return sum(result.report.ignored for result in self.results)

    @property
    def by_recording(self) -> dict[str, list[Result]]:
        groups: dict[str, list[Result]] = {}
        for result in self.results:
            groups.setdefault(result.recording, []).append(result)
        return groups

    @property
    def first_different(self) -> dict[str, Result]:
        """For each recording that has one, the first candidate whose output differs."""
        first: dict[str, Result] = {}
        for result in self.results:
            if result.verdict is Verdict.DIFFERENT_OUTPUT:
                first.setdefault(result.recording, result)
        return first

    def to_json(self) -> dict[str, Any]:
        first = {name: result.candidate for name, result in self.first_different.items()}
        return {
            "verdict": self.verdict.value,
            "first_different": first,
            "ignored": self.ignored,
            "seconds": self.seconds,
            "results": [result.to_json() for result in self.results],
        }

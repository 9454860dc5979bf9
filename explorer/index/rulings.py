"""Applies a report's findings to the exchanges that they are about.

The report decides, since it knows of noise and of doubts that two recordings do not show. It names
an exchange only by its connection and its title, and lists only so many.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from overdub.explorer.model.exchanges import State
from overdub.explorer.model.report import Verdict
from overdub.explorer.protocols.bodies import LAYOUT
from overdub.explorer.protocols.fields import PROTOBUF_ORDER

SAME = "same"
Finding = dict[str, Any]
"""One of a report's `exchanges.changed`."""

_INDEX = re.compile(r"\[\d+\]")
_UNLISTED = "the report lists no reason for it, since so many exchanges changed"


class Ruling(NamedTuple):
    state: str
    reason: str | None = None
    finding: Finding | None = None
    is_guessed: bool = False
    """Its connection has more requests with this title, and the finding may be another's."""
    number: int = -1
    """The finding's place in the report."""


def starred_fields(paths: Sequence[str]) -> tuple[str, ...]:
    """The fields by which a report groups exchanges."""
    telling = [path for path in paths if path not in (LAYOUT, PROTOBUF_ORDER)] or paths
    return tuple(dict.fromkeys(_INDEX.sub("[*]", path) for path in telling))


class Rulings:
    """With no report, or one that has not compared the clients, any difference counts."""

    def __init__(self, report: dict[str, Any] | None, occurrences: Mapping[int, int]) -> None:
        """`occurrences` says for some findings which of the requests with its title each is."""
        self._occurrences = occurrences
        self.has_report = report is not None
        report = report or {}
        self.is_steady: bool = report.get("steady", False)
        self._exchanges: dict[str, Any] | None = report.get("exchanges")
        self._upstream: dict[str, Any] | None = report.get("upstream")
        is_open = report.get("verdict") == Verdict.INCONCLUSIVE
        self._doubt: str | None = (report["reason"] or "it is inconclusive") if is_open else None
        self._findings: dict[tuple[int, int], list[int]] = {}
        self._listed: list[Finding] = self._exchanges["changed"] if self._exchanges else []
        self._placed: dict[int, Ruling] = {}
        self._unlisted: Counter[tuple[str, tuple[str, ...]]] = Counter()
        self._left: Counter[str] = Counter()
        """By state, the exchanges that the report counts, but does not list."""
        self._requests: Counter[tuple[str, str]] = Counter()
        if self._exchanges:
            self._learn(self._exchanges)
        for edit in ("added", "dropped") if self._upstream else ():
            self._requests.update((edit, one["request"]) for one in report["upstream"][edit])

    @property
    def unplaced(self) -> int:
        """How many changed exchanges the report counts that have been given to no row."""
        return self._left.total()

    def place(
        self, keys: Iterable[tuple[int, int]], changed: Callable[[int], Collection[str]]
    ) -> None:
        """`keys` has the hashes of each row's connection and title, and `changed` its fields."""
        rows: dict[tuple[int, int], list[int]] = {}
        for row, key in enumerate(keys):
            if key in self._findings:
                rows.setdefault(key, []).append(row)
        for key, candidates in rows.items():
            numbers, is_guessed = self._findings.pop(key), False
            findings = [self._listed[number] for number in numbers]
            places = [self._occurrences.get(number, len(candidates)) for number in numbers]
            if max(places) < len(candidates):
                candidates = [candidates[place] for place in places]
            elif len(candidates) > len(findings):
                fitting = list(_fitting(findings, candidates, changed))
                is_guessed = len(fitting) < len(findings)
                candidates = candidates if is_guessed else fitting
            for row, one, number in zip(candidates, findings, numbers, strict=False):
                self._placed[row] = Ruling(one["state"], one["reason"], one, is_guessed, number)
            if rest := numbers[len(candidates) :]:
                self._findings[key] = rest

    def of(self, row: int, route: str, changed: Sequence[str]) -> Ruling:
        if ruling := self._placed.get(row):
            return ruling
        if not changed:
            return Ruling(SAME)
        if not self._exchanges:
            return Ruling(State.UNDECIDED, self._doubt) if self._doubt else Ruling(State.DIFFERENT)
        group = route, starred_fields(changed)
        if self._left[State.DIFFERENT] and (self._unlisted[group] > 0 or not self.is_steady):
            self._unlisted[group] -= 1
            self._left[State.DIFFERENT] -= 1
            return Ruling(State.DIFFERENT)
        if self._left[State.UNDECIDED] and not self.is_steady:
            self._left[State.UNDECIDED] -= 1
            return Ruling(State.UNDECIDED, _UNLISTED)
        return Ruling(SAME)

    def confirms(self, edit: str, title: str) -> bool:
        """Whether a request to an upstream that looks "added" or "dropped" is that."""
        if self._requests[edit, title] > 0:
            self._requests[edit, title] -= 1
            return True
        return not self._doubt if not self._upstream else self._upstream["unlisted"] > 0

    def other_findings(self) -> Iterator[tuple[int, Finding]]:
        """Those that fit no recorded exchange, with their numbers."""
        for numbers in self._findings.values():
            yield from ((number, self._listed[number]) for number in numbers)

    def other_requests(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """The added and dropped requests that `confirms` was not asked about."""
        for edit in ("added", "dropped"):
            for one in self._upstream[edit] if self._upstream else ():
                if self._requests[edit, one["request"]] > 0:
                    self._requests[edit, one["request"]] -= 1
                    yield edit, one

    def _learn(self, exchanges: dict[str, Any]) -> None:
        self._left.update({state.value: exchanges[state] for state in State})
        for group in exchanges["groups"]:
            self._unlisted[group["route"], tuple(group["fields"])] += group["count"]
        for number, one in enumerate(self._listed):
            key = hash(one["connection"]), hash(one["request"])
            self._findings.setdefault(key, []).append(number)
            self._left[one["state"]] -= 1
            self._unlisted[one["route"], starred_fields(one["fields"])] -= 1


def _fitting(
    findings: list[Finding], rows: list[int], changed: Callable[[int], Collection[str]]
) -> Iterator[int]:
    """For each finding in turn, the next row whose two answers differ as it says."""
    rest = iter(rows)
    for finding in findings:
        for row in rest:
            if (paths := changed(row)) and all(path in paths for path in finding["fields"]):
                yield row
                break

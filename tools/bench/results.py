"""What a benchmark found, as plain data."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import median
from typing import Literal

_RELATIONS = {"<": operator.lt, "<=": operator.le, ">=": operator.ge}


class Unit(StrEnum):
    RATIO = "ratio"
    PERCENT = "%"
    NANOSECONDS = "ns"
    MICROSECONDS = "us"
    MILLISECONDS = "ms"
    SECONDS = "s"
    RATE = "requests/s"
    MILLION_EVENTS = "million events/s"
    BYTES = "B"
    MEGABYTES = "MB"


@dataclass(frozen=True)
class Series:
    """One value for each round."""

    values: Sequence[float]
    unit: Unit

    @property
    def median(self) -> float:
        return median(self.values)


@dataclass(frozen=True)
class Target:
    relation: Literal["<", "<=", ">="]
    limit: float


@dataclass(frozen=True)
class Row:
    title: str
    figure: Series
    target: Target | None = None
    baseline: Series | None = None
    measured: Series | None = None
    """With `baseline`, what the figure was computed from."""

    @property
    def met(self) -> bool | None:
        if self.target is None:
            return None
        return bool(_RELATIONS[self.target.relation](self.figure.median, self.target.limit))


@dataclass(frozen=True)
class Result:
    """A benchmark has rows or a failure, never both."""

    name: str
    rows: Sequence[Row] = ()
    failure: str | None = None

    @property
    def passed(self) -> bool:
        return self.failure is None and all(row.met is not False for row in self.rows)


def ratio(
    title: str,
    baseline: Sequence[float],
    measured: Sequence[float],
    unit: Unit,
    target: Target | None = None,
) -> Row:
    """Divide within each round, so that a slow spell of the machine cancels out."""
    figure = Series([b / a for a, b in zip(baseline, measured, strict=True)], Unit.RATIO)
    return Row(title, figure, target, Series(baseline, unit), Series(measured, unit))


def difference(
    title: str, baseline: Sequence[float], measured: Sequence[float], unit: Unit, target: Target
) -> Row:
    figure = Series([b - a for a, b in zip(baseline, measured, strict=True)], unit)
    return Row(title, figure, target, Series(baseline, unit), Series(measured, unit))

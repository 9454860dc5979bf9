"""Repeats measurements so that drift in the machine's speed favours neither side."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import Generic, TypeVar

from overdub.tools.bench.results import Row, Series, Target, Unit

_A = TypeVar("_A")
_B = TypeVar("_B")

_STEADY = Target("<=", 2)
"""How far apart, in percent, two series of the baseline may be."""
_PATIENCE = 4
"""How many times the rounds that were asked for may be spent on reaching that."""


@dataclass(frozen=True)
class Settings:
    rounds: int = 5
    seconds: int = 2
    """How long each load lasts. Work that is counted and not timed grows in proportion."""


def interleave(
    rounds: int, baseline: Callable[[], _A], measured: Callable[[], _B]
) -> tuple[list[_A], list[_B]]:
    """Run both once in each round. They take turns to go first."""
    baselines, measurements = [], []
    for number in range(rounds):
        if number % 2 == 0:
            baselines.append(baseline())
        measurements.append(measured())
        if number % 2 == 1:
            baselines.append(baseline())
    return baselines, measurements


@dataclass(frozen=True)
class Controlled(Generic[_A, _B]):
    baselines: list[_A]
    measurements: list[_B]
    control: Row
    """How far the baseline is from a second run of itself: the machine's noise."""


def with_control(
    rounds: int, baseline: Callable[[], _A], measured: Callable[[], _B], key: Callable[[_A], float]
) -> Controlled[_A, _B]:
    """Run the baseline twice in each round, and go on until the two agree.

    The baseline proper runs in the middle, and the others take turns to go first. So drift
    affects the control as it does the measurement.
    """
    baselines: list[_A] = []
    measurements: list[_B] = []
    ratios: list[float] = []
    while True:
        if len(ratios) % 2 == 0:
            again, middle, measurement = baseline(), baseline(), measured()
        else:
            measurement, middle, again = measured(), baseline(), baseline()
        baselines.append(middle)
        measurements.append(measurement)
        ratios.append(key(again) / key(middle))
        gap = Series([abs(median(ratios) - 1) * 100], Unit.PERCENT)
        control = Row(f"control: the baseline against itself, {len(ratios)} rounds", gap, _STEADY)
        if len(ratios) >= (rounds if control.met else _PATIENCE * rounds):
            return Controlled(baselines, measurements, control)

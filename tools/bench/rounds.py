"""Repeats measurements so that drift in the machine's speed favours neither side."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import TypeVar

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


def together(
    rounds: int,
    sides: Sequence[_A],
    measure: Callable[[Sequence[_A]], Sequence[_B]],
    key: Callable[[_B], float],
) -> tuple[list[list[_B]], Row]:
    """Return each side's result in each round, and the control, which shows the machine's noise.

    The first side is the baseline. Each round has it twice, and rounds go on until the two agree.
    The sides take turns to go first.
    """
    sides = [*sides, sides[0]]
    results: list[list[_B]] = [[] for _ in sides]
    order = deque(range(len(sides)))
    while True:
        for index, result in zip(order, measure([sides[index] for index in order]), strict=True):
            results[index].append(result)
        order.rotate()
        ratios = [key(b) / key(a) for a, b in zip(results[0], results[-1], strict=True)]
        gap = Series([abs(median(ratios) - 1) * 100], Unit.PERCENT)
        control = Row(f"control: the baseline against itself, {len(ratios)} rounds", gap, _STEADY)
        if len(ratios) >= (rounds if control.met else _PATIENCE * rounds):
            return results[:-1], control

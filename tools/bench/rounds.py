"""Repeats measurements so that drift in the machine's speed favours neither side."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

_A = TypeVar("_A")
_B = TypeVar("_B")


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

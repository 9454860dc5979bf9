"""What lies behind a report's finding on an exchange, where no recording holds it."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from overdub.explorer.protocols.fields import Fields


class Source(StrEnum):
    STEADY = "steady"
    """The answers are those of the control and of the candidate."""
    RECORDED_ORDER = "recorded-order"
    """The first is the recorded one, and the second that of the replay in the recorded order."""
    OTHER = "other"
    """The first is the recorded one. Of the second, only the fields that count are known."""


class Answers(NamedTuple):
    """Whole, and with their credentials."""

    source: Source
    old: Fields
    new: Fields
    counted: frozenset[str]
    """The paths whose differences count."""


class Evidence(NamedTuple):
    finding: int
    """Its place in the report's `exchanges.changed`."""
    occurrence: int
    """How many requests with its title came before it on its connection."""
    answers: Answers | None
    """None if it is undecided."""


Witness = Callable[[Evidence], None]

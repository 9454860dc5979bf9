"""Compares the answers on one client's connection, in a replay that kept the recorded order."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

from overdub.explorer.compare.answers import Compared, compare_answers
from overdub.explorer.compare.connections import Placed
from overdub.explorer.compare.streams import compare
from overdub.explorer.compare.tally import Tally
from overdub.explorer.model.exchanges import State
from overdub.explorer.model.options import Comparison
from overdub.explorer.protocols.exchange import Exchange
from overdub.explorer.protocols.follower import Follower

GUESSED = "an answer was made up before it, and may have steered the program"


@dataclass(frozen=True)
class Doubts:
    """From where on the replay itself may have caused a difference."""

    guess_offset: int | None = None
    """In this connection's output."""
    crossing: tuple[int, str] | None = None
    """A position in the plan, and the reason."""


def compare_client(
    name: str,
    recorded: Iterator[Placed],
    output: Iterator[tuple[int, bytes]],
    doubts: Doubts,
    comparison: Comparison,
    tally: Tally,
) -> set[State]:
    """Add every exchange to the tally, and return the states of those that are not the same."""
    states = set()
    for placed, replayed in paired_answers(recorded, output):
        old = placed.exchange
        found = Compared() if replayed is old else compare_answers(old, replayed, comparison)
        if not found.changes:
            tally.same(bool(old.request), found.ignored)
        elif reason := _doubt(placed, replayed, doubts, comparison):
            tally.undecided(old.title, old.route, reason, name)
            states.add(State.UNDECIDED)
        else:
            tally.different(old.title, old.route, found.changes, name)
            states.add(State.DIFFERENT)
    return states


def paired_answers(
    recorded: Iterator[Placed], output: Iterator[tuple[int, bytes]]
) -> Iterator[tuple[Placed, Exchange]]:
    """Each recorded exchange with the changed program's. What is left over comes last."""
    follower, end = Follower(output), 0
    for placed, following in pairwise(chain(recorded, [None])):
        assert placed
        upcoming = (following.exchange, following.start) if following else (None, 0)
        yield placed, follower.answer(placed.exchange, *upcoming)
        end = placed.end
    if (rest := follower.rest()).answer:
        yield Placed(Exchange(b"", b"", answer_at=rest.answer_at), end, end, 0), rest


def _doubt(placed: Placed, new: Exchange, doubts: Doubts, comparison: Comparison) -> str | None:
    if doubts.guess_offset is not None:
        parting = compare(placed.exchange.answer, new.answer, comparison.ignore)[0]
        # The first byte that differs may be in a field that does not count.
        at = parting.replayed if parting and not comparison.ignore_fields else len(new.answer) - 1
        if new.answer_at + max(0, at) >= doubts.guess_offset:
            return GUESSED
    return doubts.crossing[1] if doubts.crossing and placed.end >= doubts.crossing[0] else None

"""Compares the answers on one client's connection, in a replay that kept the recorded order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise

from overdub.explorer.compare.answers import UNKNOWN_ORDER, Compared, compare_answers, is_only_order
from overdub.explorer.compare.connections import Piece, Placed, placed
from overdub.explorer.compare.streams import compare
from overdub.explorer.compare.switched import SwitchedOutput
from overdub.explorer.compare.tally import Tally
from overdub.explorer.model.exchanges import State
from overdub.explorer.model.options import Comparison
from overdub.explorer.protocols.exchange import Exchange
from overdub.explorer.protocols.follower import Follower, Output
from overdub.explorer.protocols.http2 import Http2Exchange
from overdub.explorer.protocols.multiplex import Demultiplexer
from overdub.explorer.protocols.websocket import WebSocketExchange

GUESSED = "an answer was made up before it, and may have steered the program"
LOST_PLACE = "its connection is upgraded after bytes that do not parse, so answers cannot be paired"


@dataclass(frozen=True)
class Doubts:
    """From where on the replay itself may have caused a difference."""

    guess_offset: int | None = None
    """In this connection's output."""
    crossing: tuple[int, str] | None = None
    """A position in the plan, and the reason."""


def compare_client(
    name: str,
    recorded: Callable[[], Iterator[Piece]],
    output: Output,
    doubts: Doubts,
    comparison: Comparison,
    tally: Tally,
) -> set[State]:
    """Add every exchange to the tally, and return the states of those that are not the same."""
    states, pairing = set(), Pairing(recorded, output)
    for one, replayed in pairing:
        old = one.exchange
        found = Compared() if replayed is old else compare_answers(old, replayed, comparison)
        if not found.changes:
            tally.same(bool(old.request), found.ignored)
        elif reason := (
            _doubt(one, replayed, doubts, comparison, pairing.switched)
            or (is_only_order(found.changes) and UNKNOWN_ORDER)
        ):
            tally.undecided(old.title, old.route, reason, name)
            states.add(State.UNDECIDED)
        else:
            tally.different(old.title, old.route, found.changes, name)
            states.add(State.DIFFERENT)
    return states


class Pairing:
    """Each recorded exchange with the changed program's. What is left over comes last."""

    def __init__(self, recorded: Callable[[], Iterator[Piece]], output: Output) -> None:
        self.switched = SwitchedOutput(recorded)
        self._recorded, self._follower = recorded, Follower(output)

    def __iter__(self) -> Iterator[tuple[Placed, Exchange]]:
        follower, switched, switch = self._follower, self.switched, Demultiplexer()
        end = sent = 0
        for one, following in pairwise(
            chain([None], placed(self._recorded(), switch=switch), [None])
        ):
            if switch.has_switched and not switched.has_begun:
                follower.filter(partial(switched.begin, sent))
                if one and one.exchange.by_turns:
                    switched.misfit = LOST_PLACE
            if not one:
                continue
            old, end = one.exchange, max(end, one.end)
            if isinstance(old, Http2Exchange):
                yield one, switched.answer(old)
                continue
            if (
                isinstance(old, WebSocketExchange)
                and switch.websocket
                and not switched.added_messages
            ):
                yield one, follower.messages(old)
            elif following and not isinstance(following.exchange, Http2Exchange):
                yield one, follower.answer(old, following.exchange, following.start)
            else:
                yield one, follower.answer(old, None, 0)
            sent = old.request_at + len(old.request)
        for rest in (follower.rest(), *switched.rest()):
            if rest.answer:
                yield Placed(Exchange(b"", b"", answer_at=rest.answer_at), end, end, 0), rest


def _doubt(
    old: Placed, new: Exchange, doubts: Doubts, comparison: Comparison, switched: SwitchedOutput
) -> str | None:
    if doubt := switched.doubt(old.exchange, new):
        return doubt
    if doubts.guess_offset is not None:
        if switched.has_begun:  # Parts have other offsets than the output.
            return GUESSED
        parting = compare(old.exchange.answer, new.answer, comparison.ignore)[0]
        # The first byte that differs may be in a field that does not count.
        at = parting.replayed if parting and not comparison.ignore_fields else len(new.answer) - 1
        if new.answer_at + max(0, at) >= doubts.guess_offset:
            return GUESSED
    if not doubts.crossing:
        return None
    position, reason = doubts.crossing
    # What is missing might still have come after that.
    is_missing = not new.whole or old.exchange.answer.startswith(new.answer)
    return reason if is_missing or old.end >= position else None

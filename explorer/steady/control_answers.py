"""Answers the candidate's questions as the original's were, in its steady replay.

Times and random values are the same in both runs, so a question must be the very same. It may
pass the other reads of its exchange, but nothing passes a write.
"""

from array import array
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import count
from typing import NamedTuple

from overdub.explorer.protocols.question import Question
from overdub.explorer.steady.chance import Renaming
from overdub.explorer.steady.store import Index, Store, Stored, zeros

BACKGROUND = -1
"""Stands for an exchange where no client's request is open."""


class Asking(NamedTuple):
    """A question that a run put to an upstream."""

    address: str
    question: Question
    answer: bytes | None
    exchange: int
    turn: int
    """Questions of one turn, on different connections, were open at the same time."""
    connection: int

    def precedes(self, later: "Asking") -> bool:
        return self.turn < later.turn or self.connection == later.connection


def askings(store: Store) -> Stored[Asking]:
    return Stored(store, lambda one: one.question.size + len(one.answer or b""))


class _Sequence:
    """What the original asked of one upstream for one exchange."""

    def __init__(self, asked: Sequence[Asking]) -> None:
        self.asked = asked
        self.taken: dict[int, None] = {}
        """In that order."""
        self._places: defaultdict[Question, deque[int]] = defaultdict(deque)
        self._writes: deque[int] = deque()
        self._written = -1
        self._since_write: dict[Question, Asking] = {}
        for place, asking in enumerate(asked):
            self._places[asking.question].append(place)
            if asking.question.writes:
                self._writes.append(place)

    @property
    def only_reads(self) -> bool:
        return not self._writes and self._written < 0

    def take(self, question: Question) -> Asking | None:
        places = self._places.get(question)
        while places and (places[0] in self.taken or self._is_overtaken(places[0])):
            places.popleft()
        if not places or self._follows_open_write(places[0]):
            return None
        return self.mark_taken(places.popleft())

    def mark_taken(self, place: int) -> Asking:
        self.taken[place] = None
        if (question := self.asked[place].question).writes:
            self._writes.remove(place)
            self._written = max(self._written, place)
            self._since_write.clear()
        else:
            self._since_write[question] = self.asked[place]
        return self.asked[place]

    def repeat(self, question: Question) -> Asking | None:
        return self._since_write.get(question)

    def _is_overtaken(self, place: int) -> bool:
        return place < self._written and self.asked[place].precedes(self.asked[self._written])

    def _follows_open_write(self, place: int) -> bool:
        for write in self._writes:
            if write >= place:
                break
            if self.asked[write].precedes(self.asked[place]):
                return True
        return False


class ControlAnswers:
    """Of the upstream at `address`, for one run. `asked` is in the original's order.

    Only the exchanges that are open have their sequences in memory.
    """

    def __init__(self, asked: Stored[Asking], address: str) -> None:
        self._by_exchange, self._open = Index(), dict[int, _Sequence]()
        self._latest, self._writes, kept = array("i"), array("i"), array("I")
        """The latest exchange at each question, and at each write."""
        latest = BACKGROUND
        for at, asking in enumerate(asked):
            if asking.address != address:
                continue
            latest = max(latest, asking.exchange)
            if asking.answer is None or asking.question.session:
                continue
            self._by_exchange.add(asking.exchange, len(kept))
            self._latest.append(latest)
            kept.append(at)
            if asking.question.writes:
                self._writes.append(latest)
        self._asked = asked.picked(kept)
        self._taken, self._serials = zeros("I", len(kept)), count(1)
        """When each was, once its sequence has been put away."""

    def take(self, question: Question, exchanges: Sequence[int]) -> Asking | None:
        """The original's asking of it, for the first of `exchanges` that has one left."""
        if len(self._open) > 2 * len(exchanges):
            self._put_away(self._open.keys() - exchanges)
        sequences = map(self._sequence, exchanges)
        return next(filter(None, (sequence.take(question) for sequence in sequences)), None)

    def take_renamed(
        self, question: Question, exchanges: Iterable[int], renaming: Renaming
    ) -> Asking | None:
        """Likewise, for one that holds other random ids."""
        for sequence in map(self._sequence, exchanges):
            for at, one in enumerate(sequence.asked):
                fits = at not in sequence.taken and one.question.shape == question.shape
                if fits and renaming.accept(one.question.values, question.values):
                    renaming.questions[one.question.values] += 1
                    return sequence.take(one.question)
        return None

    def infer(self, question: Question, exchange: int, latest: int) -> bytes | None:
        """The answer to an added read, if no write can have changed it since it was given."""
        own = self._sequence(exchange)
        if repeated := own.repeat(question):
            return repeated.answer
        if not own.only_reads and exchange != BACKGROUND:
            return None
        reads = self._reads.find(question)
        at = bisect_left(reads, latest, key=self._latest.__getitem__)
        for read in reads[max(at - 1, 0) : at + 1]:
            first, last = sorted((self._latest[read], latest))
            is_unchanged = bisect_left(self._writes, first) == bisect_left(self._writes, last + 1)
            if is_unchanged and self._asked[read].question == question:
                return self._asked[read].answer
        return None

    def dropped(self) -> Iterator[Asking]:
        self._put_away(list(self._open))
        return (self._asked[at] for at, serial in enumerate(self._taken) if not serial)

    @cached_property
    def _reads(self) -> Index:
        reads = Index()
        for at, asking in enumerate(self._asked):
            if not asking.question.writes:
                reads.add(asking.question, at)
        return reads

    def _sequence(self, exchange: int) -> _Sequence:
        if not (sequence := self._open.get(exchange)):
            found = self._by_exchange.find(exchange)
            sequence = self._open[exchange] = _Sequence([self._asked[at] for at in found])
            for serial, place in sorted((self._taken[at], n) for n, at in enumerate(found)):
                if serial:
                    sequence.mark_taken(place)
        return sequence

    def _put_away(self, exchanges: Iterable[int]) -> None:
        for exchange in exchanges:
            found = self._by_exchange.find(exchange)
            for place in self._open.pop(exchange).taken:
                self._taken[found[place]] = next(self._serials)

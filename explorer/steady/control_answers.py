"""Answers the candidate's questions as the original's were, in its steady replay.

Times and random values are the same in both runs, so a question must be the very same. It may
pass the other reads of its exchange, but nothing passes a write.
"""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from overdub.explorer.protocols.question import Question
from overdub.explorer.steady.chance import Renaming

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


class _Sequence:
    """What the original asked of one upstream for one exchange."""

    def __init__(self) -> None:
        self.asked: list[Asking] = []
        self.taken: set[int] = set()
        self._places: defaultdict[Question, deque[int]] = defaultdict(deque)
        self._writes: deque[int] = deque()
        self._written = -1
        self._since_write: dict[Question, Asking] = {}

    def add(self, asking: Asking) -> None:
        self._places[asking.question].append(len(self.asked))
        if asking.question.writes:
            self._writes.append(len(self.asked))
        self.asked.append(asking)

    @property
    def only_reads(self) -> bool:
        return not self._writes and self._written < 0

    def take(self, question: Question) -> Asking | None:
        places = self._places.get(question)
        while places and self._is_overtaken(places[0]):
            places.popleft()
        if not places or self._follows_open_write(places[0]):
            return None
        self.taken.add(place := places.popleft())
        if question.writes:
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
    """Of one upstream, for one run. `asked` is in the original's order."""

    def __init__(self, asked: Iterable[Asking]) -> None:
        self._sequences: defaultdict[int, _Sequence] = defaultdict(_Sequence)
        self._reads: defaultdict[Question, list[tuple[int, bytes]]] = defaultdict(list)
        self._writes: list[int] = []
        latest = BACKGROUND
        for asking in asked:
            latest = max(latest, asking.exchange)
            if asking.answer is None or asking.question.session:
                continue
            self._sequences[asking.exchange].add(asking)
            if asking.question.writes:
                self._writes.append(latest)
            else:
                self._reads[asking.question].append((latest, asking.answer))

    def take(self, question: Question, exchanges: Iterable[int]) -> Asking | None:
        """The original's asking of it, for the first of `exchanges` that has one left."""
        sequences = filter(None, map(self._sequences.get, exchanges))
        return next(filter(None, (sequence.take(question) for sequence in sequences)), None)

    def take_renamed(
        self, question: Question, exchanges: Iterable[int], renaming: Renaming
    ) -> Asking | None:
        """Likewise, for one that holds other random ids."""
        for sequence in filter(None, map(self._sequences.get, exchanges)):
            for at, one in enumerate(sequence.asked):
                fits = at not in sequence.taken and one.question.shape == question.shape
                if fits and renaming.accept(one.question.values, question.values):
                    return sequence.take(one.question)
        return None

    def infer(self, question: Question, exchange: int, latest: int) -> bytes | None:
        """The answer to an added read, if no write can have changed it since it was given."""
        own = self._sequences.get(exchange)
        if own and (repeated := own.repeat(question)):
            return repeated.answer
        if own and not own.only_reads and exchange != BACKGROUND:
            return None
        reads = self._reads.get(question, [])
        at = bisect_left(reads, latest, key=lambda read: read[0])
        for asked_at, answer in reads[max(at - 1, 0) : at + 1]:
            first, last = sorted((asked_at, latest))
            if bisect_left(self._writes, first) == bisect_left(self._writes, last + 1):
                return answer
        return None

    def dropped(self) -> Iterator[Asking]:
        for sequence in self._sequences.values():
            yield from (one for at, one in enumerate(sequence.asked) if at not in sequence.taken)

"""What one upstream was asked in the recording, and what it answered."""

from array import array
from functools import cached_property
from typing import NamedTuple

from overdub.explorer.protocols.question import Question
from overdub.explorer.steady.store import Index, Listed, Store, Stored, order_of, permuted, zeros


class Answer(NamedTuple):
    """With the positions of the question and of itself, and its time."""

    question: Question
    data: bytes
    asked: int
    answered: int
    time: int
    connection: int


class Transcript(Listed[Answer]):
    """Once it is sorted, it is in the order of the questions, and an answer's place names it."""

    def __init__(self, store: Store) -> None:
        self._answers = Stored[Answer](store, lambda one: one.question.size + len(one.data))
        self.asked = array("I")
        """The position of each question."""

    def __len__(self) -> int:
        return len(self.asked)

    def __getitem__(self, at: int) -> Answer:
        return self._answers[at]

    def append(self, answer: Answer) -> None:
        self._answers.append(answer)
        self.asked.append(answer.asked)

    def sort(self) -> None:
        order = order_of(self.asked)
        self._answers, self.asked = self._answers.picked(order), permuted(self.asked, order)

    @cached_property
    def by_question(self) -> Index:
        return Index(answer.question for answer in self)

    @cached_property
    def by_shape(self) -> Index:
        return Index(answer.question.shape for answer in self)

    @cached_property
    def following(self) -> "array[int]":
        """The place of the next on each one's connection, or 0. Those of a session are left out."""
        following, latest = zeros("I", len(self)), dict[int, int]()
        for at, answer in enumerate(self):
            if not answer.question.session:
                if answer.connection in latest:
                    following[latest[answer.connection]] = at
                latest[answer.connection] = at
        return following

"""Answers a program's questions from the recording, on whichever connection they come."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import chain

from overdub.explorer.protocols.question import Question
from overdub.explorer.steady.aliases import SHORTEST, Aliases
from overdub.explorer.steady.likeness import alike, is_binary
from overdub.explorer.steady.script import Span
from overdub.explorer.steady.transcript import Answer, Transcript

_REACH = 256
"""How many recorded questions of its kind a question is held against, on each side."""


class RecordedAnswers:
    """Of one upstream, for one run. It names each answer by its place in `recorded`."""

    def __init__(self, recorded: Transcript, aliases: Aliases) -> None:
        self._recorded, self._aliases = recorded, aliases
        self._asked = recorded.asked.__getitem__
        self.used = bytearray(len(recorded))
        """Whether it has given each."""
        self.inexact_reads = 0
        """How many reads it has answered whose fresh values were others."""
        self._expected: dict[int, int] = {}
        """By the run's connection, the one that follows its latest."""
        self._inherited: set[Span] = set()

    def take(self, question: Question, connection: int, span: Span, wide: Span) -> Answer | None:
        """The recorded program would have asked it in `span` of the log, or else in `wide`."""
        at = expected = self._in_sequence(connection, wide)
        if at is None or self._recorded[at].question != question:
            at = self._equal(question, span)
        if at is None and (at := self._but_for_fresh_values(question, wide, expected)) is None:
            return None
        found = self._recorded[at]
        self.inexact_reads += not question.writes and found.question != question
        self.used[at] = True
        if not question.session:
            self._expected[connection] = self._recorded.following[at]
        data = self._aliases.apply(found.data)
        return found if data is found.data else found._replace(data=data)

    def inherit(self, question: Question, span: Span) -> Answer | None:
        """The answer to an equal question in `span`, which this run has left out.

        A read inherits only after a write of some value has: like reads, such as fetches, may well
        be about other things.
        """
        at = self._equal(question, span) if question.writes or span in self._inherited else None
        if at is None or self.used[at] or not span.first <= self._asked(at) <= span.last:
            return None
        self.used[at] = True
        if question.values:
            self._inherited.add(span)
        return self._recorded[at]._replace(data=self._aliases.apply(self._recorded[at].data))

    def _in_sequence(self, connection: int, span: Span) -> int | None:
        """What came next there. It tells apart like questions that overlapped, such as fetches."""
        if not (expected := self._expected.get(connection)) or self.used[expected]:
            return None
        return expected if span.first <= self._asked(expected) <= span.last else None

    def _equal(self, question: Question, span: Span) -> int | None:
        equal = self._recorded.by_question.find(question)
        at = next(self._unused(equal, span), None)
        if at is None and equal and (question.session or not question.writes):
            at = equal[max(bisect_left(equal, span.last, key=self._asked) - 1, 0)]
        return at if at is not None and self._recorded[at].question == question else None

    def _unused(self, places: Sequence[int], span: Span) -> Iterator[int]:
        """Those from the start of the span on, then the earlier ones."""
        at = bisect_left(places, span.first, key=self._asked)
        near = chain(places[at : at + _REACH], reversed(places[max(at - _REACH, 0) : at]))
        return (place for place in near if not self.used[place])

    def _but_for_fresh_values(
        self, question: Question, span: Span, expected: int | None
    ) -> int | None:
        best, least = None, (0, 0.0)
        for at in self._unused(self._recorded.by_shape.find(question.shape), span):
            if best is not None and not span.first <= self._asked(at) <= span.last:
                break
            distance = self._distance(self._recorded[at].question, question)
            if distance and at == expected:
                distance = distance[0], 0.0
            if distance is not None and (best is None or distance < least):
                best, least = at, distance
        if best is not None:
            for old, new in zip(self._recorded[best].question.values, question.values, strict=True):
                self._aliases.learn(old, new)
        return best

    def _distance(self, recorded: Question, question: Question) -> tuple[int, float] | None:
        """How many values differ, and by how much: two fresh ids may well look alike by chance.

        None if they differ in more than times and ids. A write may also hold another count.
        """
        if recorded.shape != question.shape or len(recorded.values) != len(question.values):
            return None
        count, distance = 0, 0.0
        for old, new in zip(recorded.values, question.values, strict=True):
            if self._aliases.apply(old) == new:
                continue
            short = min(len(old), len(new)) < SHORTEST
            opaque = len(old) == len(new) and (question.writes or is_binary(old + new))
            if (short and not question.writes) or not (opaque or alike(old, new)):
                return None
            count += 1
            distance += 1 + short - sum(map(int.__eq__, old, new)) / max(len(old), len(new))
        return count, distance

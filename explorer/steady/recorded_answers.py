"""Answers a program's questions from the recording, on whichever connection they come."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain
from operator import attrgetter

from overdub.explorer.protocols.question import Question
from overdub.explorer.steady.aliases import SHORTEST, Aliases
from overdub.explorer.steady.likeness import alike, is_binary
from overdub.explorer.steady.script import Answer, Span

_REACH = 256
"""How many recorded questions of its kind a question is held against, on each side."""
_ASKED = attrgetter("asked")


class RecordedAnswers:
    """Of one upstream, for one run. `recorded` is in the order of the questions."""

    def __init__(self, recorded: Iterable[Answer], aliases: Aliases) -> None:
        self._aliases = aliases
        self._equal: defaultdict[Question, list[Answer]] = defaultdict(list)
        self._similar: defaultdict[Hashable, list[Answer]] = defaultdict(list)
        self.used: set[int] = set()
        """The identities of the answers that it has given."""
        self.inexact_reads = 0
        """How many reads it has answered whose fresh values were others."""
        self._following: dict[int, Answer] = {}
        """By an answer's identity, the next on its recorded connection."""
        self._expected: dict[int, Answer | None] = {}
        """By the run's connection, the one that follows its latest."""
        latest: dict[int, Answer] = {}
        for answer in recorded:
            self._equal[answer.question].append(answer)
            self._similar[answer.question.shape].append(answer)
            if not answer.question.session:
                self._following[id(latest.get(answer.connection))] = answer
                latest[answer.connection] = answer

    def take(self, question: Question, connection: int, span: Span, wide: Span) -> Answer | None:
        """The recorded program would have asked it in `span` of the log, or else in `wide`."""
        equal = self._equal.get(question, [])
        expected = self._in_sequence(connection, wide)
        found = expected if expected and expected.question == question else None
        found = found or next(self._unused(equal, span), None)
        if not found and equal and (question.session or not question.writes):
            found = equal[max(bisect_left(equal, span.last, key=_ASKED) - 1, 0)]
        if not (found := found or self._but_for_fresh_values(question, wide, expected)):
            return None
        self.inexact_reads += not question.writes and found.question != question
        self.used.add(id(found))
        if not question.session:
            self._expected[connection] = self._following.get(id(found))
        return found._replace(data=self._aliases.apply(found.data))

    def _in_sequence(self, connection: int, span: Span) -> Answer | None:
        """What came next there. It tells apart like questions that overlapped, such as fetches."""
        expected = self._expected.get(connection)
        if not expected or id(expected) in self.used:
            return None
        return expected if span.first <= expected.asked <= span.last else None

    def _unused(self, answers: Sequence[Answer], span: Span) -> Iterator[Answer]:
        """Those from the start of the span on, then the earlier ones."""
        at = bisect_left(answers, span.first, key=_ASKED)
        later = range(at, min(at + _REACH, len(answers)))
        earlier = range(at - 1, max(at - _REACH, 0) - 1, -1)
        return (answers[i] for i in chain(later, earlier) if id(answers[i]) not in self.used)

    def _but_for_fresh_values(
        self, question: Question, span: Span, expected: Answer | None
    ) -> Answer | None:
        best, least = None, (0, 0.0)
        for answer in self._unused(self._similar.get(question.shape, []), span):
            if best and not span.first <= answer.asked <= span.last:
                break
            distance = self._distance(answer.question, question)
            if distance and answer is expected:
                distance = distance[0], 0.0
            if distance is not None and (not best or distance < least):
                best, least = answer, distance
        if best:
            for old, new in zip(best.question.values, question.values, strict=True):
                self._aliases.learn(old, new)
        return best

    def _distance(self, recorded: Question, question: Question) -> tuple[int, float] | None:
        """How many values differ, and by how much: two fresh ids may well look alike by chance.

        None if they differ in more than times and ids. A write may also hold another count.
        """
        if len(recorded.values) != len(question.values):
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

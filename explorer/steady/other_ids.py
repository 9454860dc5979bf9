"""Measures which of the control's words are random, and whether the candidate's others are chance.

A log line with an id of its own takes the random bytes of the next one, so some of the candidate's
ids may be the control's while the rest are not. A wrong signature of the right id looks the same.
But there the two are made of the same random bytes, which runs of the original can show.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from overdub.explorer.engine.driver import Driver
from overdub.explorer.model.options import Comparison
from overdub.explorer.protocols.fields import bytes_of
from overdub.explorer.sandbox.mutation import Mutation
from overdub.explorer.steady.chance import Pair, Renaming, random_ids
from overdub.explorer.steady.control_answers import BACKGROUND, Asking
from overdub.explorer.steady.peers import Setting
from overdub.explorer.steady.performance import Performance, perform
from overdub.explorer.steady.replies import Reply, compare_replies
from overdub.explorer.steady.script import Script
from overdub.explorer.steady.side_outputs import decisive_texts
from overdub.explorer.steady.store import Index

_SPLIT = "it has the original's random value in one place, and another where that should recur"
_DERIVED = "some random values differ and others do not, so it may compute them otherwise"


@dataclass
class OtherIds:
    """Of one run of the original, `control`, which was made with `setting`."""

    driver: Driver
    script: Script
    original: Mutation
    comparison: Comparison
    control: Performance
    setting: Setting

    def are_in(self, candidate: Performance) -> bool:
        """Whether it differs in any word that may be one."""
        asked, missed = self.control.questions.asked, candidate.questions.missed
        kinds = Index((one.exchange, one.question.shape) for one in (asked if missed else ()))
        questions = (
            pair
            for _, new in missed
            for at in kinds.find((new.exchange, new.question.shape))
            for pair in zip(asked[at].question.values, new.question.values, strict=False)
        )
        return bool(random_ids(chain(questions, self._answers(candidate), self._lines(candidate))))

    @cached_property
    def random(self) -> dict[bytes, bytes]:
        """Each random id, with the one that other random bytes give."""
        return self._changed_by(set(self._everywhere))

    def doubt(self, candidate: Performance) -> str | None:
        """Why the other ids that it has been allowed may be no chance after all."""
        renaming = candidate.questions.renaming
        if complaint := renaming.complaint():
            return complaint
        kept = renaming.kept(self._unchanged(candidate))
        if kept & renaming.involved:
            return _SPLIT
        if not kept:
            return None
        sources = self._first_places(renaming), {BACKGROUND}
        return (
            None if any(self._parts(renaming.renamed, kept, one) for one in sources) else _DERIVED
        )

    @property
    def _everywhere(self) -> range:
        return range(BACKGROUND, len(self.script.requests))

    def _parts(self, renamed: Set[bytes], kept: Set[bytes], exchanges: Set[int]) -> bool:
        """Whether those exchanges' random bytes alone make the renamed ids, and no kept one."""
        changed = self._changed_by(exchanges).keys()
        if not (renamed <= changed and kept.isdisjoint(changed)):
            return False
        return renamed.isdisjoint(self._changed_by({*self._everywhere} - exchanges))

    def _changed_by(self, exchanges: Set[int]) -> dict[bytes, bytes]:
        setting = replace(self.setting, reseeded=exchanges)
        run = perform(self.driver, self.script, self.original, setting)
        return random_ids(chain(self._answers(run), self._questions(run), self._lines(run)))

    def _first_places(self, renaming: Renaming) -> set[int]:
        """The exchanges in which the control first has each of the renamed ids."""
        asked = ((one.exchange, one.question.values) for one in self.control.questions.asked)
        answered = enumerate(_fields(reply).values() for reply in self.control.replies)
        first: dict[bytes, int] = {}
        for exchange, values in chain(asked, answered):
            for one in renaming.ids_in(values) & renaming.renamed:
                first[one] = min(first.get(one, exchange), exchange)
        return set(first.values())

    def _unchanged(self, candidate: Performance) -> Iterator[bytes]:
        """The values that it has just as the control has."""
        renaming = candidate.questions.renaming

        def counted(questions: Iterable[Asking]) -> Counter[tuple[bytes, ...]]:
            return Counter(filter(renaming.ids_in, (one.question.values for one in questions)))

        asked = counted(self.control.questions.asked) - counted(candidate.questions.dropped)
        yield from chain.from_iterable(asked - renaming.questions)
        for ours, theirs in zip(self.control.replies, candidate.replies, strict=True):
            yield from (value for _, value in _fields(ours).items() & _fields(theirs).items())
        yield from (old for old, new in self._lines(candidate) if old == new)

    def _answers(self, run: Performance) -> Iterator[Pair]:
        """Of each field in which `run` differs from the control."""
        for ours, theirs in zip(self.control.replies, run.replies, strict=True):
            for _, old, new in compare_replies(ours, theirs, self.comparison).changes:
                if old and new:
                    yield bytes_of(old), bytes_of(new)

    def _questions(self, run: Performance) -> Iterator[Pair]:
        for old, new in zip(self.control.questions.asked, run.questions.asked, strict=False):
            if old.question.shape == new.question.shape:
                yield from zip(old.question.values, new.question.values, strict=False)

    def _lines(self, run: Performance) -> Iterator[Pair]:
        texts = decisive_texts(self.driver.plan, self.control.run, run.run, self.comparison)
        for _, old, new in texts:
            yield from zip(old.splitlines(), new.splitlines(), strict=False)


def _fields(reply: Reply) -> dict[tuple[int, str], bytes]:
    return {
        (at, path): bytes_of(value)
        for at, part in enumerate(reply.parts)
        for path, value in part.answer_fields().items()
    }

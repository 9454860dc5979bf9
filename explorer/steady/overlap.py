"""Finds races: what the candidate gets wrong only while requests overlap, as they did."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property

from overdub.explorer.protocols.fields import FieldChange
from overdub.explorer.protocols.question import Question
from overdub.explorer.steady.control_answers import Asking
from overdub.explorer.steady.likeness import is_binary, outline, words
from overdub.explorer.steady.noise import Noise, may_be_noise, place
from overdub.explorer.steady.peers import Setting
from overdub.explorer.steady.performance import Performance, perform
from overdub.explorer.steady.replies import against_recorded
from overdub.explorer.steady.script import Request
from overdub.explorer.steady.trial import Trial

_PREFIX = re.compile(rb"^[A-Za-z_]+:")

Columns = defaultdict[Hashable, Counter[bytes]]
"""For each word of each kind of write, the values that it has had."""


class Overlap:
    """Each of its runs is made only if it is needed."""

    def __init__(self, trial: Trial, noise: Noise) -> None:
        self._trial, self._noise = trial, noise
        self._by_route: defaultdict[str, list[Request]] = defaultdict(list)
        """The routes whose noise has not been looked for in the shaken run."""
        for request in trial.script.requests:
            self._by_route[request.first.route].append(request)

    @cached_property
    def _candidate(self) -> Performance:
        trial = self._trial
        return perform(trial.driver, trial.script, trial.mutation, Setting(overlapped=True))

    @cached_property
    def _shaken(self) -> Performance:
        """Shows the noise that the control hid, such as a time that fell in the same second."""
        trial, setting = self._trial, Setting(overlapped=True, shifted=True)
        return perform(trial.driver, trial.script, trial.original, setting)

    @property
    def may_mix_up(self) -> bool:
        """Whether a stand-in may have given one of the candidate's requests another's row."""
        return bool(self._candidate.questions.inexact_reads)

    def beyond_noise(
        self, found: Iterable[tuple[Request, Sequence[FieldChange]]]
    ) -> dict[int, list[FieldChange]]:
        """By exchange, those of its differences from the recording that are no noise."""
        firm = {}
        for request, changes in found:
            route = request.first.route
            if not all(self._noise.covers(route, one) for one in changes):
                for other in self._by_route.pop(route, ()):
                    self._noise.learn(route, self._changes(other, self._shaken))
                if kept := [one for one in changes if not self._noise.covers(route, one)]:
                    firm[request.number] = kept
        return firm

    def raced_answers(self, requests: Sequence[Request]) -> dict[int, list[FieldChange]]:
        """But for the fields that overlap changes in the original too, however much."""
        found = self.beyond_noise((one, self._changes(one, self._candidate)) for one in requests)
        all_requests = self._trial.script.requests
        routes = {all_requests[at].first.route for at in found}
        unstable = {
            (one.first.route, place(change.path))
            for one in all_requests
            if one.first.route in routes
            for change in self._changes(one, self._shaken)
            if not may_be_noise(change)
        }
        raced = {}
        for at, changes in found.items():
            route = all_requests[at].first.route
            if kept := [one for one in changes if (route, place(one.path)) not in unstable]:
                raced[at] = kept
        return raced

    def raced_writes(self) -> list[Asking]:
        """Those with a word that no run of the original writes as often.

        Writes hold fresh values and come in any order, so they are not paired. A word counts if
        the original gives it the recorded values in all its runs.
        """
        servers, asked = self._trial.script.servers.values(), self._candidate.questions.asked
        recorded = _columns((one.key, answer.question) for one in servers for answer in one.answers)
        control, candidate = map(_columns_of, (self._trial.first, self._candidate))
        surplus = {
            column: candidate[column] - values
            for column, values in recorded.items()
            if control[column] == values != candidate[column]
            and candidate[column].total() == values.total()
        }
        if not surplus:
            return []
        shaken, raced = _columns_of(self._shaken), []
        for asking in asked:
            for column, word in _cells(asking.address, asking.question):
                if surplus.get(column, Counter())[word] and shaken[column] == recorded[column]:
                    surplus[column][word] -= 1
                    raced.append(asking)
                    break
        return raced

    def _changes(self, request: Request, run: Performance) -> Sequence[FieldChange]:
        return against_recorded(request.reply, run.replies[request.number], self._trial.comparison)


def _columns_of(run: Performance) -> Columns:
    return _columns((one.address, one.question) for one in run.questions.asked)


def _columns(questions: Iterable[tuple[str, Question]]) -> Columns:
    columns: Columns = defaultdict(Counter)
    for address, question in questions:
        for column, word in _cells(address, question):
            columns[column][word] += 1
    return columns


def _cells(address: str, question: Question) -> Iterator[tuple[Hashable, bytes]]:
    """Writes are of one kind if they differ only in numbers and ids, such as after `order:`."""
    if question.writes and not question.session:
        values = question.values
        found = [word for one in values for word in ([one] if is_binary(one) else words(one))]
        marks = map(bytes.isdigit, found)
        names = (name for word in found for name in _PREFIX.findall(word))
        kind = hash((address, question.shape, *map(outline, values), *marks, *names))
        yield from (((kind, at), word) for at, word in enumerate(found))

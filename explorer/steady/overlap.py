"""Finds races: what the candidate gets wrong only while requests overlap, as they did."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Set
from functools import cached_property
from itertools import chain, starmap

from overdub.explorer.protocols.fields import FieldChange
from overdub.explorer.protocols.question import Question
from overdub.explorer.steady.control_answers import Asking
from overdub.explorer.steady.likeness import is_binary, outline, words
from overdub.explorer.steady.noise import Noise, may_be_noise, place
from overdub.explorer.steady.peers import Setting
from overdub.explorer.steady.performance import Performance, perform
from overdub.explorer.steady.replies import against_recorded
from overdub.explorer.steady.script import Request
from overdub.explorer.steady.store import Index
from overdub.explorer.steady.trial import Trial

_PREFIX = re.compile(rb"^[A-Za-z_]+:")
_MOST_TRADED = 4
"""Each field costs a run."""

Questions = Iterable[tuple[str, Question]]
"""Each with its upstream."""


def traded(found: Mapping[int, Sequence[FieldChange]]) -> dict[str, list[int]]:
    """The exchanges that differ in each field whose values are the recorded ones in another order.

    There are none if anything else differs: that is a race in any case.
    """
    fields: defaultdict[str, list[tuple[int, FieldChange]]] = defaultdict(list)
    for at in sorted(found):
        for change in found[at]:
            fields[place(change.path)].append((at, change))
    is_trade = len(fields) <= _MOST_TRADED and all(
        Counter(one.recorded for _, one in some) == Counter(one.replayed for _, one in some)
        for some in fields.values()
    )
    return {field: [at for at, _ in some] for field, some in fields.items() if is_trade}


class Overlap:
    """Each of its runs is made only if it is needed."""

    def __init__(self, trial: Trial, noise: Noise) -> None:
        self._trial, self._noise = trial, noise
        self._shaken_routes: set[str] = set()
        """Those whose noise has been looked for in the shaken run."""

    @cached_property
    def _by_route(self) -> Index:
        return Index(request.route for request in self._trial.script.requests)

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
            route = request.route
            if not all(self._noise.covers(route, one) for one in changes):
                self._learn_shaken(route)
                if kept := [one for one in changes if not self._noise.covers(route, one)]:
                    firm[request.number] = kept
        turns = self._turns(firm)
        left = {at: [one for one in firm[at] if place(one.path) not in turns] for at in firm}
        return {at: changes for at, changes in left.items() if changes}

    def _turns(self, found: Mapping[int, Sequence[FieldChange]]) -> set[str]:
        """The fields, such as a counter, whose values requests have traded by passing each other.

        The recorded ones may have kept their order by luck. So the original is run without the
        first of them, which shows whether the others' values depend on it, in memory or upstream.
        """
        trial, turns = self._trial, set()
        for field, (first, *others) in traded(found).items():
            setting = Setting(omitted={first}, heirs=dict.fromkeys(others, first))
            run = perform(trial.driver, trial.script, trial.original, setting)
            changes = (
                one for at in others for one in self._changes(trial.script.requests[at], run)
            )
            if any(place(one.path) == field and may_be_noise(one) for one in changes):
                turns.add(field)
        return turns

    def _learn_shaken(self, route: str) -> None:
        if route not in self._shaken_routes:
            self._shaken_routes.add(route)
            for request in map(self._trial.script.requests.__getitem__, self._by_route.find(route)):
                self._noise.learn(request.route, self._changes(request, self._shaken))

    def raced_answers(self, requests: Iterable[Request]) -> dict[int, list[FieldChange]]:
        """But for the fields that overlap changes in the original too, however much."""
        found = self.beyond_noise((one, self._changes(one, self._candidate)) for one in requests)
        all_requests = self._trial.script.requests
        routes = {all_requests[at].route for at in found}
        unstable = {
            (one.route, place(change.path))
            for one in all_requests
            if one.route in routes
            for change in self._changes(one, self._shaken)
            if not may_be_noise(change)
        }
        raced = {}
        for at, changes in found.items():
            route = all_requests[at].route
            if kept := [one for one in changes if (route, place(one.path)) not in unstable]:
                raced[at] = kept
        return raced

    def raced_writes(self) -> list[Asking]:
        """Those with a word that no run of the original writes as often.

        Writes hold fresh values and come in any order, so they are not paired. A word counts if
        the original gives it the recorded values in all its runs.
        """
        recorded = _digests(self._recorded())
        control, candidate = (_digests(_asked(run)) for run in (self._trial.first, self._candidate))
        columns = {
            column
            for column, digest in recorded.items()
            if control[column] == digest != candidate[column] and candidate[column][0] == digest[0]
        }
        if not columns:
            return []
        shaken, raced = _digests(_asked(self._shaken)), []
        columns = {column for column in columns if shaken[column] == recorded[column]}
        surplus = _counts(_asked(self._candidate), columns) - _counts(self._recorded(), columns)
        for asking in self._candidate.questions.asked:
            for cell in _cells(asking.address, asking.question):
                if surplus[cell]:
                    surplus[cell] -= 1
                    raced.append(asking)
                    break
        return raced

    def _recorded(self) -> Questions:
        servers = self._trial.script.servers.values()
        return ((one.key, answer.question) for one in servers for answer in one.answers)

    def _changes(self, request: Request, run: Performance) -> Sequence[FieldChange]:
        return against_recorded(request.reply, run.replies[request.number], self._trial.comparison)


def _asked(run: Performance) -> Questions:
    return ((one.address, one.question) for one in run.questions.asked)


def _digests(questions: Questions) -> defaultdict[Hashable, tuple[int, int]]:
    """For each word of each kind of write, how many values it has had, and their hashes' sum."""
    digests: defaultdict[Hashable, tuple[int, int]] = defaultdict(lambda: (0, 0))
    for column, word in chain.from_iterable(starmap(_cells, questions)):
        count, total = digests[column]
        digests[column] = count + 1, total + hash(word)
    return digests


def _counts(questions: Questions, columns: Set[Hashable]) -> Counter[tuple[Hashable, bytes]]:
    cells = chain.from_iterable(starmap(_cells, questions))
    return Counter(cell for cell in cells if cell[0] in columns)


def _cells(address: str, question: Question) -> Iterator[tuple[Hashable, bytes]]:
    """Writes are of one kind if they differ only in numbers and ids, such as after `order:`."""
    if question.writes and not question.session:
        values = question.values
        found = [word for one in values for word in ([one] if is_binary(one) else words(one))]
        marks = map(bytes.isdigit, found)
        names = (name for word in found for name in _PREFIX.findall(word))
        kind = hash((address, question.shape, *map(outline, values), *marks, *names))
        yield from (((kind, at), word) for at, word in enumerate(found))

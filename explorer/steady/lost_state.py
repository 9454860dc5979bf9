"""Tells noise from the state that a program had gathered before a window.

In a whole recording, a number that the control does not repeat is put down to time, chance or
order. In a window it may be a counter or a balance that began afresh, and the candidate was then
never tried on its real value. So here noise must show itself, in further runs of the original.
"""

from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cached_property

from overdub.explorer.model.report import Kind, Role
from overdub.explorer.protocols.fields import FieldChange
from overdub.explorer.protocols.question import Question
from overdub.explorer.steady.control_answers import BACKGROUND, Asking
from overdub.explorer.steady.likeness import first_other_number, is_binary, words
from overdub.explorer.steady.noise import Noise
from overdub.explorer.steady.peers import Setting
from overdub.explorer.steady.performance import Performance, perform
from overdub.explorer.steady.replies import compare_replies
from overdub.explorer.steady.script import Request
from overdub.explorer.steady.trial import Trial


class LostState:
    """Each of its runs is made only if it is needed."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial

    @cached_property
    def shaken(self) -> Performance:
        """With other times, durations and random bytes."""
        return self._run(Setting(shifted=True, ticking=True, reseeded={BACKGROUND}))

    @cached_property
    def idle(self) -> Performance:
        """With no requests. It has the words of the start-up, which was moved in time."""
        return self._run(Setting(omitted={*range(len(self._trial.script.requests))}))

    def fields(self, request: Request, changes: Sequence[FieldChange]) -> set[str]:
        """Those of the control's differences from the recording that are no noise."""
        return {one.path for one in changes if not self._is_noise(request, one)}

    @cached_property
    def questions(self) -> dict[int, Asking]:
        """By exchange, one with a value that the recorded program never sent."""
        trial = self._trial
        if not trial.comparison.decides(Kind.SOCKET, Role.UPSTREAM):
            return {}
        servers = trial.script.servers.values()
        answers = (one for server in servers for one in server.answers)
        # The writes of the first clients, which have no position, hold the values of a fresh start.
        recorded = _values(one.question for one in answers if one.asked or not one.question.writes)
        strays = _words(_asked(trial.first)) - _words(recorded)
        strays = strays and strays & _words(_asked(self.shaken))
        strays = strays and strays - _words(_asked(self.idle))
        answering = {server.key for server in servers if not server.mute}
        return {
            one.exchange: one
            for one in (trial.first.questions.asked if strays else ())
            if one.address in answering and strays & _words(_values([one.question]))
        }

    def complaint(self, asking: Asking) -> str:
        return f"asks {asking.address} {self._trial.named(asking.question)}, with other values"

    def _is_noise(self, request: Request, change: FieldChange) -> bool:
        """An uptime depends on the time too, but is further off than the shaking has moved it."""
        if not self._noise.covers(request.route, change):
            return False
        if not (pair := first_other_number(*change[1:])) or not pair[1]:
            return True
        moved = (one for one in self._changes(request, self.shaken) if one.path == change.path)
        pairs = filter(None, (first_other_number(*one[1:]) for one in moved))
        reach = max((abs(old - new) for old, new in pairs), default=0)
        return abs(pair[0] - pair[1]) <= reach or self._chance.touches(request.route, change)

    @cached_property
    def _noise(self) -> Noise:
        return self._noise_in(self.shaken)

    @cached_property
    def _chance(self) -> Noise:
        everywhere = range(BACKGROUND, len(self._trial.script.requests))
        return self._noise_in(self._run(Setting(reseeded={*everywhere})))

    def _noise_in(self, run: Performance) -> Noise:
        noise = Noise()
        for request in self._trial.script.requests:
            noise.learn(request.route, self._changes(request, run))
        return noise

    def _changes(self, request: Request, run: Performance) -> Sequence[FieldChange]:
        old, new = (one.replies[request.number] for one in (self._trial.first, run))
        return compare_replies(old, new, self._trial.comparison).changes

    def _run(self, setting: Setting) -> Performance:
        return perform(self._trial.driver, self._trial.script, self._trial.original, setting)


def stray_words(
    known: Iterable[bytes], control: Iterable[bytes], shaken: Iterable[bytes]
) -> Set[bytes]:
    """The control's words that no shaking changes, and that are in none of the `known` texts."""
    return _words(control) & _words(shaken) - _words(known)


def _words(texts: Iterable[bytes]) -> set[bytes]:
    return {word for text in texts for word in ([text] if is_binary(text) else words(text))}


def _values(questions: Iterable[Question]) -> Iterator[bytes]:
    return (value for one in questions if not one.session for value in one.values)


def _asked(run: Performance) -> Iterator[bytes]:
    return _values(one.question for one in run.questions.asked)

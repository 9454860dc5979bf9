"""Decides each exchange, from the recording and the steady replays.

The original and the candidate are compared exactly. That proves something only where the original
has repeated the recording, but for noise: fields that time, chance or order have changed. And it
shows nothing of requests that overlap, so in all other fields a replay that keeps them overlapping
must give the recorded values too.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from overdub.explorer.protocols.fields import FieldChange
from overdub.explorer.steady.aligned import Aligned
from overdub.explorer.steady.peers import Setting
from overdub.explorer.steady.performance import Performance, perform
from overdub.explorer.steady.replies import (
    compare_endings,
    compare_replies,
    is_noise,
    without_indexes,
)
from overdub.explorer.steady.script import Request
from overdub.explorer.steady.trial import Trial, unanswered

_STALE = "the real server's data is not what the recorded one had"
_LAGS = "the change has moved it among the other requests, and what differs depends on that"


@dataclass(slots=True)
class Finding:
    changes: Sequence[FieldChange] = ()
    reason: str | None = None
    """Why it is undecided."""
    ignored: bool = False

    @property
    def is_same(self) -> bool:
        return not self.changes and not self.reason


class Findings:
    def __init__(self, trial: Trial, aligned: Aligned) -> None:
        self._trial, self._aligned, self._requests = trial, aligned, trial.script.requests
        self._noise: set[tuple[str, str]] = set()
        self._missed = {one.exchange: one for _, one in trial.control.questions.missed}
        self.excused = False
        """The replay in the recorded order differed in noise."""
        deviations = [self._deviations(one, trial.control) for one in self._requests]
        self.of = [self._decide(*pair) for pair in zip(self._requests, deviations, strict=True)]
        self._check_overlap()

    def _deviations(self, request: Request, run: Performance) -> Sequence[FieldChange]:
        """How a run of the original differs from the recording. That is noted as noise."""
        changes = self._against_recording(request, run)
        if all(map(is_noise, changes)):
            self._noise.update(_place(request, one) for one in changes)
        return changes

    def _against_recording(self, request: Request, run: Performance) -> Sequence[FieldChange]:
        if not request.is_answered:
            return ()
        reply = run.replies[request.number]
        return compare_replies(request.reply, reply, self._trial.comparison).changes

    def _decide(self, request: Request, deviations: Sequence[FieldChange]) -> Finding:
        trial, at = self._trial, request.number
        if at in trial.undecided or at in trial.late:
            return Finding(trial.late.get(at, ()), trial.undecided.get(at))
        old, new = trial.control.replies[at], trial.candidate.replies[at]
        compared = compare_replies(old, new, trial.comparison)
        changes = [
            one
            for one in compared.changes or compare_endings(old, new)
            if not (self._is_noisy(request, one) and self._aligned.vouches_for(request, {one.path}))
        ]
        if changes and (reason := self._doubt(request, changes)):
            return Finding(reason=reason)
        unexplained = {one.path for one in deviations if not is_noise(one)}
        if not unexplained and at not in self._missed:
            return Finding(changes, ignored=compared.ignored)
        if self._aligned.vouches_for(request, unexplained or {"answer"}):
            return Finding([one for one in changes if one.path not in unexplained])
        if self._aligned.sound and (firm := self._aligned.changes(request)):
            return Finding(changes or firm)
        return self._unrepeated(at, unexplained)

    def _unrepeated(self, at: int, paths: set[str]) -> Finding:
        why = unanswered(self._missed[at]) if at in self._missed else f"{min(paths)} differs"
        return Finding(reason=f"on its own, the original does not repeat it: {why}")

    def _doubt(self, request: Request, changes: Sequence[FieldChange]) -> str | None:
        trial, at = self._trial, request.number
        if trial.unsure and at >= trial.unsure.latest:
            return f"it differs, but before it {trial.unsure.reason}"
        if at in trial.candidate.questions.stale:
            return _STALE
        old, new = (
            (run.began.get(at), run.replies[at].rank) for run in (trial.control, trial.candidate)
        )
        return (
            _LAGS if old != new and all(self._is_noisy(request, one) for one in changes) else None
        )

    def _is_noisy(self, request: Request, change: FieldChange) -> bool:
        return _place(request, change) in self._noise

    def _check_overlap(self) -> None:
        trial = self._trial
        passed = [one for one in self._requests if self.of[one.number].is_same]
        found = [(one, self._aligned.changes(one)) for one in passed]
        all_passed = len(passed) == len(self._requests)
        if not self._aligned.sound and all_passed and trial.script.overlaps and not trial.forward:
            run = perform(trial.driver, trial.script, trial.mutation, Setting(overlapped=True))
            found += ((one, self._against_recording(one, run)) for one in passed)
        found = [(request, changes) for request, changes in found if changes]
        if any(not self._is_noisy(request, one) for request, some in found for one in some):
            self._shake([request for request, _ in found])
        for request, changes in found:
            kept = [one for one in changes if not self._is_noisy(request, one)]
            self.excused |= len(kept) < len(changes)
            if kept:
                self.of[request.number] = Finding(kept)

    def _shake(self, suspects: Sequence[Request]) -> None:
        """Find the noise that the first run hid, such as a time that fell in the same second."""
        trial = self._trial
        setting = Setting(overlapped=True, shifted=True)
        run = perform(trial.driver, trial.script, trial.original, setting)
        routes = {request.first.route for request in suspects}
        for request in self._requests:
            if request.first.route in routes:
                changes = self._against_recording(request, run)
                # The fields of an answer that has failed say nothing of those that have not.
                if all(map(is_noise, changes)) or not run.replies[request.number].data:
                    self._noise.update(_place(request, one) for one in changes)


def _place(request: Request, change: FieldChange) -> tuple[str, str]:
    return request.first.route, without_indexes(change.path)

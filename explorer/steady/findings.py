"""Decides each exchange, from the recording and the steady replays.

The original and the candidate are compared exactly. That proves something only where the original
has repeated the recording, but for noise: fields that time, chance or order have changed. And it
shows nothing of requests that overlap, so in all other fields a replay that keeps them overlapping
must give the recorded values too.
"""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from overdub.explorer.compare.answers import UNKNOWN_ORDER, is_only_order
from overdub.explorer.model.report import Kind, Role
from overdub.explorer.protocols.fields import FieldChange
from overdub.explorer.steady.aligned import Aligned
from overdub.explorer.steady.control_answers import BACKGROUND, Asking
from overdub.explorer.steady.lost_state import LostState
from overdub.explorer.steady.noise import Noise
from overdub.explorer.steady.overlap import Overlap
from overdub.explorer.steady.repetition import Repetition
from overdub.explorer.steady.replies import compare_endings, size_of_changes
from overdub.explorer.steady.script import Request
from overdub.explorer.steady.store import Sparse
from overdub.explorer.steady.trial import Trial

DROPPED_WRITE = "it leaves out a write, on which later answers may depend: "
_STALE = "the real server's data is not what the recorded one had"
_MIXED_UP = "it differs while requests overlap, but like questions may have been mixed up then"
_LAGS = "the change has moved it among the other requests, and what differs depends on that"


@dataclass(slots=True)
class Finding:
    changes: Sequence[FieldChange] = ()
    reason: str | None = None
    """Why it is undecided."""
    ignored: bool = False

    def __post_init__(self) -> None:
        if is_only_order(self.changes):
            self.changes, self.reason = (), UNKNOWN_ORDER

    @property
    def is_same(self) -> bool:
        return not self.changes and not self.reason


class Findings:
    def __init__(self, trial: Trial, aligned: Aligned) -> None:
        self._trial, self._aligned, self._requests = trial, aligned, trial.script.requests
        self._noise = Noise()
        self.lost = LostState(trial) if trial.driver.recording.facts.snapshot else None
        self.repetition = Repetition(trial, self._noise, self.lost)
        self.durations = self._noise.durations
        self._overlap = Overlap(trial, self._noise)
        self.excused = False
        """The replay in the recorded order differed in noise."""
        self.raced_writes: Sequence[Asking] = ()
        """Those that the candidate makes only while requests overlap."""
        self.of = Sparse(
            trial.script.store,
            lambda finding: size_of_changes(finding.changes),
            len(self._requests),
            Finding(),
        )
        for request in self._requests:
            self.of[request.number] = self._decide(request)
        self._check_overlap()
        for one in trial.unreported_writes():
            if one.exchange != BACKGROUND and not self.of[one.exchange].changes:
                self.of[one.exchange] = Finding(reason=DROPPED_WRITE + trial.named(one.question))

    def _decide(self, request: Request) -> Finding:
        trial, at, route = self._trial, request.number, request.route
        if at in trial.undecided or at in trial.late:
            return Finding(trial.late.get(at, ()), trial.undecided.get(at))
        old, new = trial.control.replies[at], trial.candidate.replies[at]
        compared = trial.compared(at)
        changes = [
            one
            for one in compared.changes or compare_endings(old, new)
            if not (self._noise.touches(route, one) and self._aligned.vouches_for(at, {one.path}))
        ]
        if self.repetition.complaint(at):
            return self._unrepeated(request, changes)
        if changes and (reason := self._doubt(request, changes)):
            return Finding(reason=reason)
        return Finding(tuple(changes), ignored=compared.ignored)

    def _unrepeated(self, request: Request, changes: Sequence[FieldChange]) -> Finding:
        """Only the recorded order can decide what the control has not repeated."""
        at, aligned = request.number, self._aligned
        shown = aligned.changes(at)
        if not self.repetition.fails(at):
            untested = self.repetition.untested(at)
            tested = [one for one in changes if one.path not in untested]
            if tested and not self._doubt(request, tested):
                return Finding(tested)
            if not tested and aligned.vouches_for(at, untested):
                return Finding()
        elif aligned.is_complete and not shown:
            return Finding()
        if firm := self._overlap.beyond_noise([(request, shown)]):
            return Finding(firm[at])
        return Finding(reason=self.repetition.complaint(at))

    def _doubt(self, request: Request, changes: Sequence[FieldChange]) -> str | None:
        trial, at = self._trial, request.number
        if trial.unsure and at >= trial.unsure.latest:
            return f"it differs, but before it {trial.unsure.reason}"
        if at in trial.candidate.questions.stale:
            return _STALE
        old, new = (
            (run.began[at], run.replies.ranks[at]) for run in (trial.control, trial.candidate)
        )
        return _LAGS if old != new and all(map(self._noise.touches_anywhere, changes)) else None

    def _check_overlap(self) -> None:
        trial, overlap = self._trial, self._overlap
        passed = array("I", (at for at, finding in enumerate(self.of) if finding.is_same))
        raced = overlap.beyond_noise(self._shown(passed))
        self.excused = any(
            len(raced.get(one.number, ())) < len(some) for one, some in self._shown(passed)
        )
        fails_anyway = len(passed) < len(self._requests) and trial.comparison.decides(
            Kind.SOCKET, Role.CLIENT
        )
        if trial.script.overlaps and not (self._aligned.sound or fails_anyway or trial.forward):
            tested = (self._requests[at] for at in passed if not self.repetition.complaint(at))
            for at, changes in overlap.raced_answers(tested).items():
                self.of[at] = Finding(reason=_MIXED_UP) if overlap.may_mix_up else Finding(changes)
            self.raced_writes = overlap.raced_writes()
        for at, changes in raced.items():
            self.of[at] = Finding(changes)

    def _shown(self, exchanges: Iterable[int]) -> Iterator[tuple[Request, Sequence[FieldChange]]]:
        """Those that differ in the recorded order."""
        for at in exchanges:
            if changes := self._aligned.changes(at):
                yield self._requests[at], changes

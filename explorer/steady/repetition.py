"""Whether the control has repeated each exchange. Where it has not, it tests nothing."""

from collections import defaultdict
from collections.abc import Sequence, Set
from functools import cached_property

from overdub.explorer.compare.answers import WHOLE_ANSWER
from overdub.explorer.protocols.fields import FieldChange, Value, bytes_of
from overdub.explorer.steady.likeness import outline
from overdub.explorer.steady.lost_state import LostState
from overdub.explorer.steady.noise import Noise, is_in_list, is_slight, place
from overdub.explorer.steady.replies import against_recorded
from overdub.explorer.steady.store import OVERHEAD, Sparse
from overdub.explorer.steady.trial import Trial


class Repetition:
    """What else the control differs in goes to `noise`."""

    def __init__(self, trial: Trial, noise: Noise, lost: LostState | None) -> None:
        self._trial, self._lost = trial, lost
        self._requests, self._replies = trial.script.requests, trial.control.replies
        self._descriptors = trial.comparison.descriptor_sets
        self._missed = {one.exchange: one for _, one in trial.control.questions.missed}
        self._unrepeated = Sparse[Set[str]](
            trial.script.store, lambda paths: OVERHEAD * len(paths), len(self._requests), set()
        )
        for request, reply in zip(self._requests, self._replies, strict=True):
            route = request.route
            changes = against_recorded(request.reply, reply, trial.comparison)
            paths = {one.path for one in changes if not self._is_explained(route, one)}
            if paths := paths | (lost.fields(request, changes) if lost else set()):
                self._unrepeated[request.number] = paths
            else:
                noise.add(route, changes)

    def fails(self, exchange: int) -> bool:
        """Whether the control went another way altogether."""
        paths = self.untested(exchange)
        return exchange in self._missed or WHOLE_ANSWER in paths or "status" in paths

    def untested(self, exchange: int) -> Set[str]:
        """The fields in which the control differs from the recording by more than noise."""
        return self._unrepeated[exchange]

    def complaint(self, exchange: int) -> str | None:
        if exchange in self._missed:
            why = self._trial.unanswered(self._missed[exchange])
        elif paths := self.untested(exchange):
            why = f"{'status' if 'status' in paths else min(paths)} differs"
        elif self._lost and (asking := self._lost.questions.get(exchange)):
            why = f"it {self._lost.complaint(asking)}"
        else:
            return None
        return f"on its own, the original does not repeat it: {why}"

    def _is_explained(self, route: str, change: FieldChange) -> bool:
        """A list may have other members, but some answer must have one of each recorded kind."""
        if is_slight(change):
            return True
        if not is_in_list(change.path):
            return False
        return (
            change.recorded is None or _kind(change.path, change.recorded) in self._members[route]
        )

    @cached_property
    def _members(self) -> defaultdict[str, set[tuple[str, Sequence[bytes]]]]:
        members: defaultdict[str, set[tuple[str, Sequence[bytes]]]] = defaultdict(set)
        for request, reply in zip(self._requests, self._replies, strict=True):
            parts = (part.described(self._descriptors) for part in reply.parts)
            fields = (field for part in parts for field in part.answer_fields().items())
            members[request.route].update(_kind(*one) for one in fields if is_in_list(one[0]))
        return members


def _kind(path: str, value: Value) -> tuple[str, Sequence[bytes]]:
    return place(path), outline(bytes_of(value))

"""Lets the candidate run beside the control, instead of after it.

The candidate is to get the control's answers, at the control's times, and neither is known yet. So
it gets what the control gets: the recording's. That comes to the same if it asks the very same
questions, in the same order, and keeps the same times. Any other such run is thrown away.
"""

from collections.abc import Sequence
from operator import attrgetter

from overdub.explorer.engine.conversation import Outside
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.steady.peers import Peers

_MEANING = attrgetter("address", "question", "answer", "exchange")


class Rehearsal:
    """Stands for the candidate's `outside`, and ends its run once that is of no use."""

    def __init__(self, outside: Outside, candidate: Peers, control: Peers) -> None:
        self._outside, self._candidate, self._control = outside, candidate, control
        self._ours, self._theirs = (one.upstreams.questions for one in (candidate, control))
        self._agreed = 0

    def hear(self, traffic: bytes) -> Sequence[bytes | bytearray]:
        if not self._agrees():
            raise Inconclusive("it asks something else than the control")
        return self._outside.hear(traffic)

    def note_guess(self, text: str) -> None:
        self._outside.note_guess(text)

    def holds(self) -> bool:
        """Once both runs have ended."""
        return (
            self._agrees()
            and len(self._ours.asked) == len(self._theirs.asked)
            and self._candidate.times == self._control.times
        )

    def _agrees(self) -> bool:
        ours, theirs = self._ours.asked, self._theirs.asked
        for at in range(self._agreed, min(len(ours), len(theirs))):
            if _MEANING(ours[at]) != _MEANING(theirs[at]):
                return False
            self._agreed += 1
        return not self._ours.missed

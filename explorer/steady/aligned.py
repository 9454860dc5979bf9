"""What the replay in the recorded order has shown, as far as a steady one cannot show it."""

from collections import defaultdict
from collections.abc import Sequence

from overdub.explorer.engine.driver import Run
from overdub.explorer.model.exchanges import State
from overdub.explorer.model.masking import mask_request
from overdub.explorer.model.options import Comparison
from overdub.explorer.model.report import Report
from overdub.explorer.plan.plan import Plan
from overdub.explorer.protocols.fields import FieldChange
from overdub.explorer.steady.script import Request, Script


class Aligned:
    def __init__(
        self, plan: Plan, script: Script, run: Run, report: Report, comparison: Comparison
    ) -> None:
        self.crossed = _is_crossed(plan, script, run)
        """An upstream was asked something else, so its answers may have gone to other questions."""
        self.sound = bool(report.outputs) and not self.crossed and not run.results.guessed
        """It is an execution that the candidate could have had on the recorded inputs."""
        self._plain = comparison.show_secrets
        self._changes: defaultdict[tuple[str | None, str], list[FieldChange]] = defaultdict(list)
        self._complete = False
        if found := report.exchanges:
            self._complete = self.sound and len(found.changed) == found.different
            for one in found.changed:
                if one.state is State.DIFFERENT:
                    changes = (
                        FieldChange(d.field, d.recorded, d.replayed) for d in one.differences
                    )
                    self._changes[one.connection, one.request] += changes

    def changes(self, request: Request) -> Sequence[FieldChange]:
        """Of equal requests on one connection, each gets the changes of all."""
        if not self._changes:
            return ()
        title = request.first.title
        return self._changes.get((request.name, title if self._plain else mask_request(title)), ())

    def vouches_for(self, request: Request, paths: set[str]) -> bool:
        """Whether it gave those fields their recorded values."""
        changed = {change.path for change in self.changes(request)}
        return self._complete and not (changed & paths or (changed and "answer" in changed | paths))


def _is_crossed(plan: Plan, script: Script, run: Run) -> bool:
    answering = [server for server in script.servers.values() if not server.mute]
    for number in (number for server in answering for number in server.objects):
        tally = run.results.tally(number)
        size = plan.objects[number].output_size if run.end.finished else 0
        if tally.agreed < max(tally.size - tally.past_cut, size):
            return True
    return any(server.address in run.new_outputs.values() for server in answering)

"""The verdict on a replay that finished. It comes from the outputs, never from the cost."""

from collections.abc import Sequence

from overdub.explorer.report import EventCounts, Exit, Output, Verdict


def verdict(
    events: EventCounts, status: Exit, outputs: Sequence[Output], truncated: bool
) -> Verdict:
    # Where the log ends early, a process that has not ended might yet have ended in any way.
    unknown = truncated and None in (status.recorded, status.replayed)
    if status.recorded != status.replayed and not unknown:
        return Verdict.DIFFERENT_OUTPUT
    if not all(output.same for output in outputs if output.decides):
        return Verdict.DIFFERENT_OUTPUT
    if events.changed or not all(output.same and not output.ignored for output in outputs):
        return Verdict.SAME_OUTPUT
    return Verdict.IDENTICAL

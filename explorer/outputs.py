"""Compares what two replays wrote."""

from overdub.explorer.options import Comparison
from overdub.explorer.replay import Progress
from overdub.explorer.report import Output
from overdub.logfmt import Recording


def compare_recordings(
    first: Recording,
    second: Recording,
    comparison: Comparison = Comparison(),
    *,
    timeout: float | None = None,
    progress: Progress | None = None,
) -> tuple[Output, ...]:
    """Replay both exactly and compare their outputs, paired by kind and name.

    `first` is the "recorded" side of each Output. Raises OverdubError if either does not replay.
    """
    raise NotImplementedError

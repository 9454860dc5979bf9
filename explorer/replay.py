"""Replays a recording, exactly or with changes, and judges the result."""

from collections.abc import Callable
from pathlib import Path

from overdub.explorer.options import Changes, Comparison, Swap
from overdub.explorer.report import Report
from overdub.logfmt import Recording

__all__ = ["Changes", "Comparison", "Progress", "Swap", "replay"]

Progress = Callable[[str, int, int], None]
"""Called now and then with the stage ("replaying" or "comparing"), events done, and their total."""


def replay(
    recording: Recording,
    changes: Changes = Changes(),
    comparison: Comparison = Comparison(),
    *,
    output: Path | None = None,
    export: Path | None = None,
    timeout: float | None = None,
    progress: Progress | None = None,
    echo: bool = False,
) -> Report:
    """Replay `recording`. A divergence or a timeout is a verdict; bad input raises BadInput.

    `output` receives the mutated recording, and `export` the files that the replay wrote.
    With `echo`, the program's stdout and stderr go to this process's descriptors 1 and 2.
    """
    raise NotImplementedError

"""`overdub replay [REC]` with no options. Typer takes longer to load than a short replay to run."""

import os

from overdub.explorer.replay import replay
from overdub.explorer.report import Verdict
from overdub.logfmt import Recording
from overdub.tools import store, terminal
from overdub.tools.status import INCONCLUSIVE
from overdub.tools.summary import summary


def run(name: str | None = None) -> int:
    recording = Recording(store.find(name))
    report = replay(recording, echo=True)
    terminal.show(summary(report, os.fspath(recording.path)), stderr=True)
    return INCONCLUSIVE if report.verdict == Verdict.INCONCLUSIVE else 0

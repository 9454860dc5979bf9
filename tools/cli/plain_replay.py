"""`overdub replay [REC]` with no options. Typer takes longer to load than a short replay to run."""

import os

from overdub.explorer.model.report import Verdict
from overdub.explorer.replay.replay import replay
from overdub.logfmt import Recording
from overdub.tools.recording import store
from overdub.tools.render import terminal
from overdub.tools.render.status import INCONCLUSIVE
from overdub.tools.render.summary import summary


def run(name: str | None = None) -> int:
    recording = Recording(store.find(name))
    report = replay(recording, echo=True)
    terminal.show(summary(report, os.fspath(recording.path)), stderr=True)
    return INCONCLUSIVE if report.verdict == Verdict.INCONCLUSIVE else 0

"""Record a program, then replay it exactly or against a changed program.

    overdub.record(["sh", "job.sh"], "monday")
    changes = overdub.Changes.parse(swaps=["job.sh=verbose.sh"])
    report = overdub.replay(overdub.Recording("monday"), changes)

Names load on first use, because `overdub record` passes through here and must start fast.
"""

__version__ = "0.1.0"

TYPE_CHECKING = False  # Type checkers know the name; importing `typing` takes milliseconds.
if TYPE_CHECKING:
    from overdub.explorer.candidates import Candidate as Candidate
    from overdub.explorer.candidates import candidates as candidates
    from overdub.explorer.diff import Diff as Diff
    from overdub.explorer.diff import diff as diff
    from overdub.explorer.options import Changes as Changes
    from overdub.explorer.options import Comparison as Comparison
    from overdub.explorer.options import Swap as Swap
    from overdub.explorer.replay import replay as replay
    from overdub.explorer.report import Report as Report
    from overdub.explorer.report import Verdict as Verdict
    from overdub.explorer.validation import validate as validate
    from overdub.explorer.validation_report import Outcome as Outcome
    from overdub.explorer.validation_report import Result as Result
    from overdub.explorer.validation_report import Validation as Validation
    from overdub.logfmt import Recording as Recording
    from overdub.logfmt.errors import BadInput as BadInput
    from overdub.logfmt.errors import DamagedRecording as DamagedRecording
    from overdub.logfmt.errors import OverdubError as OverdubError
    from overdub.tools.recorder import record as record

_HOMES = {
    "BadInput": "logfmt.errors",
    "Candidate": "explorer.candidates",
    "Changes": "explorer.options",
    "Comparison": "explorer.options",
    "DamagedRecording": "logfmt.errors",
    "Diff": "explorer.diff",
    "Outcome": "explorer.validation_report",
    "OverdubError": "logfmt.errors",
    "Recording": "logfmt",
    "Report": "explorer.report",
    "Result": "explorer.validation_report",
    "Swap": "explorer.options",
    "Validation": "explorer.validation_report",
    "Verdict": "explorer.report",
    "candidates": "explorer.candidates",
    "diff": "explorer.diff",
    "record": "tools.recorder",
    "replay": "explorer.replay",
    "validate": "explorer.validation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name not in _HOMES:
        raise AttributeError(f"module 'overdub' has no attribute {name!r}")
    return getattr(import_module(f"overdub.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""Record a program, then replay it exactly or against a changed program.

    overdub.record(["sh", "job.sh"], "monday")
    report = overdub.replay("monday", overdub.Changes.parse(swaps=["job.sh=verbose.sh"]))
    validation = overdub.validate(["monday"], overdub.candidates(["job.sh=versions/*.sh"]))

docs/python.md is the manual. Names load on first use, because `overdub record` passes through
here and must start fast.
"""

from overdub.about import VERSION

__version__ = VERSION

_EXPORTS = {
    "explorer.validate.candidates": "Candidate candidates",
    "explorer.cluster": "Cancelled Cluster ClusterError open_cluster",
    "explorer.compare.listing": "RecordedExchange exchanges",
    "explorer.diff.diff": "Diff diff",
    "explorer.host.limits": "Limits",
    "explorer.live.live": "OnLive",
    "explorer.model.exchanges": (
        "ChangedExchange ExchangeGroup Exchanges FieldDifference State UpstreamChanges "
        "UpstreamRequest"
    ),
    "explorer.model.options": "Changes Comparison Swap",
    "explorer.replay.replay": "replay",
    "explorer.model.report": (
        "Difference Disuse Effect EffectKind EventCounts Exchange Exit Failure FailureKind Kind "
        "Output Report Role ThreadOrder UnusedSwap Verdict"
    ),
    "explorer.scrub.scrub": "CannotScrub Scrubbed scrub",
    "explorer.search.log": "SearchLog",
    "explorer.validate.validation": "validate",
    "explorer.model.validation_report": "Outcome Result Validation",
    "explorer.engine.watch": "Progress",
    "logfmt": "BadInput DamagedRecording Event OverdubError Recording pack unpack",
    "tools.recording.recorder": "record",
    "tools.recording.store": "recordings",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted(_HOMES)

TYPE_CHECKING = False  # Type checkers know the name; importing `typing` takes milliseconds.
if TYPE_CHECKING:
    from overdub.explorer.cluster import Cancelled as Cancelled
    from overdub.explorer.cluster import Cluster as Cluster
    from overdub.explorer.cluster import ClusterError as ClusterError
    from overdub.explorer.cluster import open_cluster as open_cluster
    from overdub.explorer.compare.listing import RecordedExchange as RecordedExchange
    from overdub.explorer.compare.listing import exchanges as exchanges
    from overdub.explorer.diff.diff import Diff as Diff
    from overdub.explorer.diff.diff import diff as diff
    from overdub.explorer.engine.watch import Progress as Progress
    from overdub.explorer.host.limits import Limits as Limits
    from overdub.explorer.live.live import OnLive as OnLive
    from overdub.explorer.model.exchanges import ChangedExchange as ChangedExchange
    from overdub.explorer.model.exchanges import ExchangeGroup as ExchangeGroup
    from overdub.explorer.model.exchanges import Exchanges as Exchanges
    from overdub.explorer.model.exchanges import FieldDifference as FieldDifference
    from overdub.explorer.model.exchanges import State as State
    from overdub.explorer.model.exchanges import UpstreamChanges as UpstreamChanges
    from overdub.explorer.model.exchanges import UpstreamRequest as UpstreamRequest
    from overdub.explorer.model.options import Changes as Changes
    from overdub.explorer.model.options import Comparison as Comparison
    from overdub.explorer.model.options import Swap as Swap
    from overdub.explorer.model.report import Difference as Difference
    from overdub.explorer.model.report import Disuse as Disuse
    from overdub.explorer.model.report import Effect as Effect
    from overdub.explorer.model.report import EffectKind as EffectKind
    from overdub.explorer.model.report import EventCounts as EventCounts
    from overdub.explorer.model.report import Exchange as Exchange
    from overdub.explorer.model.report import Exit as Exit
    from overdub.explorer.model.report import Failure as Failure
    from overdub.explorer.model.report import FailureKind as FailureKind
    from overdub.explorer.model.report import Kind as Kind
    from overdub.explorer.model.report import Output as Output
    from overdub.explorer.model.report import Report as Report
    from overdub.explorer.model.report import Role as Role
    from overdub.explorer.model.report import ThreadOrder as ThreadOrder
    from overdub.explorer.model.report import UnusedSwap as UnusedSwap
    from overdub.explorer.model.report import Verdict as Verdict
    from overdub.explorer.model.validation_report import Outcome as Outcome
    from overdub.explorer.model.validation_report import Result as Result
    from overdub.explorer.model.validation_report import Validation as Validation
    from overdub.explorer.replay.replay import replay as replay
    from overdub.explorer.scrub.scrub import CannotScrub as CannotScrub
    from overdub.explorer.scrub.scrub import Scrubbed as Scrubbed
    from overdub.explorer.scrub.scrub import scrub as scrub
    from overdub.explorer.search.log import SearchLog as SearchLog
    from overdub.explorer.validate.candidates import Candidate as Candidate
    from overdub.explorer.validate.candidates import candidates as candidates
    from overdub.explorer.validate.validation import validate as validate
    from overdub.logfmt import BadInput as BadInput
    from overdub.logfmt import DamagedRecording as DamagedRecording
    from overdub.logfmt import Event as Event
    from overdub.logfmt import OverdubError as OverdubError
    from overdub.logfmt import Recording as Recording
    from overdub.logfmt import pack as pack
    from overdub.logfmt import unpack as unpack
    from overdub.tools.recording.recorder import record as record
    from overdub.tools.recording.store import recordings as recordings
else:
    # Hidden from type checkers, which would take it to mean that every name exists.

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name not in _HOMES:
            raise AttributeError(f"module 'overdub' has no attribute {name!r}")
        return getattr(import_module(f"overdub.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""Replays every recording against every candidate."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from overdub.explorer.cluster import (
    Blob,
    Cancelled,
    Cluster,
    ClusterError,
    Scratch,
    Task,
    WorkerLost,
    cores,
    open_cluster,
)
from overdub.explorer.compare.swap_use import doubt, is_doubted
from overdub.explorer.compare.verdict import blind_spot, unless_blind
from overdub.explorer.engine.watch import Progress
from overdub.explorer.host.limits import Limits
from overdub.explorer.model.options import Changes, Comparison
from overdub.explorer.model.report import (
    EventCounts,
    Exit,
    Failure,
    FailureKind,
    Report,
    ThreadOrder,
    Verdict,
)
from overdub.explorer.model.validation_report import Outcome, Result, Validation
from overdub.explorer.replay.replay import replay
from overdub.explorer.sandbox.mutation import BadChange
from overdub.explorer.sandbox.swaps import ClashingSwaps
from overdub.explorer.validate.candidates import Candidate
from overdub.logfmt import Recording
from overdub.logfmt.errors import BadInput, DamagedRecording, OverdubError

_Source = Recording | str | os.PathLike[str]


@dataclass(frozen=True)
class Work:
    """One replay, with all its files on this machine. It can be pickled."""

    recording: Path
    changes: Changes
    comparison: Comparison
    timeout: float | None
    limits: Limits
    cache: Path | None

    def __call__(self, progress: Progress | None = None) -> Report:
        return replay(
            Recording(self.recording),
            self.changes,
            self.comparison,
            timeout=self.timeout,
            limits=self.limits,
            progress=progress,
            cache=self.cache,
            alone=False,
        )


Call = Callable[[Task, Work], Report]


def validate(
    recordings: _Source | Iterable[_Source],
    candidates: Iterable[Candidate | Changes],
    comparison: Comparison = Comparison(),
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    timeout: float | None = None,
    limits: Limits | None = None,
    on_result: Callable[[Result], None] | None = None,
    stop: threading.Event | None = None,
    cluster: Cluster | None = None,
    call: Call | None = None,
) -> Validation:
    """Replay each recording against each candidate, `jobs` at a time.

    Whatever befalls one replay is its result. Only an unusable recording or cluster raises, or
    an error that befalls them all. `timeout` and `limits` are for each replay.
    `on_result` hears of each as it ends, in the caller's thread.
    Setting `stop` raises Cancelled.

    An open `cluster` takes the place of `jobs` and `scheduler`. `call` runs on the worker, around
    each replay, and must be importable there.
    """
    started = time.monotonic()
    tried = [each if isinstance(each, Candidate) else Candidate.of(each) for each in candidates]
    names = _names(recordings)
    if not names or not tried:
        raise BadInput(f"no {'candidate' if names else 'recording'} to validate")
    if len(names) * len(tried) > 1 or scheduler or cluster:
        for name in names:
            Recording(name).verify_files()
    with ExitStack() as stack:
        if cluster is None:
            if scheduler is None:
                jobs = min(cores() if jobs is None else jobs, len(names) * len(tried))
            cluster = stack.enter_context(open_cluster(scheduler, jobs))
        scratch = stack.enter_context(cluster.scratch()) if len(tried) > 1 else None
        runner = _Runner(
            cluster, comparison, timeout, limits or Limits.parse(), scratch, call or _call
        )
        pairs = [
            _Pair(number, name, candidate)
            for number, name in enumerate(names)
            for candidate in tried
        ]
        ends: dict[int, tuple[Result, OverdubError | None]] = {}
        for index, end in stack.enter_context(closing(cluster.gather(runner.run, pairs, stop))):
            ends[index] = end
            if on_result:
                on_result(_earned([end[0]])[0] if len(names) == 1 else end[0])
    results, errors = zip(*(ends[index] for index in range(len(pairs))), strict=True)
    if all(errors) and not isinstance(errors[0], WorkerLost):
        raise errors[0]
    columns = [_earned(results[index :: len(tried)]) for index in range(len(tried))]
    rows = zip(*columns, strict=True)
    return Validation(tuple(result for row in rows for result in row), time.monotonic() - started)


def _names(recordings: _Source | Iterable[_Source]) -> list[str]:
    if isinstance(recordings, Recording | str | os.PathLike):
        recordings = [recordings]
    paths = (each.path if isinstance(each, Recording) else each for each in recordings)
    return list(dict.fromkeys(os.fspath(path) for path in paths))


@dataclass(frozen=True)
class _Pair:
    number: int
    recording: str
    candidate: Candidate


@dataclass(frozen=True)
class _Shipment:
    """A replay on its way to a worker."""

    work: Work
    recording: Blob
    swaps: tuple[Blob, ...]
    scratch: Scratch | None
    number: int
    call: Call


class _Runner:
    def __init__(
        self,
        cluster: Cluster,
        comparison: Comparison,
        timeout: float | None,
        limits: Limits,
        scratch: Scratch | None,
        call: Call,
    ) -> None:
        self._cluster, self._scratch, self._call = cluster, scratch, call
        self._comparison, self._timeout, self._limits = comparison, timeout, limits
        self._ship = cache(cluster.ship)
        self._shipping = threading.Lock()

    def run(self, pair: _Pair, stop: threading.Event) -> tuple[Result, OverdubError | None]:
        worker = None
        try:
            found, worker = self._cluster.run(_replay, self._shipment(pair), stop=stop)
        except (WorkerLost, BadChange) as error:
            found = error
        if isinstance(found, DamagedRecording | ClashingSwaps):
            raise found
        report = found if isinstance(found, Report) else _failed(found)
        outcome = _outcome(report, pair.candidate)
        result = Result(pair.recording, pair.candidate.name, outcome, report, worker)
        return result, None if isinstance(found, Report) else found

    def _shipment(self, pair: _Pair) -> _Shipment:
        changes = pair.candidate.changes
        with self._shipping:
            recording = self._ship(pair.recording)
            try:
                swaps = tuple(self._ship(swap.new) for swap in changes.swaps)
            except BadInput as error:
                raise BadChange(str(error)) from None
        work = Work(
            Path(pair.recording), changes, self._comparison, self._timeout, self._limits, None
        )
        return _Shipment(work, recording, swaps, self._scratch, pair.number, self._call)


def _replay(task: Task, shipment: _Shipment) -> Report | OverdubError:
    """Runs on the worker. An error that concerns this replay alone is returned."""
    sent = shipment.work
    try:
        swaps = tuple(
            replace(swap, new=task.fetch(blob), optional=True)
            for swap, blob in zip(sent.changes.swaps, shipment.swaps, strict=True)
        )
        work = replace(
            sent,
            recording=task.fetch(shipment.recording),
            changes=replace(sent.changes, swaps=swaps),
        )
        if shipment.scratch:
            folder = task.folder(shipment.scratch) / str(shipment.number)
            folder.mkdir(exist_ok=True)
            work = replace(work, cache=folder)
    except OSError as error:
        return OverdubError(f"{task.worker} cannot store the files: {error.strerror}")

    def as_sent(text: str) -> str:
        for there, here in zip(_paths(work), _paths(sent), strict=True):
            text = text.replace(str(there), str(here))
        return text

    try:
        report = shipment.call(task, work)
    except (Cancelled, ClusterError):
        raise
    except OverdubError as error:
        error.args = tuple(as_sent(part) if isinstance(part, str) else part for part in error.args)
        return error
    except Exception as error:
        if os.environ.get("OVERDUB_DEBUG"):
            raise
        return OverdubError(f"internal error: {error!r}\nOVERDUB_DEBUG=1 shows where it arose.")
    return replace(report, reason=report.reason and as_sent(report.reason))


def _paths(work: Work) -> list[Path]:
    return [work.recording, *(swap.new for swap in work.changes.swaps)]


def _call(task: Task, work: Work) -> Report:
    return work(lambda *_: task.check())


def _failed(error: OverdubError) -> Report:
    unfit = (
        Failure(FailureKind.DOES_NOT_START, str(error)) if isinstance(error, BadChange) else None
    )
    return Report(
        Verdict.INCONCLUSIVE,
        EventCounts(),
        Exit(None, None),
        reason=str(error),
        failure=unfit,
        thread_order=ThreadOrder.CHANGED,
    )


def _outcome(report: Report, candidate: Candidate) -> Outcome:
    if report.failure:
        return Outcome(report.failure.kind.value)
    if report.verdict is Verdict.INCONCLUSIVE:
        return Outcome.UNUSED if is_doubted(report) else Outcome.UNDECIDED
    if report.verdict is Verdict.DIFFERENT_OUTPUT:
        return Outcome.DIFFERS
    changes = candidate.changes
    unused = [changes.swaps[swap.index] for swap in report.unused]
    if candidate.swap:
        is_unused = candidate.swap in unused
    else:
        only_swaps = bool(changes.swaps) and not changes.env and not changes.command
        is_unused = only_swaps and len(unused) == len(changes.swaps)
    return Outcome.UNUSED if is_unused else Outcome.SAME


def _earned(results: Sequence[Result]) -> list[Result]:
    """Take back those of one candidate's verdicts that no recording gives any ground for.

    Each of its swaps must be used by some recording, and some output must have been compared.
    """
    nowhere = set.intersection(*({swap.index for swap in r.report.unused} for r in results))
    earned = []
    for result in results:
        report = doubt(result.report, [s for s in result.report.unused if s.index in nowhere])
        if report is not result.report:
            result = replace(result, outcome=Outcome.UNUSED, report=report)
        earned.append(result)
    passes = [result for result in earned if result.outcome is Outcome.SAME]
    if not all(blind_spot(result.report, even_if_same=True) for result in passes):
        return earned
    return [_unless_blind(result) for result in earned]


def _unless_blind(result: Result) -> Result:
    report = unless_blind(result.report)
    if result.outcome is not Outcome.SAME or report is result.report:
        return result
    return replace(result, outcome=Outcome.UNDECIDED, report=report)

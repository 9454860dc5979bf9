"""Replays a recording, exactly or with changes, and judges the result."""

import os
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from overdub.abi.control import Ending
from overdub.explorer.compare.channels import channels
from overdub.explorer.compare.early import early_baseline, early_counts
from overdub.explorer.compare.judge import judge
from overdub.explorer.compare.roles import outside_clients
from overdub.explorer.compare.verdict import MISFITS, unless_blind
from overdub.explorer.engine.driver import Driver, Run, driving
from overdub.explorer.engine.shown import Shown
from overdub.explorer.engine.watch import Progress, Watch
from overdub.explorer.host.destinations import check_destinations
from overdub.explorer.host.limits import Limits
from overdub.explorer.host.scratch import private_directory
from overdub.explorer.model.masking import with_masked_words
from overdub.explorer.model.options import Changes, Comparison, Swap
from overdub.explorer.model.report import (
    Disuse,
    FailureKind,
    Kind,
    Report,
    Role,
    ThreadOrder,
    Verdict,
)
from overdub.explorer.replay.export import check_export, export_files
from overdub.explorer.replay.saving import copy_recording, publish, staging
from overdub.explorer.sandbox.mutation import Mutation, mutate
from overdub.explorer.sandbox.tree import Tree, recorded_tree
from overdub.logfmt import Recording
from overdub.logfmt.errors import BadInput, OverdubError

# What only some replays need is imported where it is used: loading takes longer than many of them.
if TYPE_CHECKING:
    from overdub.explorer.compare.evidence import Witness
    from overdub.explorer.live.live import OnLive
    from overdub.explorer.search.log import SearchLog

__all__ = ["Changes", "Comparison", "Limits", "Progress", "Swap", "replay"]

_SEARCH_SHARE = 0.2
"""Of the timeout, for a service. Steady replays need the rest."""


def replay(
    recording: Recording | str | os.PathLike[str],
    changes: Changes = Changes(),
    comparison: Comparison = Comparison(),
    *,
    output: str | os.PathLike[str] | None = None,
    export: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    limits: Limits | None = None,
    progress: Progress | None = None,
    echo: bool = False,
    cache: Path | None = None,
    live: bool = False,
    on_live: "OnLive | None" = None,
    search_log: "SearchLog | None" = None,
    witness: "Witness | None" = None,
    alone: bool = True,
) -> Report:
    """Replay `recording`. A divergence or a timeout is a verdict; bad input raises BadInput.

    `output` receives the mutated recording, and `export` the files that the replay wrote.
    With `echo`, the program's stdout and stderr go to this process's descriptors 1 and 2.
    `cache` is a directory in which replays of this one recording keep what they can share.
    With `live`, a program that outlasts the log goes on, with the host's network and this
    process's standard streams, and the call returns when it has ended. `on_live` is told first.
    Its files are written to `export` as it goes, or else to the report's `live_files`.
    `search_log` receives the search's runs and decisions as they are made.
    `witness` receives the answers by which steady replays judged each exchange that is listed.
    Unless it stands `alone`, it may pass with no output compared: other replays may compare some.
    """
    watch = Watch(timeout, progress, limits)
    if not isinstance(recording, Recording):
        recording = Recording(recording)
    output, export = (None if path is None else Path(path) for path in (output, export))
    if export:
        check_export(export)
    check_destinations({"the new recording": output, "the export": export}, changes.swaps)
    given, recorded = recording, recorded_tree(recording)
    is_window = recording.facts.snapshot and bool(changes or live)
    if is_window and (output or live):
        what = "go live" if live else "save or debug a changed program's run"
        raise BadInput(f"{recording.path} begins at a snapshot, so its replay cannot {what}")
    mutation = mutate(recording, recorded, changes) if (changes or live) and not is_window else None
    try:
        if is_window:
            from overdub.explorer.replay.window import replay_window

            return replay_window(
                recording, changes, comparison, watch, cache, export, echo, alone, witness
            )
        with ExitStack() as stack:
            stage = stack.enter_context(staging(output)) if output else None
            files = None
            if live:
                from overdub.explorer.live.files import live_files

                name = Path(recording.path).absolute().name
                files = stack.enter_context(live_files(export, name, changes.swaps))
            staged = files.staging if files else None
            if mutation and recording.facts.parallel:
                cache = cache or stack.enter_context(private_directory())
                recording = _settled(recording, recorded, comparison, watch, cache)
            driver = stack.enter_context(driving(recording, recorded, watch, mutation, live=staged))
            if recording.facts.parallel and not mutation:
                return _settle(driver, comparison, stage, output, export, echo)
            # A gate and a service have a time to keep, and steady replays to fall back on.
            if mutation and alone and not _is_service(driver):
                driver = driver.surveyed()
            is_own = mutation and not cache and not live
            with early_baseline(driver, comparison) if is_own else nullcontext() as early:
                with early_counts(driver, comparison) if is_own else nullcontext():
                    run, statistics = _best_run(driver, mutation, stage, echo, search_log)
                driver.end_paused(but=run)
                if mutation and not cache and _may_need_control(driver, run):
                    cache = driver.new_folder()  # So that one exact replay serves both judgements.
                    if early:
                        early.cancel()
                report = judge(driver, run, mutation, comparison, cache, early)
            if recording.facts.parallel:
                from overdub.explorer.replay.settling import without_blame

                report = without_blame(report)
            elif mutation and not live and _may_have_missed_values(driver, run, report):
                from overdub.explorer.replay.attempts import Attempt, closest

                def attempt(hinted: Driver, program: Mutation) -> Attempt:
                    again, figures = _best_run(hinted, program, stage, False, None)
                    judged = judge(driver, again, mutation, comparison, cache)
                    return Attempt(hinted, program, again, judged, figures)

                best = closest(Attempt(driver, mutation, run, report, statistics), attempt)
                run, report, statistics = best.run, best.report, best.statistics
            if mutation:
                from overdub.explorer.compare.failure import failure

                report = replace(report, failure=failure(driver, run, mutation, report))
            doubted = _if_astray(driver, run, report) if mutation else None
            report, shown = doubted or report, Shown.of(run)
            if mutation and echo and not doubted:
                run.spool.echo()
            if (
                mutation
                and not live
                and _needs_control(driver, run, report, changes, bool(doubted))
            ):
                from overdub.explorer.steady.judge import judge_steadily

                forward = dict(changes.forward)
                report, shown = judge_steadily(
                    driver, run, report, mutation, forward, comparison, cache, witness
                )
            if doubted and echo:
                shown.spool.echo()
            if report.steady and len(recording.tasks) > 1:
                report = replace(report, thread_order=ThreadOrder.CHANGED)
            if mutation and alone:
                report = unless_blind(report)
            if recording is not given:  # The settled one is numbered otherwise, and is not kept.
                report = replace(report, stuck_at=None)
            report = with_masked_words(report, comparison)
            report = replace(report, search=statistics, seconds=watch.seconds)
            # A guess leaves the verdict open, but the run is still one that the program can have.
            complete = report.verdict is not Verdict.INCONCLUSIVE or (
                bool(mutation) and run.end.finished and not report.untouched
            )
            if output and stage and (complete or (run.saved and not run.end.finished)):
                publish(run.saved or copy_recording(recording, stage), output)
            if files and run.paused and complete:
                from overdub.explorer.live.live import go_live

                report = go_live(run.paused, run, report, on_live, files)
            driver.end_paused()
            if files and (export or report.went_live):
                if not files.settle(run.upper, run.tree) and not export:
                    report = replace(report, live_files=None)
            elif export:
                export_files(shown.written(), export)
    except OSError as error:
        raise OverdubError(f"cannot replay {recording.path}: {error}") from error
    return report


def _settled(
    recording: Recording, recorded: Tree, comparison: Comparison, watch: Watch, cache: Path
) -> Recording:
    """The parallel recording itself, if no order is found for it."""
    from overdub.explorer.replay.settling import settled_recording

    with driving(recording, recorded, watch) as driver:
        return settled_recording(driver, comparison, cache, _is_service(driver)) or recording


def _settle(
    driver: Driver,
    comparison: Comparison,
    stage: Path | None,
    output: Path | None,
    export: Path | None,
    echo: bool,
) -> Report:
    from overdub.explorer.replay.settling import settle

    found = settle(driver, stage, comparison)
    if echo and found.is_settled:
        found.run.spool.echo()
    if output and found.is_settled and found.run.saved:
        publish(found.run.saved, output)
    if export:
        export_files(Shown.of(found.run).written(), export)
    return replace(with_masked_words(found.report, comparison), seconds=driver.watch.seconds)


def _may_have_missed_values(driver: Driver, run: Run, report: Report) -> bool:
    """A service's control tells what chance did. Where nothing differs, it did no harm."""
    if run.end.ending is Ending.FAILED or _is_service(driver):
        return False
    return not run.end.finished or any(output.same is False for output in report.outputs)


def _if_astray(driver: Driver, run: Run, report: Report) -> Report | None:
    """What is left of the report, if a TLS handshake went another way."""
    sockets_agree = all(one.same for one in report.outputs if one.kind is Kind.SOCKET)
    if report.outputs and sockets_agree:
        return None
    from overdub.explorer.compare.astray import after_astray, astray

    connection = astray(driver.plan, run, report)
    return after_astray(run, report, connection) if connection else None


def _needs_control(
    driver: Driver, run: Run, report: Report, changes: Changes, is_astray: bool
) -> bool:
    """Whether a service has not passed, for what may be the fault of the recorded order."""
    if run.end.ending is Ending.FAILED or any(one.why is Disuse.UNKNOWN for one in report.unused):
        return False
    if is_astray:
        return True
    if report.failure and report.failure.kind is FailureKind.DOES_NOT_START:
        return False
    outputs = [
        output for output in report.outputs if output.decides or output.role is Role.UPSTREAM
    ]
    if report.verdict in (Verdict.IDENTICAL, Verdict.SAME_OUTPUT) or (
        run.end.finished and all(output.same for output in outputs)
    ):
        return False
    if any(output.note in MISFITS for output in outputs):
        return True
    if _has_kept_the_order(run, report) and not driver.recording.facts.parallel:
        return False
    return bool(changes.forward) or _is_service(driver)


def _may_need_control(driver: Driver, run: Run) -> bool:
    """Whether that is likely, before any output has been compared."""
    if not _is_service(driver):
        return False
    counts = run.results.counts
    has_moved = counts.added + counts.deleted != counts.weightless
    return any(
        one.suspect and (one.role is Role.UPSTREAM or (has_moved and one.role is Role.CLIENT))
        for one in channels(driver.plan, run)
    )


def _is_service(driver: Driver) -> bool:
    return any(outside_clients(driver.plan))


def _has_kept_the_order(run: Run, report: Report) -> bool:
    """Whether each time, random value and answer went to the call that it was recorded for."""
    events = report.events
    return (
        run.end.finished
        and not run.results.guessed
        and not (report.exchanges and report.exchanges.undecided)
        and events.added + events.deleted == events.weightless
        and all(output.same for output in report.outputs if output.role is Role.UPSTREAM)
    )


def _best_run(
    driver: Driver,
    mutation: Mutation | None,
    stage: Path | None,
    echo: bool,
    log: "SearchLog | None",
) -> tuple[Run, dict[str, int]]:
    """Only an exact replay is echoed as it goes."""
    if mutation is None:
        return driver.exact("replaying", {}, echo), {}
    from overdub.explorer.replay.exploration import (
        explore,  # It takes longer to load than most replays.
    )

    return explore(driver, mutation, stage, log, _SEARCH_SHARE if _is_service(driver) else 1)

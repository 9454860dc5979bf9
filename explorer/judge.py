"""Turns a run of the replayer into a report."""

import signal
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from overdub.explorer.control import Inconclusive
from overdub.explorer.driver import Driver, Run
from overdub.explorer.mutation import Mutation
from overdub.explorer.options import Comparison
from overdub.explorer.outputs import exact_outputs, mutated_outputs
from overdub.explorer.report import Exit, Report, Verdict
from overdub.explorer.swap_use import with_unused_swaps
from overdub.explorer.verdict import verdict


def judge(
    driver: Driver, run: Run, mutation: Mutation | None, comparison: Comparison, cache: Path | None
) -> Report:
    recording = driver.recording
    report = Report(
        Verdict.INCONCLUSIVE,
        run.results.counts,
        Exit(recording.status, run.results.status),
        truncated=recording.truncated,
        exact=mutation is None,
        guesses=run.guesses,
        host_files=run.host_files,
        warnings=(*recording.warnings, *run.warnings, *_warnings(driver, run, mutation)),
    )
    if not run.end.finished:
        return replace(report, reason=run.end.reason, stuck_at=run.end.event)
    try:
        if mutation:
            outputs = mutated_outputs(driver, run, comparison, cache)
        else:
            outputs = exact_outputs(driver.plan, run, comparison)
    except Inconclusive as error:
        return replace(report, reason=str(error), stuck_at=error.event)
    # SIGKILL from outside only cuts the log short, for a program that is about to go live.
    is_cut = report.truncated or bool(run.paused and recording.status == -signal.SIGKILL)
    found = verdict(report.events, report.exit, outputs, is_cut)
    report = replace(report, verdict=found, outputs=outputs)
    return with_unused_swaps(report, run, mutation, driver.recorded) if mutation else report


def _warnings(driver: Driver, run: Run, mutation: Mutation | None) -> Iterator[str]:
    for path in sorted(driver.recorded.changed):
        node = run.tree.nodes.get(path)
        matters = mutation or run.written.get(path)
        if node and node.is_hollow and matters and path not in run.host_files:
            yield f"the recording does not hold what {path} began with, so it began as zeros"

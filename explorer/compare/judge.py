"""Turns a run of the replayer into a report."""

import signal
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from overdub.explorer.compare.channels import channels, precedes_guess
from overdub.explorer.compare.early import EarlyBaseline
from overdub.explorer.compare.effects import effects
from overdub.explorer.compare.outputs import exact_outputs, mutated_outputs, settling_outputs
from overdub.explorer.compare.swap_use import with_unused_swaps
from overdub.explorer.compare.verdict import Caveats, Findings, with_verdict
from overdub.explorer.engine.driver import Driver, Run
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.model.options import Comparison
from overdub.explorer.model.report import Exit, Report, ThreadOrder, Verdict
from overdub.explorer.sandbox.mutation import Mutation, unchanged


def judge(
    driver: Driver,
    run: Run,
    mutation: Mutation | None,
    comparison: Comparison,
    cache: Path | None,
    early: EarlyBaseline | None = None,
) -> Report:
    recording = driver.recording
    in_order = run.end.finished and not run.results.reordered
    report = Report(
        Verdict.INCONCLUSIVE,
        run.results.counts,
        Exit(recording.status, run.results.status),
        truncated=recording.truncated,
        exact=mutation is None,
        guesses=run.guesses,
        host_files=run.host_files,
        warnings=(*recording.warnings, *run.warnings, *_warnings(driver, run, mutation)),
        thread_order=ThreadOrder.KEPT if in_order else ThreadOrder.CHANGED,
    )
    if not run.end.finished:
        return replace(report, reason=run.end.reason, stuck_at=run.end.event)
    try:
        findings = Findings()
        if recording.facts.parallel and mutation == unchanged(recording, driver.recorded):
            outputs = settling_outputs(driver, run, comparison)
        elif mutation:
            outputs, findings = mutated_outputs(driver, run, comparison, cache, early)
        else:
            outputs = exact_outputs(driver.plan, run, comparison)
        report = replace(report, outputs=outputs, effects=tuple(effects(run.results.surpluses)))
    except Inconclusive as error:
        return replace(report, reason=str(error), stuck_at=error.event)
    report = replace(report, exchanges=findings.exchanges, upstream=findings.upstream)
    report = with_verdict(
        report, replace(_caveats(driver, run, report), crossing=findings.crossing)
    )
    return with_unused_swaps(report, run, mutation, driver.recorded) if mutation else report


def _caveats(driver: Driver, run: Run, report: Report) -> Caveats:
    # SIGKILL from outside only cuts the log short, for a program that is about to go live.
    is_cut = report.truncated or bool(run.paused and report.exit.recorded == -signal.SIGKILL)
    end_unknown = is_cut and not run.results.ended_early
    if not run.results.guessed:
        return Caveats(end_unknown=end_unknown)
    # The channels' outputs come first.
    differs = any(
        output.decides and output.same is False and precedes_guess(channel, output, run)
        for channel, output in zip(channels(driver.plan, run), report.outputs, strict=False)
    )
    return Caveats(run.spool.guesses(), differs, end_unknown)


def _warnings(driver: Driver, run: Run, mutation: Mutation | None) -> Iterator[str]:
    for path in sorted(driver.recorded.changed):
        node = run.tree.nodes.get(path)
        if node and node.is_hollow and run.written.get(path):
            yield f"the recording does not hold what {path} began with, so an export has holes"

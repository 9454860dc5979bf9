"""Gives a second opinion on a change to a service, where the recorded order gave no pass."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from overdub.explorer.compare.astray import astray
from overdub.explorer.compare.baseline import Baseline, whole_baseline
from overdub.explorer.compare.effects import effects
from overdub.explorer.compare.evidence import Witness
from overdub.explorer.compare.failure import early_exit
from overdub.explorer.compare.swap_use import with_unused_swaps
from overdub.explorer.compare.tally import Tally
from overdub.explorer.compare.verdict import Caveats, with_verdict
from overdub.explorer.engine.driver import Driver, Run
from overdub.explorer.engine.shown import Shown
from overdub.explorer.engine.spool import Guess
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.model.options import Comparison
from overdub.explorer.model.report import Effect, EventCounts, Exit, Kind, Report, Role, Verdict
from overdub.explorer.sandbox.mutation import Mutation, unchanged
from overdub.explorer.steady.aligned import Aligned
from overdub.explorer.steady.control_answers import BACKGROUND
from overdub.explorer.steady.doubts import doubts
from overdub.explorer.steady.evidence import evidence
from overdub.explorer.steady.findings import Findings
from overdub.explorer.steady.outputs import Outputs
from overdub.explorer.steady.peers import Setting
from overdub.explorer.steady.performance import Performance, perform, perform_both
from overdub.explorer.steady.resumption import Beginning
from overdub.explorer.steady.script import Script
from overdub.explorer.steady.trial import Trial

if TYPE_CHECKING:
    from overdub.explorer.steady.tls.judge import TlsJudge


def judge_steadily(
    driver: Driver,
    run: Run,
    report: Report,
    mutation: Mutation,
    forward: Mapping[str, str],
    comparison: Comparison,
    cache: Path | None,
    witness: Witness | None,
) -> tuple[Report, Shown]:
    """`run` is the replay in the recorded order. Its `report` stands if there is no control.

    Also returns what to show: that of `run`, unless its TLS failed and a steady one's did not.
    """
    is_astray = bool(astray(driver.plan, run, report))
    is_adrift = is_astray or driver.recording.facts.parallel
    shown = Shown.of(run)
    try:
        baseline = whole_baseline(driver, cache)
        script = Script(driver, baseline, comparison)
        aligned = Aligned(driver.plan, script, baseline, run, report, comparison, is_adrift)
        # Its threads may really lock each other out in that order, whatever they do in another.
        if not run.end.finished and not aligned.crossed:
            return report, shown
        tls, begin_trial, _ = _control(driver, script, baseline, mutation, run, forward, comparison)
    except Inconclusive as error:
        if is_adrift:
            reason = f"{report.reason}\nno steady replay can decide: {error}"
            return replace(report, reason=reason), shown
        warning = f"noise could not be told from the change, for lack of a steady replay: {error}"
        return replace(report, warnings=(*report.warnings, warning)), shown

    try:
        trial = begin_trial()
        findings = Findings(trial, aligned)
    except Inconclusive as error:
        if report.verdict is Verdict.DIFFERENT_OUTPUT and report.failure:
            return report, shown
        reason = f"the candidate's steady replay did not finish: {error}"
        return replace(report, verdict=Verdict.INCONCLUSIVE, reason=reason, exchanges=None), shown
    report = _concluded(trial, findings, aligned, baseline, tls, witness)
    return report, tls.shown(trial) if tls and is_astray else shown


def judge_window(
    driver: Driver,
    beginnings: Sequence[Beginning],
    mutation: Mutation,
    forward: Mapping[str, str],
    comparison: Comparison,
    cache: Path | None,
    witness: Witness | None,
) -> tuple[Report, Shown | None]:
    """Judge by steady replays alone a start-up that is joined to a window: it has no one order."""
    recording = driver.recording
    ends = Exit(recording.status, None)
    report = Report(Verdict.INCONCLUSIVE, EventCounts(), ends, truncated=recording.truncated)
    try:
        baseline = whole_baseline(driver, cache)
        script = Script(driver, baseline, comparison, beginnings)
        if not script.answered:
            raise Inconclusive("no client gets an answer in it")
        tls, begin_trial, first = _control(
            driver, script, baseline, mutation, None, forward, comparison
        )
    except Inconclusive as error:
        reason = f"a changed program is judged by the exchanges of a window, but {error}"
        return replace(report, reason=reason), None
    aligned = Aligned(driver.plan, script, baseline, first.run, report, comparison, is_adrift=True)
    try:
        trial = begin_trial()
        report = _concluded(trial, Findings(trial, aligned), aligned, baseline, tls, witness)
    except Inconclusive as error:
        return replace(report, reason=f"a steady replay did not finish: {error}"), None
    return report, tls.shown(trial) if tls else Shown.of(trial.candidate.run)


def _control(
    driver: Driver,
    script: Script,
    baseline: Baseline,
    mutation: Mutation,
    run: Run | None,
    forward: Mapping[str, str],
    comparison: Comparison,
) -> tuple["TlsJudge | None", Callable[[], Trial], Performance]:
    """Run the original. Raises Inconclusive unless a candidate can be held against that run."""
    original, tls = unchanged(driver.recording, driver.recorded), None
    if baseline.tls:
        from overdub.explorer.steady.tls.judge import TlsJudge  # It is slow to load.

        tls = TlsJudge(driver, script, baseline, (original, mutation), run, forward)
        original, mutation = tls.programs
    if forward:
        first, rehearsed = perform(driver, script, original, Setting()), None
    else:
        first, rehearsed = perform_both(driver, script, original, mutation)
    if tls:
        tls.require_repeated(first)
    if doubt := next((one.text for one in first.guesses if not one.steers), None):
        raise Inconclusive(doubt)
    if script.answered and not any(reply.data for reply in first.replies):
        raise Inconclusive("the original answers no request there")
    programs = original, mutation
    return (
        tls,
        partial(Trial, driver, script, *programs, comparison, forward, first, rehearsed),
        first,
    )


def _concluded(
    trial: Trial,
    findings: Findings,
    aligned: Aligned,
    baseline: Baseline,
    tls: "TlsJudge | None",
    witness: Witness | None,
) -> Report:
    if tls:
        tls.amend(trial, findings, aligned)
    report = _report(trial, findings, aligned, baseline)
    if tls:
        report = tls.concluded(trial, report)
    if witness and report.exchanges:
        for one in evidence(trial, findings, aligned, report.exchanges.changed):
            witness(one)
    return report


def _report(trial: Trial, findings: Findings, aligned: Aligned, baseline: Baseline) -> Report:
    first, candidate = aligned.report, trial.candidate.run
    tally = _tally(trial, findings)
    guesses = (*(first.guesses if aligned.sound else ()), *(one.text for one in trial.new_guesses))
    report = replace(
        first,
        exit=_exit(trial, aligned),
        outputs=tuple(Outputs(trial, findings, aligned, baseline)),
        effects=_effects(trial, aligned),
        exchanges=tally.exchanges() if trial.comparison.decides(Kind.SOCKET, Role.CLIENT) else None,
        upstream=tally.upstream(),
        reason=None,
        stuck_at=None,
        guesses=tuple(dict.fromkeys(guesses)),
        host_files=tuple(dict.fromkeys((*first.host_files, *candidate.host_files))),
        warnings=tuple(_warnings(trial, first)),
        steady=True,
    )
    reasons = [Guess(one, steers=False) for one in dict.fromkeys(doubts(trial, findings, aligned))]
    is_cut_short = first.truncated and report.exit == first.exit
    report = with_verdict(report, Caveats(reasons, end_unknown=is_cut_short))
    if report.verdict is Verdict.IDENTICAL:
        report = replace(report, verdict=Verdict.SAME_OUTPUT)
    if aligned.crossed or report.verdict is Verdict.SAME_OUTPUT:
        report = replace(report, failure=None)
    if report.verdict is Verdict.DIFFERENT_OUTPUT and (status := _status_at_start(trial)):
        report = replace(report, failure=early_exit(candidate, status))
    return with_unused_swaps(report, candidate, trial.mutation, trial.driver.recorded)


def _status_at_start(trial: Trial) -> int | None:
    """The status of a candidate that gives up before any answer, with nothing made up for it."""
    status = trial.candidate.run.results.status
    if trial.unsure or status is None or status <= 0 or status == trial.control.run.results.status:
        return None
    is_silent = not any(reply.data for reply in trial.candidate.replies)
    return status if is_silent and trial.script.answered else None


def _tally(trial: Trial, findings: Findings) -> Tally:
    tally, requests = Tally(trial.comparison), trial.script.requests
    for request, finding in zip(requests, findings.of, strict=True):
        first = request.first
        if finding.reason:
            tally.undecided(first.title, request.route, finding.reason, request.name)
        elif finding.changes:
            tally.different(first.title, request.route, finding.changes, request.name)
        else:
            tally.same(bool(request.data), finding.ignored)
    for note, found in ((tally.added, trial.added), (tally.dropped, trial.dropped)):
        for one in found:
            during = None if one.exchange == BACKGROUND else requests[one.exchange].first.title
            note(trial.script.servers[one.address].address, one.question.title, during)
    return tally


def _exit(trial: Trial, aligned: Aligned) -> Exit:
    old, new = (one.run.results.status for one in (trial.control, trial.candidate))
    if old != new and not trial.unsure:
        return Exit(old, new)
    return aligned.report.exit if aligned.sound else Exit(trial.script.status, trial.script.status)


def _effects(trial: Trial, aligned: Aligned) -> tuple[Effect, ...]:
    if aligned.sound and aligned.report.effects:
        return aligned.report.effects
    return () if trial.unsure else tuple(effects(trial.surpluses))


def _warnings(trial: Trial, first: Report) -> Iterator[str]:
    unused = {swap.reason for swap in first.unused}
    yield from (warning for warning in first.warnings if warning not in unused)
    called = {server.address for server in trial.script.servers.values()}
    names = ", ".join(sorted(called)) or "nobody"
    for address in sorted(trial.forward.keys() - called):
        yield f"--forward names {address}, but the recording calls {names}"

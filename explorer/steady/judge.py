"""Gives a second opinion on a change to a service, where the recorded order gave no pass."""

import signal
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from overdub.abi.control import Surplus, SurplusKind
from overdub.explorer.compare.baseline import Baseline, whole_baseline
from overdub.explorer.compare.connections import connections
from overdub.explorer.compare.effects import effects
from overdub.explorer.compare.swap_use import with_unused_swaps
from overdub.explorer.compare.tally import Tally
from overdub.explorer.compare.verdict import Caveats, with_verdict
from overdub.explorer.engine.driver import Driver, Run
from overdub.explorer.engine.spool import Guess
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.model.options import Comparison
from overdub.explorer.model.report import Effect, Exit, Kind, Output, Report, Role, Verdict
from overdub.explorer.sandbox.mutation import Mutation, unchanged
from overdub.explorer.steady.aligned import Aligned
from overdub.explorer.steady.control_answers import BACKGROUND, Asking
from overdub.explorer.steady.findings import Finding, Findings
from overdub.explorer.steady.peers import Setting
from overdub.explorer.steady.performance import perform
from overdub.explorer.steady.script import Script
from overdub.explorer.steady.side_outputs import against_recording, between_runs
from overdub.explorer.steady.trial import Trial

_NOISE = "it differs only by time, chance or the order of requests"
_SAME_REQUESTS = "the same requests, on whichever connections"
_DROPPED_WRITE = "it leaves out a write, on which later answers may depend: "
_LEAST_SHARE = 0.9
"""Of an output's recorded size, what the original must write to count as having done that work."""


def judge_steadily(
    driver: Driver,
    run: Run,
    report: Report,
    mutation: Mutation,
    forward: Mapping[str, str],
    comparison: Comparison,
    cache: Path | None,
) -> Report:
    """`run` is the replay in the recorded order. Its `report` stands if there is no control."""
    try:
        baseline = whole_baseline(driver, cache)
        script = Script(driver, baseline.spool, comparison)
        aligned = Aligned(driver.plan, script, run, report, comparison)
        # Its threads may really lock each other out in that order, whatever they do in another.
        if not run.end.finished and not aligned.crossed:
            return report
        original = unchanged(driver.recording, driver.recorded)
        first = perform(driver, script, original, Setting())
        if doubt := next((one.text for one in first.guesses if not one.steers), None):
            raise Inconclusive(doubt)
        if script.answered and not any(reply.data for reply in first.replies):
            raise Inconclusive("the original answers no request there")
    except Inconclusive as error:
        warning = f"noise could not be told from the change, for lack of a steady replay: {error}"
        return replace(report, warnings=(*report.warnings, warning))

    try:
        trial = Trial(driver, script, original, mutation, comparison, forward, first)
        findings = Findings(trial, aligned)
    except Inconclusive as error:
        if report.verdict is Verdict.DIFFERENT_OUTPUT and report.failure:
            return report
        reason = f"the candidate's steady replay did not finish: {error}"
        return replace(report, verdict=Verdict.INCONCLUSIVE, reason=reason, exchanges=None)
    return _Opinion(trial, findings, aligned, baseline, run, report).report()


class _Opinion:
    def __init__(
        self,
        trial: Trial,
        findings: Findings,
        aligned: Aligned,
        baseline: Baseline,
        run: Run,
        first: Report,
    ) -> None:
        self._trial, self._aligned, self._baseline = trial, aligned, baseline
        self._findings, self._excused, self._run, self._first = (
            findings.of,
            findings.excused,
            run,
            first,
        )
        self._script, self._comparison = trial.script, trial.comparison
        self._note_dropped_writes()

    def report(self) -> Report:
        trial, first = self._trial, self._first
        candidate = trial.candidate.run
        tally = self._tally()
        known = set(first.guesses) if self._aligned.sound else set()
        report = replace(
            first,
            exit=self._exit(),
            outputs=(*self._peers(), *self._others()),
            effects=self._effects(),
            exchanges=tally.exchanges() if self._decides(Role.CLIENT) else None,
            upstream=tally.upstream(),
            reason=None,
            stuck_at=None,
            guesses=(*known, *(one.text for one in self._new_guesses() if one.text not in known)),
            host_files=tuple(dict.fromkeys((*first.host_files, *candidate.host_files))),
            warnings=tuple(self._warnings()),
            steady=True,
        )
        doubts = [Guess(text, steers=False) for text in dict.fromkeys(self._doubts())]
        report = with_verdict(report, Caveats(doubts, end_unknown=self._is_cut_short()))
        if report.verdict is Verdict.IDENTICAL:
            report = replace(report, verdict=Verdict.SAME_OUTPUT)
        if self._aligned.crossed or report.verdict is Verdict.SAME_OUTPUT:
            report = replace(report, failure=None)
        return with_unused_swaps(report, candidate, trial.mutation, trial.driver.recorded)

    def _decides(self, role: Role) -> bool:
        return self._comparison.decides(Kind.SOCKET, role)

    def _is_cut_short(self) -> bool:
        return self._first.truncated and self._exit() == self._first.exit

    def _note_dropped_writes(self) -> None:
        for one in self._unreported_writes():
            if one.exchange != BACKGROUND and not self._findings[one.exchange].changes:
                self._findings[one.exchange] = Finding(reason=_DROPPED_WRITE + one.question.title)

    def _unreported_writes(self) -> Iterator[Asking]:
        """The recorded answers that follow such a write are no longer those of a real server."""
        trial = self._trial
        for one in () if self._decides(Role.UPSTREAM) else trial.dropped:
            is_real = self._script.servers[one.address].address in trial.forward
            if one.question.writes and not is_real and one.exchange not in trial.undecided:
                yield one

    def _tally(self) -> Tally:
        tally, requests = Tally(self._comparison), self._script.requests
        for request, finding in zip(requests, self._findings, strict=True):
            first = request.first
            if finding.reason:
                tally.undecided(first.title, first.route, finding.reason, request.name)
            elif finding.changes:
                tally.different(first.title, first.route, finding.changes, request.name)
            else:
                tally.same(bool(request.data), finding.ignored)
        for note, found in ((tally.added, self._trial.added), (tally.dropped, self._trial.dropped)):
            for one in found:
                during = None if one.exchange == BACKGROUND else requests[one.exchange].first.title
                note(self._script.servers[one.address].address, one.question.title, during)
        return tally

    def _peers(self) -> Iterator[Output]:
        """The recorded connections, each with what the recorded order showed where that holds."""
        plan, trial = self._trial.driver.plan, self._trial
        before = {one.name: one for one in self._first.outputs if one.kind is Kind.SOCKET}
        changed = {
            self._script.servers[one.address].address for one in (*trial.added, *trial.dropped)
        }
        findings: dict[str, list[Finding]] = {}
        for request, finding in zip(self._script.requests, self._findings, strict=True):
            if not finding.is_same:
                findings.setdefault(request.name, []).append(finding)
        for one in connections(plan):
            if one.number not in self._script.played:
                continue
            size = plan.objects[one.number].output_size
            blank = Output(
                Kind.SOCKET, one.name, None, self._decides(one.role), size, role=one.role
            )
            output = before.get(one.name, blank)
            if one.role is Role.CLIENT:
                yield self._client(output, findings.get(one.name, []))
            elif one.address in changed and one.name == one.address:
                yield self._judged(output, False, "it gets other requests")
            else:
                yield self._upstream(output, one.address in changed)

    def _client(self, output: Output, findings: Sequence[Finding]) -> Output:
        if any(finding.changes for finding in findings):
            return self._judged(output, False, "some of its answers differ")
        if self._aligned.sound and not output.difference and not (findings and output.same):
            return output
        if findings:
            return self._judged(output, None, findings[0].reason)
        return self._judged(output, True, _NOISE)

    def _upstream(self, output: Output, is_changed: bool) -> Output:
        if self._aligned.sound and (output.same or not output.difference or is_changed):
            return output
        return self._judged(output, True, _SAME_REQUESTS)

    def _judged(self, output: Output, same: bool | None, note: str | None) -> Output:
        holds = not self._excused and (self._aligned.sound or output.role is Role.UPSTREAM)
        if same is False and output.same is False and holds:
            return output
        return replace(output, same=same, note=note, difference=None, exchange=None)

    def _others(self) -> Iterator[Output]:
        trial, comparison = self._trial, self._comparison
        plan, servers = trial.driver.plan, {one.address for one in self._script.servers.values()}
        played = {plan.objects[number].name for number in self._script.played}
        steady = between_runs(plan, trial.control.run, trial.candidate.run, comparison)
        repeated = against_recording(plan, self._baseline, trial.first.run, comparison)
        for output in self._first.outputs:
            if output.kind is Kind.SOCKET and (output.name in played or output.name in servers):
                continue
            key = output.kind, output.name
            found = steady.pop(key, None)
            yield self._other(output, found, repeated.get(key)) if output.decides else output
        for output in steady.values():
            yield output if output.same or not trial.unsure else self._in_doubt(output)

    def _other(self, aligned: Output, steady: Output | None, repeated: Output | None) -> Output:
        sound = self._aligned.sound or (not self._aligned.crossed and aligned.same is False)
        if sound and (aligned.same or not steady or (repeated and repeated.same)):
            return aligned
        if steady and not steady.same:
            is_new = steady.recorded_size is None and steady.kind is Kind.SOCKET
            return self._in_doubt(steady) if self._trial.unsure and not is_new else steady
        if steady and repeated and _does_the_work(repeated):
            return steady if aligned.same else replace(steady, note=_NOISE)
        return aligned if sound or aligned.same else self._in_doubt(aligned)

    def _in_doubt(self, output: Output) -> Output:
        note = "it differs, but the replay may have caused that"
        return replace(output, same=None, note=note, difference=None, exchange=None)

    def _exit(self) -> Exit:
        old, new = (one.run.results.status for one in (self._trial.control, self._trial.candidate))
        if old != new and not self._trial.unsure:
            return Exit(old, new)
        if self._aligned.sound:
            return self._first.exit
        return Exit(self._script.status, self._script.status)

    def _effects(self) -> tuple[Effect, ...]:
        if self._aligned.sound and self._first.effects:
            return self._first.effects
        return () if self._trial.unsure else tuple(effects(self._surpluses()))

    def _surpluses(self) -> list[Surplus]:
        counts: Counter[tuple[int, int, int]] = Counter()
        for sign, run in ((1, self._trial.candidate.run), (-1, self._trial.control.run)):
            for one in run.results.surpluses:
                counts[one.kind, one.what, one.whom] += sign * one.count
        return [Surplus(*one, count) for one, count in counts.items() if count]

    def _new_guesses(self) -> list[Guess]:
        return [
            one for one in self._trial.candidate.guesses if one not in self._trial.control.guesses
        ]

    def _doubts(self) -> Iterator[str]:
        trial, run = self._trial, self._run
        if not self._aligned.crossed:
            yield from (text for text, _ in run.spool.guesses())
        if trial.unsure:
            yield trial.unsure.reason
        if trial.undecided and not self._decides(Role.CLIENT):
            yield next(iter(trial.undecided.values()))
        yield from (one.text for one in self._new_guesses() if not one.steers)
        if any(one.kind == SurplusKind.CALL for one in self._surpluses()):
            yield "the candidate makes a call whose effect a replay cannot tell"
        yield from (
            _DROPPED_WRITE + one.question.title
            for one in self._unreported_writes()
            if one.exchange == BACKGROUND
        )
        if not self._aligned.sound:
            yield from self._gaps()

    def _gaps(self) -> Iterator[str]:
        """What the recorded program did and the control did not, so that nothing tests it."""
        first, status = self._trial.first, self._script.status
        if status not in (None, -signal.SIGKILL, first.run.results.status):
            yield "on its own, the original does not end as it did when recorded"
        asked = {(one.address, one.question.shape) for one in first.questions.asked}
        for key, server in self._script.servers.items():
            if server.upstream.pushed:
                yield f"{server.address} sent messages unasked, which only the recorded order has"
            for question, *_ in () if server.mute else server.answers:
                if not question.session and (key, question.shape) not in asked:
                    yield f"on its own, the original never asks {server.address} {question.title}"
                    break

    def _warnings(self) -> Iterator[str]:
        unused = {swap.reason for swap in self._first.unused}
        yield from (warning for warning in self._first.warnings if warning not in unused)
        called = {server.address for server in self._script.servers.values()}
        names = ", ".join(sorted(called)) or "nobody"
        for address in sorted(self._trial.forward.keys() - called):
            yield f"--forward names {address}, but the recording calls {names}"


def _does_the_work(repeated: Output) -> bool:
    return (repeated.replayed_size or 0) >= _LEAST_SHARE * (repeated.recorded_size or 0)

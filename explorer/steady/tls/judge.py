"""Brings what TLS has shown into the verdict of the steady replays."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace

from cryptography.utils import CryptographyDeprecationWarning

from overdub.explorer.compare.astray import in_doubt
from overdub.explorer.compare.baseline import Baseline
from overdub.explorer.engine.driver import Driver, Run
from overdub.explorer.engine.shown import Shown
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.model.report import Kind, Report, Role, Verdict
from overdub.explorer.protocols.question import Question
from overdub.explorer.sandbox.mutation import Mutation
from overdub.explorer.steady.aligned import Aligned
from overdub.explorer.steady.control_answers import BACKGROUND, Asking, askings
from overdub.explorer.steady.findings import Finding, Findings
from overdub.explorer.steady.peers import Setting
from overdub.explorer.steady.performance import Performance, perform
from overdub.explorer.steady.script import Script
from overdub.explorer.steady.side_outputs import between_runs
from overdub.explorer.steady.tls.cast import Cast
from overdub.explorer.steady.tls.review import Review, leaves, review
from overdub.explorer.steady.trial import Trial
from overdub.explorer.tls.session import NEVER

_RETRIES = 4
"""An output that holds the length of one signature is then nearly always seen to vary."""


class TlsJudge:
    """`programs` are the original and the candidate. `run` is the one in the recorded order.

    It gives `script` its cast. Raises Inconclusive.
    """

    def __init__(
        self,
        driver: Driver,
        script: Script,
        baseline: Baseline,
        programs: tuple[Mutation, Mutation],
        run: Run | None,
        forward: Mapping[str, str],
    ) -> None:
        self._script = script
        # Bundles hold old roots, and libraries hold old keys.
        with warnings.catch_warnings(action="ignore", category=CryptographyDeprecationWarning):
            cast = Cast(driver.plan, baseline.tls, programs, run.upper.taken if run else {})
            self.programs = (
                cast.prepared(programs[0], driver.new_folder()),
                cast.prepared(programs[1], driver.new_folder(), real=forward),
            )
            """As they must be to trust the cast."""
        self._cast = script.cast = cast
        self._review = Review()

    def require_repeated(self, control: Performance) -> None:
        """Raises Inconclusive if the original does not take our peers for the recorded ones."""
        for socket, served in control.handshakes.served.items():
            session = self._cast.sessions[socket]
            if NEVER not in session.handshake_ends and served.outcome.startswith("alert"):
                pinned = "; it may pin its clients' certificates" * bool(session.client_chain)
                raise Inconclusive(f"the original refuses our TLS client: {served.outcome}{pinned}")
        calls = control.handshakes.called
        for address in sorted(calls.keys() - _heard_by(control) if calls else ()):
            answers = self._script.servers[address].answers
            if calls[address].used and any(one.question.session for one in answers):
                raise Inconclusive(_declines("the original", address))
            if calls[address].unused and answers:
                raise Inconclusive(leaves("the original", address))

    def amend(self, trial: Trial, findings: Findings, aligned: Aligned) -> None:
        cast, runs = self._cast, (trial.control.handshakes, trial.candidate.handshakes)
        self._review = found = review(cast, *runs, trial.comparison)
        found.excuses += _declined_logins(trial)
        self._note_forwarding(trial)
        for address, title in found.added:
            question = Question(title, (), title)
            trial.added.append(Asking(address, question, None, BACKGROUND, 0, 0))
        sockets = {trial.driver.plan.objects[one].name: one for one in cast.sessions}
        for request in trial.script.requests:
            if (socket := sockets.get(request.name)) is None:
                continue
            finding, opaque = findings.of[request.number], cast.sessions[socket].opaque
            if socket in found.broken and (finding.reason or trial.unsure):
                continue  # The program may have ended for lack of an answer.
            if changes := found.changes.get(socket):
                others = () if socket in found.broken else finding.changes
                findings.of[request.number] = Finding((*changes, *others))
            elif opaque and not finding.is_same and not aligned.is_complete:
                findings.of[request.number] = Finding(reason=f"its TLS cannot be played: {opaque}")

    def concluded(self, trial: Trial, report: Report) -> Report:
        doubts, excuses = self._review.doubts, self._review.excuses
        if report.verdict is Verdict.DIFFERENT_OUTPUT:
            reasons = excuses or _left_to_chance(trial, report)
            return in_doubt(report, reasons) if reasons else report
        if report.verdict is Verdict.INCONCLUSIVE:
            doubts = [*excuses, *doubts, *filter(None, [report.reason])]
        reason = "\n".join(dict.fromkeys(doubts))
        return replace(report, verdict=Verdict.INCONCLUSIVE, reason=reason) if doubts else report

    def shown(self, trial: Trial) -> Shown:
        """The candidate's steady replay. It may have copied twins into its files."""
        run, restored = trial.candidate.run, self._cast.trust.restored
        return Shown(run.spool, lambda: restored(run.upper.written(), trial.driver.new_folder()))

    def _note_forwarding(self, trial: Trial) -> None:
        if not (relayed := trial.forward.keys() & self._cast.hosts.keys()):
            return
        dropped, trial.dropped = trial.dropped, askings(trial.script.store)
        trial.dropped.extend(one for one in dropped if one.address not in relayed)
        for address in sorted(relayed):
            unseen = f"TLS to {address} is forwarded untouched, so nobody sees"
            self._review.excuses.append(
                f"something differs, but {unseen} whether the real server answers as recorded"
            )
            if trial.comparison.decides(Kind.SOCKET, Role.UPSTREAM):
                self._review.doubts.append(f"{unseen} its requests: use --only clients")


def _declined_logins(trial: Trial) -> Iterator[str]:
    control, candidate = trial.control, trial.candidate
    if not candidate.handshakes.called:
        return
    logged_in = {one.address for one in control.questions.asked if one.question.session}
    lost = logged_in & {one.address for one in candidate.questions.dropped}
    for address in sorted(lost - _heard_by(candidate)):
        if (called := candidate.handshakes.called.get(address)) and called.used:
            yield _declines("the candidate", address)


def _left_to_chance(trial: Trial, report: Report) -> list[str]:
    """Our peers' keys are new in each run, and a log may show that. Then it proves nothing."""
    differing = {
        (one.kind, one.name) for one in report.outputs if one.decides and one.same is False
    }
    ends_alike = report.exit.recorded == report.exit.replayed and not report.effects
    if not ends_alike or any(kind is Kind.SOCKET for kind, _ in differing):
        return []
    steady = set(differing)
    for _ in range(_RETRIES):
        again = perform(trial.driver, trial.script, trial.original, Setting())
        outputs = between_runs(trial.driver.plan, trial.first.run, again.run, trial.comparison)
        steady -= {key for key, output in outputs.items() if not output.same}
        if not steady:
            why = "differs, but it depends on the keys of each TLS handshake"
            return [f"{name} {why}" for _, name in sorted(differing)]
    return []


def _heard_by(run: Performance) -> set[str]:
    """The upstreams to which it put a question of its own accord."""
    questions = run.questions
    missed = (one for _, one in questions.missed)
    return {one.address for some in (questions.asked, questions.added, missed) for one in some}


def _declines(who: str, address: str) -> str:
    return (
        f"{who} does not log in to the stand-in for {address}: it may insist on channel binding,"
        " which only the real server can give"
    )

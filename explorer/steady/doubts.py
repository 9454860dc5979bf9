"""Why steady replays earn no pass, even if every output is the same."""

import signal
from collections.abc import Iterator

from overdub.abi.control import SurplusKind
from overdub.explorer.model.report import Kind, Role
from overdub.explorer.protocols.question import Question
from overdub.explorer.steady.aligned import Aligned
from overdub.explorer.steady.control_answers import BACKGROUND
from overdub.explorer.steady.durations import rescaled
from overdub.explorer.steady.findings import DROPPED_WRITE, Findings
from overdub.explorer.steady.likeness import outline
from overdub.explorer.steady.script import Server
from overdub.explorer.steady.trial import Trial


def doubts(trial: Trial, findings: Findings, aligned: Aligned) -> Iterator[str]:
    clients_decide = trial.comparison.decides(Kind.SOCKET, Role.CLIENT)
    if not aligned.crossed:
        yield from (text for text, _ in aligned.run.spool.guesses())
    if trial.unsure:
        yield trial.unsure.reason
    if trial.undecided and not clients_decide:
        yield next(iter(trial.undecided.values()))
    yield from (one.text for one in trial.new_guesses if not one.steers)
    if any(one.kind == SurplusKind.CALL for one in trial.surpluses):
        yield "the candidate makes a call whose effect a replay cannot tell"
    for one in trial.unreported_writes():
        if one.exchange == BACKGROUND:
            yield DROPPED_WRITE + trial.named(one.question)
    for one in findings.raced_writes[:1]:
        yield f"while requests overlap, it writes something else: {trial.named(one.question)}"
    passes = clients_decide and all(finding.is_same for finding in findings.of)
    if passes and findings.durations and not trial.forward:
        yield from rescaled(trial, findings.durations)
    if trial.candidate.questions.renaming:
        yield from filter(None, [trial.other_ids.doubt(trial.candidate)])
    if aligned.sound:
        return
    yield from _gaps(trial)
    if findings.lost and (asking := findings.lost.questions.get(BACKGROUND)):
        yield f"on its own, the original {findings.lost.complaint(asking)}"
    for request in () if clients_decide else trial.script.requests:
        if findings.repetition.fails(request.number):
            yield f"{request.route}: {findings.repetition.complaint(request.number)}"
            break


def _gaps(trial: Trial) -> Iterator[str]:
    """What the recorded program did and the control did not, so that nothing tests it."""
    first, status = trial.first, trial.script.status
    if status not in (None, -signal.SIGKILL, first.run.results.status):
        yield "on its own, the original does not end as it did when recorded"
    for server in trial.script.servers.values():
        if server.upstream.pushed:
            yield f"{server.address} sent messages unasked, which only the recorded order has"
        if not server.mute and (one := _never_asked(server, first.questions.used[server.key])):
            yield f"on its own, the original never asks {server.address} {trial.named(one)}"


def _never_asked(server: Server, used: bytearray) -> Question | None:
    """A recorded question of which no like one was asked. A cache may well spare some."""

    def questions(given: bool) -> Iterator[Question]:
        found = (server.answers[at] for at, one in enumerate(used) if one == given)
        return (one.question for one in found if one.asked and not one.question.session)

    def kind(question: Question) -> int:
        return hash((question.shape, *map(outline, question.values[:1])))

    asked = set() if all(used) else set(map(kind, questions(True)))
    return next((one for one in questions(False) if kind(one) not in asked), None)

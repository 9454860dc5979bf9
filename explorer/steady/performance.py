"""One steady replay, and what came of it."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from overdub.explorer.engine.conversation import Outside
from overdub.explorer.engine.driver import Driver, Run
from overdub.explorer.engine.spool import Guess
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.sandbox.mutation import Mutation
from overdub.explorer.steady.peers import Peers, Setting
from overdub.explorer.steady.rehearsal import Rehearsal
from overdub.explorer.steady.replies import Replies
from overdub.explorer.steady.script import Script
from overdub.explorer.steady.tls.handshakes import Handshakes
from overdub.explorer.steady.upstreams import Questions


@dataclass(frozen=True)
class Performance:
    run: Run
    replies: Replies
    began: Sequence[int]
    """When each exchange did, or 0."""
    times: Sequence[int]
    questions: Questions
    timeouts: Sequence[int]
    guesses: Mapping[Guess, int]
    """Each with the latest exchange at that time."""
    handshakes: Handshakes


def perform(driver: Driver, script: Script, program: Mutation, setting: Setting) -> Performance:
    """Raises Inconclusive if the replay does not finish."""
    with ExitStack() as stack:
        players = _Players(stack, script, setting)
        (run,) = driver.steady((program, players.outside))
    return players.performance(run)


def perform_both(
    driver: Driver, script: Script, original: Mutation, mutation: Mutation
) -> tuple[Performance, Performance | None]:
    """The control, and the candidate's run against it if a rehearsal has given that."""
    with ExitStack() as stack:
        control, candidate = (_Players(stack, script, Setting()) for _ in range(2))
        rehearsal = Rehearsal(candidate.outside, candidate.peers, control.peers)
        first, second = driver.steady((original, control.outside), (mutation, rehearsal))
    holds = second.end.finished and rehearsal.holds()
    return control.performance(first), candidate.performance(second) if holds else None


class _Players:
    """Of one run. They finish when `stack` is closed."""

    def __init__(self, stack: ExitStack, script: Script, setting: Setting) -> None:
        self.peers, self._handshakes = Peers(script, setting), Handshakes()
        self.outside: Outside = self.peers
        stack.callback(self.peers.finish)
        if script.cast:
            from overdub.explorer.steady.tls.layer import TlsLayer  # It is slow to load.

            self.outside = TlsLayer(self.peers, script.cast, setting.forward, self._handshakes)
            stack.callback(self.outside.finish)

    def performance(self, run: Run) -> Performance:
        if not run.end.finished:
            raise Inconclusive(run.end.reason, run.end.event)
        peers = self.peers
        return Performance(
            run,
            peers.clients.replies,
            peers.began,
            peers.times,
            peers.upstreams.questions,
            peers.timeouts,
            {one: peers.guessed_at.get(one.text, -1) for one in run.spool.guesses()},
            self._handshakes,
        )

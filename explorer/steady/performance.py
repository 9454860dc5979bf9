"""One steady replay, and what came of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from overdub.explorer.engine.driver import Driver, Run
from overdub.explorer.engine.spool import Guess
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.sandbox.mutation import Mutation
from overdub.explorer.steady.peers import Peers, Setting
from overdub.explorer.steady.replies import Replies
from overdub.explorer.steady.script import Script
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


def perform(driver: Driver, script: Script, program: Mutation, setting: Setting) -> Performance:
    """Raises Inconclusive if the replay does not finish."""
    peers = Peers(script, setting)
    try:
        run = driver.steady(program, peers)
    finally:
        peers.finish()
    if not run.end.finished:
        raise Inconclusive(run.end.reason, run.end.event)
    guesses = {one: peers.guessed_at.get(one.text, -1) for one in run.spool.guesses()}
    replies, questions = peers.clients.replies, peers.upstreams.questions
    return Performance(run, replies, peers.began, peers.times, questions, peers.timeouts, guesses)

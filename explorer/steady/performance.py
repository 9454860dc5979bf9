"""One steady replay, and what came of it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from overdub.explorer.engine.conversation import Outside
from overdub.explorer.engine.driver import Driver, Run
from overdub.explorer.engine.spool import Guess
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.sandbox.mutation import Mutation
from overdub.explorer.steady.peers import Peers, Setting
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
    peers, handshakes = Peers(script, setting), Handshakes()
    with _outside(script, setting, peers, handshakes) as outside:
        run = driver.steady(program, outside)
    if not run.end.finished:
        raise Inconclusive(run.end.reason, run.end.event)
    guesses = {one: peers.guessed_at.get(one.text, -1) for one in run.spool.guesses()}
    replies, questions = peers.clients.replies, peers.upstreams.questions
    return Performance(
        run, replies, peers.began, peers.times, questions, peers.timeouts, guesses, handshakes
    )


@contextmanager
def _outside(
    script: Script, setting: Setting, peers: Peers, handshakes: Handshakes
) -> Iterator[Outside]:
    with ExitStack() as stack:
        stack.callback(peers.finish)
        if not script.cast:
            yield peers
            return
        from overdub.explorer.steady.tls.layer import TlsLayer  # It is slow to load.

        layer = TlsLayer(peers, script.cast, setting.forward, handshakes)
        stack.callback(layer.finish)
        yield layer

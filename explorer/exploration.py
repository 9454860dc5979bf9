"""Joins the search to the replayer. Importing it loads networkx."""

import struct
from dataclasses import dataclass
from pathlib import Path

from overdub.explorer.control import Ending, Inconclusive
from overdub.explorer.driver import Driver, Run
from overdub.explorer.mutation import Mutation
from overdub.explorer.report import EventCounts
from overdub.explorer.search import Advisor, Candidate, Divergence, Outcome, search
from overdub.explorer.search_log import SearchLog

_DIVERGENCE = struct.Struct("<QIHHII")
_CANDIDATE = struct.Struct("<IHH??Bx")


def explore(
    driver: Driver, mutation: Mutation, save_in: Path | None, log: SearchLog | None = None
) -> tuple[Run, dict[str, int]]:
    """Return the best mutated run, and the search's statistics."""

    def runner(advisor: Advisor) -> Outcome[Run]:
        run = driver.mutated(mutation, _Guide(advisor), save_in)
        retry = run.end.ending is not Ending.FAILED
        return Outcome(run, run.results.counts, run.end.finished, retry)

    found = search(runner, log=log)
    return found.outcome.result, found.statistics


@dataclass(frozen=True)
class _Guide:
    advisor: Advisor

    def decide(self, divergence: bytes, counts: EventCounts) -> tuple[int, bool] | None:
        decision = self.advisor.decide(_parse(divergence), counts)
        return None if decision is None else (decision.value, decision.rule)

    def regret(self, situation: int) -> None:
        self.advisor.regret(situation)


def _parse(data: bytes) -> Divergence:
    try:
        situation, task, call, flags, streak, count = _DIVERGENCE.unpack_from(data)
        candidates = tuple(
            Candidate(*_CANDIDATE.unpack_from(data, _DIVERGENCE.size + index * _CANDIDATE.size))
            for index in range(count)
        )
    except struct.error:
        raise Inconclusive("the replayer sent a malformed divergence") from None
    return Divergence(situation, task, call, flags, streak, candidates)

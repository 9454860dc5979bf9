"""Joins the search to the replayer."""

import itertools
from contextlib import closing
from pathlib import Path

from overdub.abi.control import Ending
from overdub.explorer.engine.driver import Driver, Run
from overdub.explorer.replay.backtracking import Backtracker, chosen_policy
from overdub.explorer.sandbox.mutation import Mutation
from overdub.explorer.search.guide import SearchGuide
from overdub.explorer.search.log import SearchLog
from overdub.explorer.search.search import Advisor, RunEnd, search


def explore(
    driver: Driver, mutation: Mutation, save_in: Path | None, log: SearchLog | None, share: float
) -> tuple[Run, dict[str, int]]:
    """Return the best mutated run, and the search's statistics.

    Runs after the first end within `share` of the timeout.
    """
    backtracker = Backtracker(driver, mutation, chosen_policy())
    runs = itertools.count()

    def runner(advisor: Advisor) -> RunEnd[Run]:
        with driver.watch.within(share if next(runs) else None):
            if save_in or driver.live:
                run = driver.mutated(mutation, SearchGuide(advisor), save_in)
            else:
                run = backtracker.run(advisor)
        has_failed = run.end.ending is Ending.FAILED
        retry = not has_failed and not driver.watch.has_used(share)
        return RunEnd(run, run.results.counts, run.end.finished, retry, has_failed and share < 1)

    with closing(backtracker):
        found = search(runner, log=log)
    return found.outcome.result, found.statistics

"""Joins the search to the replayer."""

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

    No further run begins after `share` of the timeout.
    """
    backtracker = Backtracker(driver, mutation, chosen_policy())

    def runner(advisor: Advisor) -> RunEnd[Run]:
        if save_in or driver.live:
            run = driver.mutated(mutation, SearchGuide(advisor), save_in)
        else:
            run = backtracker.run(advisor)
        retry = run.end.ending is not Ending.FAILED and not driver.watch.has_used(share)
        return RunEnd(run, run.results.counts, run.end.finished, retry)

    with closing(backtracker):
        found = search(runner, log=log)
    return found.outcome.result, found.statistics

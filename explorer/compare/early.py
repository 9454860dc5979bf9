"""Work for the comparison that another core does while the changed program runs."""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace

from overdub.abi.plan import STDERR, STDOUT
from overdub.explorer.compare.baseline import Baseline, new_baseline
from overdub.explorer.compare.roles import outside_clients
from overdub.explorer.engine.beside import Beside
from overdub.explorer.engine.driver import Driver
from overdub.explorer.engine.watch import INTERVAL, Watch
from overdub.explorer.model.options import Comparison
from overdub.explorer.model.report import Kind, Role

EarlyBaseline = Beside[Baseline]

_LEAST_EVENTS = 20_000
"""A shorter replay takes less time than its sandbox."""
_SPOOLED = {STDOUT: 0, STDERR: 0}


@contextmanager
def early_baseline(driver: Driver, comparison: Comparison) -> Iterator[EarlyBaseline | None]:
    """Makes the recorded run's files again, if the comparison is sure to need them."""

    def make(watch: Watch) -> Baseline:
        return new_baseline(replace(driver, watch=watch), _SPOOLED)

    is_needed = comparison.decides(Kind.FILE) and driver.recorded.changed
    if is_needed and _pays(driver) and not driver.recording.facts.parallel:
        with Beside(driver.watch, make) as early:
            yield early
    else:
        yield None


def early_counts(driver: Driver, comparison: Comparison) -> AbstractContextManager[object]:
    """Counts the clients' requests, until the block ends."""

    def count(watch: Watch) -> None:
        # The replayer asks most as it starts, and each answer would wait for the interpreter.
        if watch.cancelled.wait(INTERVAL):
            return
        from overdub.explorer.compare.counts import count_ahead

        count_ahead(driver.plan, outside_clients(driver.plan), watch.cancelled.is_set)

    is_needed = comparison.decides(Kind.SOCKET, Role.CLIENT) and any(outside_clients(driver.plan))
    return Beside(driver.watch, count) if is_needed and _pays(driver) else nullcontext()


def _pays(driver: Driver) -> bool:
    return driver.recording.event_count >= _LEAST_EVENTS and len(os.sched_getaffinity(0)) > 1


def baseline_with(
    driver: Driver, spool_from: Mapping[int, int], early: EarlyBaseline | None
) -> Baseline:
    """The early one, if it has those outputs. Raises Inconclusive."""
    if early and spool_from.keys() <= _SPOOLED.keys():
        return early.result()
    if early:
        early.cancel()
    return new_baseline(driver, spool_from)

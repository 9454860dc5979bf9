"""Work for the comparison that another core does while the changed program runs."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from overdub.abi.plan import STDERR, STDOUT, ObjectFlags, ObjectKind
from overdub.explorer.compare.baseline import Baseline, new_baseline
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


@contextmanager
def early_counts(driver: Driver, comparison: Comparison) -> Iterator[None]:
    """Counts the clients' requests, until the block ends."""
    over = threading.Event()

    def count(_: Watch) -> None:
        # The replayer asks most as it starts, and each answer would wait for the interpreter.
        if over.wait(INTERVAL):
            return
        from overdub.explorer.compare.counts import count_ahead

        sockets = driver.plan.objects.of_kinds(ObjectKind.SOCKET)
        clients = (one.number for one in sockets if ObjectFlags.ACCEPTED in one.flags)
        count_ahead(driver.plan, clients, over.is_set)

    with ExitStack() as stack:
        if comparison.decides(Kind.SOCKET, Role.CLIENT) and _pays(driver):
            stack.enter_context(Beside(driver.watch, count))
            stack.callback(over.set)
        yield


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

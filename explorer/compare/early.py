"""Makes the recorded run's files again while the changed program runs, on another core."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from overdub.abi.plan import STDERR, STDOUT
from overdub.explorer.compare.baseline import Baseline, new_baseline
from overdub.explorer.engine.driver import Driver
from overdub.explorer.model.options import Comparison
from overdub.explorer.model.report import Kind

if TYPE_CHECKING:
    from concurrent.futures import Executor

_LEAST_EVENTS = 20_000
"""A shorter replay takes less time than its sandbox."""
_SPOOLED = {STDOUT: 0, STDERR: 0}


class EarlyBaseline:
    def __init__(self, driver: Driver, pool: "Executor") -> None:
        self._watch, self._own_watch = driver.watch, driver.watch.beside()
        self._made = pool.submit(new_baseline, replace(driver, watch=self._own_watch), _SPOOLED)

    def covering(self, spool_from: Mapping[int, int]) -> Baseline | None:
        """Return it, if it has those outputs. Raises Inconclusive."""
        if self._own_watch.is_cancelled or not spool_from.keys() <= _SPOOLED.keys():
            self.cancel()
            return None
        while not self._made.done():
            self._watch.wait()
        return self._made.result()

    def cancel(self) -> None:
        """Return once its sandbox is gone."""
        if not self._made.done():
            self._own_watch.is_cancelled = True
            self._made.exception()


@contextmanager
def early_baseline(driver: Driver, comparison: Comparison) -> Iterator[EarlyBaseline | None]:
    """There is one only if the comparison is sure to need it."""
    recording = driver.recording
    is_needed = comparison.decides(Kind.FILE) and driver.recorded.changed
    pays = recording.event_count >= _LEAST_EVENTS and len(os.sched_getaffinity(0)) > 1
    if not is_needed or not pays or recording.facts.parallel:
        yield None
        return
    from concurrent.futures import ThreadPoolExecutor  # It is slow to load.

    with ThreadPoolExecutor(1) as pool:
        early = EarlyBaseline(driver, pool)
        try:
            yield early
        finally:
            early.cancel()

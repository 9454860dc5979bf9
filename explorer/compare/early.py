"""Makes the recorded run's files again while the changed program runs, on another core."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from overdub.abi.plan import STDERR, STDOUT
from overdub.explorer.compare.baseline import Baseline, new_baseline
from overdub.explorer.engine.beside import Beside
from overdub.explorer.engine.driver import Driver
from overdub.explorer.engine.watch import Watch
from overdub.explorer.model.options import Comparison
from overdub.explorer.model.report import Kind

EarlyBaseline = Beside[Baseline]

_LEAST_EVENTS = 20_000
"""A shorter replay takes less time than its sandbox."""
_SPOOLED = {STDOUT: 0, STDERR: 0}


@contextmanager
def early_baseline(driver: Driver, comparison: Comparison) -> Iterator[EarlyBaseline | None]:
    """There is one only if the comparison is sure to need the files."""

    def make(watch: Watch) -> Baseline:
        return new_baseline(replace(driver, watch=watch), _SPOOLED)

    recording = driver.recording
    is_needed = comparison.decides(Kind.FILE) and driver.recorded.changed
    pays = recording.event_count >= _LEAST_EVENTS and len(os.sched_getaffinity(0)) > 1
    if is_needed and pays and not recording.facts.parallel:
        with Beside(driver.watch, make) as early:
            yield early
    else:
        yield None


def baseline_with(
    driver: Driver, spool_from: Mapping[int, int], early: EarlyBaseline | None
) -> Baseline:
    """The early one, if it has those outputs. Raises Inconclusive."""
    if early and spool_from.keys() <= _SPOOLED.keys():
        return early.result()
    if early:
        early.cancel()
    return new_baseline(driver, spool_from)

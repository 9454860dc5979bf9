"""Samples the resident memory of a whole tree of processes."""

import time

from overdub.explorer.host.usage import process_tree, resident
from overdub.tools.bench.processes import Job

_MOST_SAMPLES = 12_000


def peak(job: Job, status: int = 0) -> int:
    """Watch `job` to its end, and return the most bytes that it and its descendants held."""
    most = 0
    # An ended process has no memory, but stays in /proc until `wait` collects it.
    while time.monotonic() < job.started + job.limit and resident(job.process.pid):
        most = max(most, held(job))
        time.sleep(job.limit / _MOST_SAMPLES)
    job.wait(status)
    return most


def held(job: Job) -> int:
    """The bytes that `job` and its descendants hold now."""
    return sum(map(resident, process_tree(job.process.pid)))

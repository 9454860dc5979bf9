"""Samples the resident memory of a whole tree of processes."""

import re
import time
from contextlib import suppress
from pathlib import Path

from overdub.tools.bench.family import GONE, family
from overdub.tools.bench.processes import TIME_LIMIT, Job

_INTERVAL = 0.01


def peak(job: Job) -> int:
    """Watch `job` to its end, and return the most bytes that it and its descendants held."""
    most = 0
    # An ended process has no memory, but stays in /proc until `wait` collects it.
    while time.monotonic() < job.started + TIME_LIMIT and _resident(job.process.pid):
        most = max(most, held(job))
        time.sleep(_INTERVAL)
    job.wait()
    return most


def held(job: Job) -> int:
    """The bytes that `job` and its descendants hold now."""
    return sum(map(_resident, family(job.process.pid)))


def _resident(pid: int) -> int:
    """The proportional set size, so that a page which the tree shares is counted once."""
    with suppress(*GONE):
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
        if size := re.search(r"^Pss: +(\d+) kB", rollup, re.MULTILINE):
            return int(size[1]) * 1024
    return 0

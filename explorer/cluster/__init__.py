"""Runs independent tasks: in this process, in local Dask workers, or on a Dask cluster.

    def size_of(task: Task, blob: Blob) -> int:
        return task.fetch(blob).stat().st_size

    with open_cluster(scheduler) as cluster:
        size, worker = cluster.run(size_of, cluster.ship(path))

Dask takes long to load, so that waits until a cluster is opened.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from overdub.explorer.cluster.blobs import Blob
from overdub.explorer.cluster.tasks import (
    Cancelled,
    Cluster,
    ClusterError,
    Done,
    InProcess,
    Scratch,
    Task,
    WorkerLost,
)
from overdub.logfmt.errors import BadInput

__all__ = [
    "Blob",
    "Cancelled",
    "Cluster",
    "ClusterError",
    "Done",
    "Scratch",
    "Task",
    "WorkerLost",
    "cores",
    "open_cluster",
]


def cores() -> int:
    return len(os.sched_getaffinity(0))


@contextmanager
def open_cluster(
    scheduler: str | None = None,
    jobs: int | None = None,
    *,
    isolated: bool = False,
    native: bool = False,
) -> Iterator[Cluster]:
    """Join the cluster of `scheduler`, or else start `jobs` workers, by default one for each core.

    One job needs no worker, and runs in the caller's thread unless it must be `isolated`.
    Nor do `native` tasks, whose work is done outside Python: each gets a thread.
    """
    if jobs is not None and jobs < 1:
        raise BadInput(f"the number of jobs must be at least 1, not {jobs}")
    if scheduler is not None:
        from overdub.explorer.cluster.client import joined

        with joined(scheduler, jobs) as cluster:
            yield cluster
    elif (count := jobs or cores()) > 1 and native and not isolated:
        from overdub.explorer.cluster.threads import Threads

        yield Threads(count)
    elif count > 1 or isolated:
        from overdub.explorer.cluster.local import started

        with started(count) as cluster:
            yield cluster
    else:
        yield InProcess()

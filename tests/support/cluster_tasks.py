"""Tasks for the cluster's tests. Workers import them from here."""

import os
import signal
import time
from pathlib import Path


def square(task, number):
    task.tell(number)
    return number * number


def fail(task, error):
    raise error


def die(task, folder, times):
    """Kill the worker, unless that has been done `times` times."""
    deaths = len(list(folder.iterdir()))
    if deaths < times:
        (folder / str(deaths)).write_text(task.worker)
        os.kill(os.getpid(), signal.SIGKILL)
    return deaths


def linger(task, mark):
    """Run until cancelled, and then leave a mark."""
    task.tell("started")
    try:
        while True:
            task.check()
            time.sleep(0.01)
    finally:
        mark.touch()


def send_back(task, blob):
    """Move a blob to the outbox, and say whether the sender's own copy can be seen."""
    Path(task.fetch(blob)).rename(task.outbox / "copy")
    return blob.path.exists()

"""The folders in which the workers of one machine keep what a client's tasks share.

They hold a recording's outputs. The client removes its own, and the workers do if it has died.
"""

import fcntl
import os
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

PREFIX = "overdub-shared-"
IDLE = 60.0
"""Seconds without a task, after which a folder goes. A later task only has to fill it again."""

_timers: dict[Path, threading.Timer] = {}


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Make the folder if need be, and keep it for the length of the block."""
    for other in folder.parent.glob(f"{PREFIX}*"):  # Their workers may have died too.
        _remove_if_idle(other)
    with ExitStack() as stack:
        stack.callback(_remove_later, folder)
        while True:
            folder.mkdir(0o700, exist_ok=True)
            with suppress(FileNotFoundError):
                fd = stack.enter_context(_locked(folder, fcntl.LOCK_SH))
                if os.path.samestat(os.fstat(fd), folder.stat()):
                    break
        try:
            yield
        finally:
            os.utime(fd)


def _remove_later(folder: Path) -> None:
    if earlier := _timers.pop(folder, None):
        earlier.cancel()
    timer = _timers[folder] = threading.Timer(1.1 * IDLE, _remove_if_idle, [folder])
    timer.daemon = True
    timer.start()


def _remove_if_idle(folder: Path) -> None:
    with suppress(OSError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB) as fd:
        if time.time() - os.fstat(fd).st_mtime >= IDLE:
            _timers.pop(folder, None)
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _locked(folder: Path, operation: int) -> Iterator[int]:
    fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(fd, operation)
        yield fd
    finally:
        os.close(fd)

"""The part that runs in a Dask worker.

A worker cannot call its client, so it speaks through the scheduler's events. The client answers
by running the functions at the end of this file.
"""

import os
import pickle
import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask.config
from dask.utils import parse_bytes
from distributed import Worker, get_worker

from overdub.about import VERSION
from overdub.explorer.cluster import blobs, shared
from overdub.explorer.cluster.blobs import Blob, Layout
from overdub.explorer.cluster.tasks import Cancelled, ClusterError, Scratch, Task
from overdub.explorer.host.scratch import private_directory

_CACHE_SIZE = "10GB"
_POLL = 0.02
_COMPLETE = "complete"
_fetching = threading.Lock()
"""One thread at a time uses the cache, so that none asks for what another is receiving."""


@dataclass(frozen=True)
class Order:
    """One attempt at a task."""

    key: str
    topic: str
    version: str
    remote: bool
    """The worker cannot see the client's files."""
    wants_outbox: bool
    call: bytes
    """The function and its arguments, pickled. Another version might misread them."""


@dataclass(frozen=True)
class Wanted:
    """A worker's request for contents."""

    worker: str
    folder: str
    layouts: dict[str, Layout]


@dataclass(frozen=True)
class Told:
    message: object


@dataclass(frozen=True)
class Receipt:
    value: Any
    worker: str
    outbox: Blob | None
    """The client collects it, and then discards it."""


def execute(order: Order) -> Receipt:
    worker = get_worker()
    if order.version != VERSION:
        raise ClusterError(f"{worker.address} has overdub {VERSION}, and not {order.version}")
    function, arguments = pickle.loads(order.call)
    with private_directory(Path(worker.local_directory), "task-") as folder:
        task = (_RemoteTask if order.remote else _LocalTask)(worker, order, folder)
        with task.held:
            value = function(task, *arguments)
        task.check()
        outbox = None
        if order.wants_outbox:
            kept = task.outbox.rename(tempfile.mkdtemp(prefix="outbox-", dir=folder.parent))
            outbox = blobs.describe(kept) if order.remote else Blob(kept)
    return Receipt(value, worker.address, outbox)


class _LocalTask(Task):
    def __init__(self, worker: Worker, order: Order, folder: Path) -> None:
        self._worker, self._order, self._folder = worker, order, folder
        self.worker = worker.address
        self.held = ExitStack()
        self.outbox = folder / "outbox"
        self.outbox.mkdir(0o700)

    def check(self) -> None:
        # Dask cannot stop a thread. It marks the task, whether its client let go of it or died.
        state = self._worker.state.tasks.get(self._order.key)
        if state is None or state.state == "cancelled" or self._worker.status.name == "closing":
            raise Cancelled

    def tell(self, message: object) -> None:
        self._send(Told(message))

    def _send(self, event: Told | Wanted) -> None:
        self._worker.log_event(self._order.topic, [self._order.key, pickle.dumps(event)])


class _RemoteTask(_LocalTask):
    def fetch(self, blob: Blob) -> Path:
        cache = Path(self._worker.local_directory, "overdub-contents")
        destination = Path(tempfile.mkdtemp(dir=self._folder), blob.path.name or "root")
        self._wait(lambda: _fetching.acquire(blocking=False))
        try:
            cache.mkdir(0o700, exist_ok=True)
            layouts = blob.layouts.items()
            if missing := {name: layout for name, layout in layouts if not _renew(cache / name)}:
                self._receive(blob, missing, cache)
            blobs.unpack(blob, cache, destination)
            blobs.evict(cache, parse_bytes(dask.config.get("overdub.cache-size", _CACHE_SIZE)))
        finally:
            _fetching.release()
        return destination

    def folder(self, scratch: Scratch) -> Path:
        path = _shared(self._worker, scratch.name)
        self.held.enter_context(shared.holding(path))
        return path

    def _receive(self, blob: Blob, layouts: dict[str, Layout], cache: Path) -> None:
        incoming = Path(tempfile.mkdtemp(dir=self._folder))
        self._send(Wanted(self.worker, str(incoming), layouts))
        self._wait((incoming / _COMPLETE).exists)
        for digest in layouts:
            if blobs.digest_of(incoming / digest) != digest:
                raise ClusterError(f"{blob.sources[digest]} changed while it was being sent")
            (incoming / digest).rename(cache / digest)

    def _wait(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self.check()
            time.sleep(_POLL)


def _renew(path: Path) -> bool:
    """Mark cached contents as just used, and say whether they are there."""
    try:
        os.utime(path)
    except FileNotFoundError:
        return False
    return True


def _shared(worker: Worker, name: str) -> Path:
    """The workers of one machine keep their directories side by side."""
    return Path(worker.local_directory).parent / name


def complete(folder: str) -> None:
    Path(folder, _COMPLETE).touch()


def discard(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)


def discard_shared(name: str, dask_worker: Worker) -> None:
    discard(_shared(dask_worker, name))

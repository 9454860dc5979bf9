"""Runs tasks through a Dask scheduler."""

import logging
import os
import pickle
import queue
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from distributed import Client, Future, KilledWorker
from distributed.utils import silence_logging_cmgr
from distributed.versions import VersionMismatchWarning

from overdub.about import VERSION
from overdub.explorer.cluster import blobs, shared, worker
from overdub.explorer.cluster.blobs import Blob
from overdub.explorer.cluster.tasks import (
    Cancelled,
    Cluster,
    ClusterError,
    Done,
    Listener,
    Scratch,
    T,
    WorkerLost,
    move_contents,
)
from overdub.explorer.cluster.threads import Concurrent
from overdub.explorer.cluster.worker import Order, Receipt, Told, Wanted
from overdub.explorer.host.scratch import private_directory
from overdub.logfmt.errors import BadInput

CONNECT_PATIENCE = 10.0
WORKER_PATIENCE = 120.0
"""Seconds that a task waits while the cluster has no worker at all."""

_ATTEMPTS = 4
"""For transfers that break off. The scheduler itself retries a task whose worker dies."""
_IN_FLIGHT = 256
_POLL = 0.1
_CENSUS = 2.0
"""Seconds between two counts of the workers."""


class _Broken(Exception):
    """A transfer to or from a worker broke off."""


@dataclass(frozen=True)
class _Execution:
    """Unpickling this executes the order, so that overdub is first imported inside the task.

    The scheduler then needs no overdub. A worker that lacks it fails the task, where it would
    otherwise shut down over a message that it cannot read.
    """

    order: Order

    def __reduce__(self) -> tuple[object, ...]:
        return worker.execute, (self.order,)


class Dask(Concurrent):
    """Its workers see this machine's files."""

    remote = False

    def __init__(self, client: Any, slots: int, health: Callable[[], None] | None = None) -> None:
        """At most `slots` tasks of one `gather` are submitted at a time."""
        super().__init__(slots)
        self.client, self._health = client, health
        self._topic = f"overdub-{uuid.uuid4().hex}"
        self._mailboxes: dict[str, queue.SimpleQueue[bytes | None]] = {}
        self._counted = self._staffed = time.monotonic()
        self.client.subscribe_topic(self._topic, self._deliver)

    def run(
        self,
        function: Callable[..., T],
        *arguments: object,
        listen: Listener | None = None,
        into: Path | None = None,
        stop: threading.Event | None = None,
    ) -> Done[T]:
        call = pickle.dumps((function, arguments))
        for _ in range(_ATTEMPTS):
            key = f"overdub-{uuid.uuid4().hex}"
            order = Order(key, self._topic, VERSION, self.remote, bool(into), call)
            try:
                receipt = self._attempt(order, listen, stop or threading.Event())
                if into and receipt.outbox:
                    self._collect(receipt.worker, receipt.outbox, into)
                return Done(receipt.value, receipt.worker)
            except _Broken as error:
                trouble = error
        raise WorkerLost(f"{_ATTEMPTS} transfers broke off, the last with {trouble}")

    def _attempt(self, order: Order, listen: Listener | None, stop: threading.Event) -> Receipt:
        if stop.is_set():
            raise Cancelled
        mailbox = self._mailboxes[order.key] = queue.SimpleQueue()
        self._census(renew=len(self._mailboxes) == 1)
        future = self.client.submit(
            pickle.loads, pickle.dumps(_Execution(order)), key=order.key, pure=False
        )
        try:
            future.add_done_callback(lambda _: mailbox.put(None))
            while not (future.done() and mailbox.empty()):
                if stop.is_set():
                    raise Cancelled
                self._census()
                try:
                    data = mailbox.get(timeout=_POLL)
                except queue.Empty:
                    continue
                match data and pickle.loads(data):
                    case Told(message) if listen:
                        listen(message)
                    case Wanted() as wanted:
                        self._supply(wanted, stop)
            return _result(future)
        finally:
            del self._mailboxes[order.key]
            future.release()

    def _deliver(self, event: tuple[float, tuple[str, bytes]]) -> None:
        _, (key, data) = event
        if (mailbox := self._mailboxes.get(key)) is not None:
            mailbox.put(data)

    def _census(self, renew: bool = False) -> None:
        """Raise ClusterError if nothing is left to do the work."""
        if self._health:
            self._health()
        if self.client.status != "running":
            raise ClusterError("lost the connection to the scheduler")
        now = time.monotonic()
        if renew:
            self._staffed = now
        if now - self._counted < _CENSUS:
            return
        self._counted = now
        with suppress(OSError):
            if self.client.nthreads():
                self._staffed = now
        if now - self._staffed > WORKER_PATIENCE:
            raise ClusterError(f"the scheduler has had no worker for {WORKER_PATIENCE:g} s")

    def _supply(self, wanted: Wanted, stop: threading.Event) -> None:
        raise ClusterError(f"{wanted.worker} asked for files that were never shipped")

    def _collect(self, address: str, outbox: Blob, into: Path) -> None:
        move_contents(outbox.path, into)
        worker.discard(outbox.path)


class Remote(Dask):
    """Its workers get files by their hashes, and keep them for later tasks."""

    remote = True

    def __init__(self, client: Any, slots: int) -> None:
        super().__init__(client, slots)
        self._sources: dict[str, str] = {}
        self.sent: list[int] = []
        """The bytes of each message that carried contents to a worker."""

    def ship(self, path: str | os.PathLike[str]) -> Blob:
        blob = blobs.describe(Path(path))
        self._sources.update(blob.sources)
        return blob

    @contextmanager
    def scratch(self) -> Iterator[Scratch]:
        name = shared.PREFIX + uuid.uuid4().hex
        try:
            yield Scratch(name)
        finally:
            if self.client.status == "running":
                with suppress(OSError):
                    self.client.run(worker.discard_shared, name, on_error="ignore")

    def _supply(self, wanted: Wanted, stop: threading.Event) -> None:
        for spans in blobs.batches(wanted.layouts):
            if stop.is_set():
                raise Cancelled
            try:
                pieces = blobs.read_spans(self._sources, spans)
            except OSError as error:
                raise BadInput(f"cannot send {error.filename}: {error.strerror}") from None
            self._on(wanted.worker, blobs.write_spans, wanted.folder, spans, pieces)
            self.sent.append(sum(map(len, pieces)))
        self._on(wanted.worker, worker.complete, wanted.folder)

    def _collect(self, address: str, outbox: Blob, into: Path) -> None:
        sources = outbox.sources
        with private_directory(into.absolute().parent, ".overdub-") as stage:
            for spans in blobs.batches(outbox.layouts):
                needed = {span.digest: sources[span.digest] for span in spans}
                pieces = self._on(address, blobs.read_spans, needed, spans)
                blobs.write_spans(stage, spans, pieces)
            blobs.unpack(outbox, stage, stage / "outbox")
            move_contents(stage / "outbox", into)
        with suppress(_Broken):
            self._on(address, worker.discard, outbox.path)

    def _on(self, address: str, function: Callable[..., T], *arguments: object) -> T:
        try:
            # The scheduler would keep dialling a worker that it knows to be gone.
            if address not in self.client.nthreads():
                raise _Broken(f"{address}, which has left")
            result: T = self.client.run(function, *arguments, workers=[address])[address]
        except (OSError, futures.CancelledError) as error:
            raise _Broken(f"{address}: {error}") from None
        return result


@contextmanager
def joined(scheduler: str, jobs: int | None) -> Iterator[Cluster]:
    # Dask logs a traceback for each trouble, which is also raised here in plain words.
    with silence_logging_cmgr(logging.CRITICAL):
        client = _connect(scheduler)
        try:
            yield Remote(client, jobs or _IN_FLIGHT)
        finally:
            client.close()


class _Client(Client):
    """Dask leaves a client open if its address is malformed, and it then hangs Python's exit."""

    def start(self, **options: Any) -> None:
        try:
            super().start(**options)  # type: ignore[no-untyped-call]
        except Exception:
            self.close()  # type: ignore[no-untyped-call]
            raise


def _connect(scheduler: str) -> Any:
    if not scheduler.rpartition("://")[2].partition(":")[0]:
        raise BadInput(f"a scheduler's address is like tcp://HOST:8786, not {scheduler!r}")
    try:
        with warnings.catch_warnings(category=VersionMismatchWarning, action="ignore"):
            return _Client(scheduler, timeout=CONNECT_PATIENCE, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError) as error:
        cause = error.__cause__ or error
        raise BadInput(f"cannot reach a Dask scheduler at {scheduler}: {cause}") from None


def _result(future: "Future[Receipt]") -> Receipt:
    try:
        receipt: Receipt = future.result()
    except KilledWorker as error:
        count = error.allowed_failures + 1
        raise WorkerLost(f"{count} workers in a row died while they had this task") from None
    except futures.CancelledError as error:
        reason = getattr(error, "reason", None) or "cancelled"
        raise ClusterError(f"the scheduler dropped a task: {reason.replace('-', ' ')}") from None
    except ImportError as error:
        raise ClusterError(f"overdub is not installed for every worker: {error}") from None
    except Cancelled:
        raise _Broken("a worker that was closing") from None
    return receipt

"""Runs tasks side by side, each from a thread of the caller's process."""

import queue
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent import futures

from overdub.explorer.cluster.tasks import Cancelled, Cluster, InProcess, Item, T

_POLL = 0.1


class Concurrent(Cluster):
    """At most `slots` tasks of one `gather` are under way at a time."""

    def __init__(self, slots: int) -> None:
        self._slots = slots

    def gather(
        self,
        call: Callable[[Item, threading.Event], T],
        items: Iterable[Item],
        stop: threading.Event | None = None,
    ) -> Generator[tuple[int, T]]:
        ending = threading.Event()
        finished: queue.SimpleQueue[futures.Future[T]] = queue.SimpleQueue()
        pool = futures.ThreadPoolExecutor(self._slots, "overdub")
        try:
            pending = {pool.submit(call, item, ending): index for index, item in enumerate(items)}
            for future in pending:
                future.add_done_callback(finished.put)
            while pending:
                if stop and stop.is_set():
                    raise Cancelled
                try:
                    future = finished.get(timeout=_POLL)
                except queue.Empty:
                    continue
                yield pending.pop(future), future.result()
        finally:
            ending.set()
            pool.shutdown(cancel_futures=True)


class Threads(Concurrent, InProcess):
    """For tasks that spend their time waiting for a program. It takes no time to start."""

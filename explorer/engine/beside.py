"""Work on another core, such as a second replay."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Generic, TypeVar

from overdub.explorer.engine.watch import Watch

_T = TypeVar("_T")


class Beside(AbstractContextManager["Beside[_T]"], Generic[_T]):
    """Starts `work` in a thread, under the limits of `watch`. Leaving the block cancels it."""

    def __init__(self, watch: Watch, work: Callable[[Watch], _T]) -> None:
        from concurrent.futures import ThreadPoolExecutor  # It is slow to load.

        self._watch, self._own_watch = watch, watch.beside()
        self._pool = ThreadPoolExecutor(1)
        self._outcome = self._pool.submit(work, self._own_watch)

    def __exit__(self, *_: object) -> None:
        self.cancel()

    def result(self) -> _T:
        """Wait for it, and raise what it raised."""
        while not self._outcome.done():
            self._watch.wait()
        return self._outcome.result()

    def cancel(self) -> None:
        """Return once the thread has ended."""
        self._own_watch.cancelled.set()
        self._pool.shutdown()

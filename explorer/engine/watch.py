"""Shows a replay's progress, and decides when it has taken too long or too much."""

import copy
import select
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

from overdub.explorer.engine.control import ControlBlock
from overdub.explorer.host.limits import Limits, Meter, OverLimit
from overdub.explorer.model.errors import Inconclusive

Progress = Callable[[str, int, int], None]
"""Takes the stage ("preparing", "replaying" or "comparing"), events done, and their total."""

INTERVAL = 0.1
"""Seconds between two looks at a run."""
PATIENCE = 60.0
"""Seconds that a run may spend at one event, besides SLOWDOWN times the recorded duration."""
SLOWDOWN = 10
FILLS_THE_DISK = "no progress, while it writes"
"""So begins the reason, the replayer's too, when a program logs an error round after round."""


class Watch:
    """Its timeout starts when it is made, and covers all runs."""

    def __init__(
        self, timeout: float | None, progress: Progress | None, limits: Limits | None = None
    ) -> None:
        self.meter = Meter(limits or Limits.parse())
        self.stalled: float | None = None
        """For how many seconds the run had stood still, if that is why it was stopped."""
        self.cancelled = threading.Event()
        self._timeout = timeout
        self._share: float | None = None
        self._progress = progress
        self._started = time.monotonic()
        self.begin("replaying", 0, 0)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def beside(self) -> Self:
        """Return one for a run in another thread, with the same limits, which shows nothing."""
        other = copy.copy(self)
        other._progress, other.cancelled = None, threading.Event()
        return other

    def has_used(self, share: float) -> bool:
        """Whether that much of the timeout has passed."""
        return self._timeout is not None and self.seconds > share * self._timeout

    @contextmanager
    def within(self, share: float | None) -> Iterator[None]:
        """Meanwhile, a run must stop once that much of the timeout has passed."""
        self._share = share
        try:
            yield
        finally:
            self._share = None

    def show(self, stage: str, done: int, total: int) -> None:
        if self._progress:
            self._progress(stage, done, total)

    def begin(self, stage: str, total: int, duration: float, echo: bool = False) -> None:
        """Start on a run of `total` events, whose recording took `duration` seconds."""
        self._stage, self._total, self._echo = stage, total, echo
        self._patience = PATIENCE + SLOWDOWN * duration
        self._reached = 0
        self._moved = time.monotonic()
        self._looked = self._moved - INTERVAL

    def check(self, run: ControlBlock) -> None:
        """Raise Inconclusive if the run must stop."""
        reached = run.reached
        if self.cancelled.is_set():
            raise Inconclusive("it is no longer needed", reached)
        now = time.monotonic()
        if now - self._looked < INTERVAL:
            return
        self._looked = now
        if reached > self._reached or (self._echo and _reader_is_behind()):
            self._reached, self._moved = reached, now
        self.show(self._stage, min(reached, self._total), self._total)
        still = now - self._moved
        if self._timeout is not None and self.seconds > self._timeout:
            self.stalled = still if still > min(self._timeout / 2, PATIENCE) else None
            raise Inconclusive(f"timed out after {self._timeout:g} s", reached)
        if self._share is not None and self.has_used(self._share):
            raise Inconclusive("it has had its share of the time", reached)
        if self._timeout is None and still > self._patience:
            self.stalled = still
            reason = f"no progress for {self._patience:.0f} s; --timeout allows more"
            raise Inconclusive(reason, reached)
        try:
            self.meter.check()
        except OverLimit as error:
            reason = error.with_remedy()
            if error.resource == "disk" and 2 * run.looped > error.used:
                reason = f"{FILLS_THE_DISK}: {reason}"
            raise Inconclusive(reason, run.reached) from None

    def wait(self) -> None:
        """Spend a moment waiting for another process. Raise Inconclusive once time is up."""
        self.show("comparing", 0, self._total)
        if self._timeout is not None and self.seconds > self._timeout:
            raise Inconclusive(f"timed out after {self._timeout:g} s")
        time.sleep(INTERVAL / 10)


def _reader_is_behind() -> bool:
    """A pager that holds back the program's output is no fault of the replay."""
    outputs = select.poll()
    for fd in (1, 2):
        outputs.register(fd, select.POLLOUT)
    return len(outputs.poll(0)) < 2

"""Decides which checkpoints to keep."""

import time
from bisect import bisect_left, insort
from collections.abc import Callable
from dataclasses import dataclass

from overdub.abi.debug import Ask
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.travel.stepper import Stepper
from overdub.explorer.travel.wire import Halt, Moment

DEFAULT_BUDGET = 1 << 30
_MAX_COUNT = 128
_MIN_INTERVAL = 0.02
"""Seconds of replay between two checkpoints."""
_MAX_SHARE = 0.04
"""Of the replay's time, for saving them."""


@dataclass(frozen=True)
class Checkpoint:
    slot: int
    halt: Halt

    @property
    def moment(self) -> Moment:
        return self.halt.here.moment


def _moment(checkpoint: Checkpoint) -> Moment:
    return checkpoint.moment


class Checkpoints:
    """They lie densely around the latest one saved, and ever more sparsely away from it.

    Together they hold at most `budget` bytes, but for those that are pinned and the latest. Only
    a checkpoint that has just been saved knows what the others hold, so the budget can be passed
    until the next by what the program writes meanwhile.
    """

    def __init__(self, stepper: Stepper, budget: int) -> None:
        self._stepper = stepper
        self._budget = budget
        self._kept: list[Checkpoint] = []
        self._pinned: set[int] = set()
        self._bound = 0
        self.interval = _MIN_INTERVAL

    def __len__(self) -> int:
        return len(self._kept)

    def save(self, halt: Halt, pinned: bool = False) -> Checkpoint:
        used = {checkpoint.slot for checkpoint in self._kept}
        saved = Checkpoint(min(set(range(len(used) + 1)) - used), halt)
        started = time.monotonic()
        while (size := self._stepper.ask(Ask.SAVE_CHECKPOINT, saved.slot)) < 0:
            if not self._drop_one(saved):
                raise Inconclusive("there is no memory or process left for a checkpoint")
        # One that waited for the processor must not thin out the next hundred.
        wanted = (time.monotonic() - started) / _MAX_SHARE
        self.interval = max(_MIN_INTERVAL, min(wanted, 2 * self.interval))
        insort(self._kept, saved, key=_moment)
        if pinned:
            self._pinned.add(saved.slot)
        self._bound += size
        self._fit(saved)
        return saved

    def restore(self, checkpoint: Checkpoint) -> Halt:
        self._stepper.ask(Ask.RESTORE_CHECKPOINT, checkpoint.slot)
        return checkpoint.halt

    def before(self, moment: Moment) -> Checkpoint:
        """The latest that is earlier, or else the first."""
        return self._kept[max(bisect_left(self._kept, moment, key=_moment) - 1, 0)]

    def drop(self, unwanted: Callable[[Checkpoint], bool]) -> None:
        for checkpoint in [checkpoint for checkpoint in self._kept if unwanted(checkpoint)]:
            self._stepper.ask(Ask.DROP_CHECKPOINT, checkpoint.slot)
            self._kept.remove(checkpoint)
            self._pinned.discard(checkpoint.slot)

    def weigh(self) -> int:
        """The bytes that they hold. A page that the running program shares counts in part."""
        return sum(self._stepper.ask(Ask.WEIGH_CHECKPOINT, kept.slot) for kept in self._kept)

    def _fit(self, latest: Checkpoint) -> None:
        if len(self._kept) > _MAX_COUNT:
            self._drop_one(latest)
        # Weighing walks every page table, so it waits until the budget may have been passed.
        while self._bound > self._budget:
            self._bound = self.weigh()
            excess = len(self._kept) * (1 - self._budget / max(self._bound, 1))
            if excess <= 0 or not all(self._drop_one(latest) for _ in range(int(excess) + 1)):
                return

    def _drop_one(self, latest: Checkpoint) -> bool:
        """Drop the one whose loss leaves the smallest gap, for its distance from `latest`."""
        ticks = [checkpoint.moment.tick for checkpoint in self._kept]
        ticks.append(2 * ticks[-1] if ticks else 0)
        losses = {
            kept.slot: (ticks[at + 1] - ticks[at - 1]) / (abs(ticks[at] - latest.moment.tick) + 1)
            for at, kept in enumerate(self._kept)
            if at and kept is not latest and kept.slot not in self._pinned
        }
        if losses:
            slot = min(losses, key=losses.__getitem__)
            self.drop(lambda checkpoint: checkpoint.slot == slot)
        return bool(losses)

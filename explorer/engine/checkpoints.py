"""Saves, restores and thins checkpoints, for the search and the debugger alike.

kernel/user/replay/checkpoint is the other half, and docs/checkpoints.md explains both.
"""

import errno
import itertools
import time
from bisect import insort
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from overdub.abi.control import NEVER, Do, Obeyed
from overdub.explorer.sandbox.snapshot import Irreversible, Snapshot

State = TypeVar("State")


class Engine(Protocol):
    """A replayer that is ready for directives."""

    def direct(self, what: Do, slot: int = 0, room: int = 0, fds: Sequence[int] = ()) -> None: ...

    def obeyed(self) -> Obeyed:
        """Wait for the answer to a directive. Raises Inconclusive if none comes."""


@dataclass(frozen=True)
class Policy:
    """How often a checkpoint is worth saving, and what all of them may hold."""

    memory: int
    count: int
    spacing: float
    """The least seconds of replay between two."""
    thrift: float = 25
    """After each attempt, the replay goes on for this many times as long as that took."""
    strict: bool = False
    """Keep to `memory` even if the program goes on to write all its pages. Otherwise those come on
    top until the next is saved, and one checkpoint may be larger than `memory` by itself."""


@dataclass(eq=False)
class Checkpoint(Generic[State]):
    engine: Engine
    slot: int
    position: int
    """How much replay it takes to get there, in any unit."""
    state: State
    """Its user's own."""
    size: int
    """The bytes that it held when it was weighed, or else the most that it can."""
    layer: Snapshot | None = None
    """The files that have names, if the replay keeps any."""
    pinned: bool = False


class Checkpoints(Generic[State]):
    """They lie densely around the latest one saved, and ever more sparsely away from it."""

    def __init__(self, policy: Policy) -> None:
        self.interval = policy.spacing
        """The seconds of replay after which another is due."""
        self._policy = policy
        self._kept: list[Checkpoint[State]] = []
        self._last_cost = 0.0

    def __iter__(self) -> Iterator[Checkpoint[State]]:
        """In the order of their positions."""
        return iter(list(self._kept))

    def __len__(self) -> int:
        return len(self._kept)

    def save(
        self,
        engine: Engine,
        position: int,
        state: Callable[[], State],
        *,
        layer: Callable[[int], Snapshot] | None = None,
        room: int = NEVER,
        pinned: bool = False,
    ) -> Checkpoint[State] | None:
        """Return None if the replay cannot be saved, or if that would copy more than `room` bytes.

        `layer` is given the process that keeps the checkpoint's descriptors.
        """
        began = time.monotonic()
        used = {kept.slot for kept in self._kept}
        slot = next(number for number in itertools.count() if number not in used)
        saved = None
        if answer := self._fork(engine, slot, room, position):
            try:
                files = layer(answer.keeper) if layer else None
                size = answer.size + (files.size if files else 0)
                if (files and files.size > room) or (
                    self._policy.strict and size > self._policy.memory
                ):
                    raise Irreversible("it would cost too much")
                saved = Checkpoint(engine, slot, position, state(), size, files, pinned)
                if files:
                    files.save()
                insort(self._kept, saved, key=lambda kept: kept.position)
            except (Irreversible, OSError):
                engine.direct(Do.DROP, slot)
                saved = None
        self._pace(time.monotonic() - began)
        if saved:
            self._fit(saved)
        return saved

    def restore(self, checkpoint: Checkpoint[State], fds: Sequence[int] = ()) -> None:
        """One with a layer needs its run halted first, and may raise Irreversible or OSError."""
        if checkpoint.layer:
            checkpoint.layer.restore()
        checkpoint.engine.direct(Do.RESTORE, checkpoint.slot, fds=fds)
        checkpoint.engine.obeyed()

    def drop(self, unwanted: Callable[[Checkpoint[State]], bool]) -> None:
        for checkpoint in self.forget(unwanted):
            checkpoint.engine.direct(Do.DROP, checkpoint.slot)

    def forget(self, lost: Callable[[Checkpoint[State]], bool]) -> list[Checkpoint[State]]:
        """Like `drop`, for those whose engine is at its end."""
        gone = list(filter(lost, self._kept))
        for checkpoint in gone:
            self._kept.remove(checkpoint)
            if checkpoint.layer:
                checkpoint.layer.discard()
        return gone

    def weigh(self) -> int:
        """The bytes that they hold. A page that the running program shares counts in part."""
        return sum(map(_weigh, self._kept))

    def _fork(self, engine: Engine, slot: int, room: int, position: int) -> Obeyed | None:
        while True:
            engine.direct(Do.SAVE, slot, room)
            if not (answer := engine.obeyed()).error:
                return answer
            if answer.error != errno.ENOMEM or not self._drop_one(position):
                return None

    def _pace(self, cost: float) -> None:
        """It goes by the quicker of two attempts, since one may have waited for the processor."""
        self.interval = max(self._policy.spacing, self._policy.thrift * min(cost, self._last_cost))
        self._last_cost = cost

    def _fit(self, latest: Checkpoint[State]) -> None:
        if len(self._kept) > self._policy.count:
            self._drop_one(latest.position, latest)
        # Weighing walks every page table, so it waits until the budget may have been passed.
        while self._size() > self._policy.memory:
            for kept in self._kept:
                if kept is not latest or not self._policy.strict:
                    kept.size = _weigh(kept)
            excess = len(self._kept) * (1 - self._policy.memory / max(self._size(), 1))
            if excess <= 0 or not all(
                self._drop_one(latest.position, latest) for _ in range(int(excess) + 1)
            ):
                return

    def _size(self) -> int:
        return sum(kept.size for kept in self._kept)

    def _drop_one(self, present: int, spared: Checkpoint[State] | None = None) -> bool:
        """Drop the one whose loss leaves the smallest gap, for its distance from `present`."""
        places = [0, *(kept.position for kept in self._kept)]
        places.append(2 * places[-1])
        losses = {
            kept: (places[at + 2] - places[at]) / (abs(kept.position - present) + 1)
            for at, kept in enumerate(self._kept)
            if kept is not spared and not kept.pinned
        }
        if losses:
            cheapest = min(losses, key=losses.__getitem__)
            self.drop(lambda kept: kept is cheapest)
        return bool(losses)


def _weigh(checkpoint: Checkpoint[State]) -> int:
    checkpoint.engine.direct(Do.WEIGH, checkpoint.slot)
    return checkpoint.engine.obeyed().size + (checkpoint.layer.size if checkpoint.layer else 0)

"""Finds a secret in a program's memory, by trying what looks random against a record.

A try takes some twenty microseconds, so the order of the candidates is everything. A library keeps
each connection's secret much as it kept the last: at the same address or near it, and among
much the same data. None of that is assumed. It is learnt from the finds.
"""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush, nlargest, nsmallest
from itertools import chain, islice, pairwise
from math import gcd
from typing import NamedTuple

from overdub.explorer.tls._sieve import MARGIN, Sieve
from overdub.explorer.tls.memory import PAGE, Memory

_MAX_FIRST_TRIES, _MAX_TRIES = 1_500_000, 300_000
"""For one secret. A family's first search cannot yet tell old values from new."""

_REMEMBERED, _MODELS = 8, 4
"""Of the latest finds, how many addresses are tried again, and how many surroundings compared."""
_TRIES_PER_CHUNK, _MAX_KEPT = 6, 1024
_PATIENCE = 16
"""Misses in a row, for a secret that has been found before."""
_STEPS, _MAX_STEP = (4, 1), 16
_NEAR, _CHUNK = 2 * PAGE, 32 * PAGE

_Candidate = tuple[int, bytes]
_Run = tuple[int, int]
"""How many candidates lie side by side, and the address of the first."""


class Goal(NamedTuple):
    label: str
    size: int
    test: Callable[[bytes], object]
    attempt: int
    """How often it has been looked for in vain."""
    is_old: bool
    """It may have existed before this connection."""


class Scene(NamedTuple):
    """A program that stands at a write. Moments are the numbers of events."""

    memory: Memory
    now: int
    since: int
    """When it read its peer's hello, on which the secrets depend."""
    family: Hashable
    """Connections of one family are likely to go through the same code."""


class _Find(NamedTuple):
    address: int
    surroundings: bytes


@dataclass
class _Habit:
    """What the searches for one kind of secret have shown."""

    finds: deque[_Find] = field(default_factory=lambda: deque(maxlen=_REMEMBERED))
    """Latest first."""
    misses: Counter[int] = field(default_factory=Counter)
    """In a row, by attempt."""

    def deserves_sweep(self, attempt: int) -> bool:
        """A secret that is never there, as in a proxy, is looked for ever more rarely."""
        misses = self.misses[attempt]
        is_power_of_four = misses.bit_count() == 1 and misses.bit_length() % 2 == 1
        return is_power_of_four or misses < (_PATIENCE if self.finds else 1)


class Hunter:
    def __init__(self) -> None:
        self._sieve = Sieve()
        self._families: dict[Hashable, dict[tuple[str, int], _Habit]] = {}

    def find(self, scene: Scene, goal: Goal) -> bytes | None:
        habits = self._families.setdefault(scene.family, {})
        limit = _MAX_TRIES if habits else _MAX_FIRST_TRIES
        habit = habits.setdefault((goal.label, goal.size), _Habit())
        scene = scene._replace(since=0) if goal.is_old else scene
        search = _Search(self._sieve, scene, goal.size, habit.finds)
        candidates = search.nearby()
        if habit.deserves_sweep(goal.attempt):
            candidates = chain(candidates, search.everywhere(limit))
        for address, value in islice(_distinct(candidates), limit):
            if goal.test(value):
                around = search.read(range(address, address + 1))
                habit.finds.appendleft(_Find(address, around[:MARGIN] + around[-MARGIN:]))
                habit.misses[goal.attempt] = 0
                return value
        habit.misses[goal.attempt] += 1
        return None


def _distinct(candidates: Iterable[_Candidate]) -> Iterator[_Candidate]:
    tried = set()
    for address, value in candidates:
        if value not in tried:
            tried.add(value)
            yield address, value


class _Search:
    """Gives the candidates for one secret, the likeliest first."""

    def __init__(self, sieve: Sieve, scene: Scene, size: int, finds: Sequence[_Find]) -> None:
        self._sieve, self._scene, self._size = sieve, scene, size
        self._addresses = [find.address for find in finds]
        self._models = b"".join(find.surroundings for find in islice(finds, _MODELS))
        self._step = gcd(_MAX_STEP, *self._addresses)
        self._waiting: list[tuple[int, int]] = []
        """A heap of addresses, by their likeness to the finds."""

    def nearby(self) -> Iterator[_Candidate]:
        if self._addresses:
            last = self._addresses[0]
            strides = (last + later - earlier for later, earlier in pairwise(self._addresses[:3]))
            yield from self._values((1, one) for one in chain([last], strides, self._addresses))
            for page in dict.fromkeys(one - one % PAGE for one in self._addresses[:_MODELS]):
                yield from self._lookalikes(range(page, page + _NEAR))

    def everywhere(self, limit: int) -> Iterator[_Candidate]:
        stretches = self._scene.memory.written()
        chunks = [one[at : at + _CHUNK] for one in stretches for at in range(0, len(one), _CHUNK)]
        if self._addresses:
            chunks.sort(key=lambda chunk: abs(chunk.start - self._addresses[0]))
            for chunk in chunks:
                yield from self._lookalikes(chunk)
            yield from self._best(_MAX_KEPT)
        # Long runs are ciphertext, certificates and compressed data.
        for step in dict.fromkeys((self._step, *_STEPS) if self._addresses else _STEPS):
            runs = (run for chunk in chunks for run in self._runs(chunk, step))
            yield from self._values(nsmallest(limit, runs), step)

    def read(self, starts: range) -> bytes:
        """The candidates that start there, and their margins. What is not mapped is zeros."""
        memory, length = self._scene.memory, len(starts) - 1 + self._size + MARGIN
        before = memory.read(starts.start - MARGIN, MARGIN).ljust(MARGIN, b"\0")
        return before + memory.read(starts.start, length).ljust(length, b"\0")

    def _lookalikes(self, starts: range) -> Iterator[_Candidate]:
        """Look there, then spend about as long on the best that have been seen anywhere."""
        moments = self._scene.since, self._scene.now
        data = self.read(starts)
        found = self._sieve.lookalikes(data, self._size, self._step, *moments, self._models)
        for likeness, offset in found if len(found) < _MAX_KEPT else nlargest(_MAX_KEPT, found):
            heappush(self._waiting, (-likeness, starts.start + offset))
        return self._best(_TRIES_PER_CHUNK)

    def _best(self, count: int) -> Iterator[_Candidate]:
        waiting = self._waiting
        return self._values((1, heappop(waiting)[1]) for _ in range(min(count, len(waiting))))

    def _runs(self, starts: range, step: int) -> list[_Run]:
        moments = self._scene.since, self._scene.now
        runs = self._sieve.runs(self.read(starts), self._size, step, *moments)
        return [(count, starts.start + offset) for count, offset in runs]

    def _values(self, runs: Iterable[_Run], step: int = 1) -> Iterator[_Candidate]:
        size = self._size
        for count, address in runs:
            data = self._scene.memory.read(address, (count - 1) * step + size)
            for at in range(0, len(data) - size + 1, step):
                yield address + at, data[at : at + size]

"""Finds a secret in a program's memory, by trying what looks random against a record.

A try takes about ten microseconds, so the order of the candidates is everything. A library keeps
each connection's secret much as it kept the last: at the same address or near it, with the same
alignment, between the same bytes. None of that is assumed. It is learnt from the finds.
"""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from heapq import nsmallest
from itertools import chain, islice, pairwise
from typing import NamedTuple, Self

from overdub.explorer.tls._sieve import Sieve
from overdub.explorer.tls.memory import PAGE, Memory

MAX_TRIES = 300_000
"""For one secret."""

_MARGIN, _WORD = 16, 4
_CHUNK = 64 * PAGE
_NEAR = (0, PAGE), (-PAGE, 0), (PAGE, 4 * PAGE), (4 * PAGE, 16 * PAGE)
"""Distances from the last find. Allocators mostly move upwards."""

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


class _Setting(NamedTuple):
    """How a secret lies in memory."""

    step: int
    phase: int = 0
    """Its address, modulo the step."""
    around: bytes = bytes(2 * _MARGIN)
    mask: bytes = bytes(2 * _MARGIN)
    """Of the bytes around it that count."""

    @classmethod
    def at(cls, memory: Memory, address: int, size: int) -> Self:
        around = memory.read(address - _MARGIN, _MARGIN) + memory.read(address + size, _MARGIN)
        return cls(64, address % 64, around.ljust(2 * _MARGIN, b"\0"), b"\xff" * 2 * _MARGIN)

    def common(self, other: Self) -> Self:
        step = self.step
        while (self.phase - other.phase) % step:
            step //= 2
        words = (slice(at, at + _WORD) for at in range(0, len(self.mask), _WORD))
        mask = (self.mask[w] if self.around[w] == other.around[w] else bytes(_WORD) for w in words)
        return self._replace(step=step, phase=self.phase % step, mask=b"".join(mask))


@dataclass
class _Habit:
    """What the searches for one kind of secret have shown."""

    setting: _Setting | None = None
    addresses: deque[int] = field(default_factory=lambda: deque(maxlen=8))
    """Of the latest finds, latest first."""
    misses: Counter[int] = field(default_factory=Counter)
    """In a row, by attempt."""

    def deserves_sweep(self, attempt: int) -> bool:
        """A secret that is never there, as in a proxy, is looked for ever more rarely."""
        misses = self.misses[attempt]
        return misses < 2 or (misses.bit_count() == 1 and misses.bit_length() % 2 == 1)


class Hunter:
    def __init__(self) -> None:
        self._sieve = Sieve()
        self._habits: dict[Hashable, _Habit] = {}

    def find(self, scene: Scene, goal: Goal) -> bytes | None:
        habit = self._habits.setdefault((scene.family, goal.label, goal.size), _Habit())
        search = _Search(self._sieve, scene._replace(since=0) if goal.is_old else scene, goal.size)
        candidates = search.nearby(habit)
        if habit.deserves_sweep(goal.attempt):
            candidates = chain(candidates, search.everywhere(habit))
        for address, value in islice(_distinct(candidates), MAX_TRIES):
            if goal.test(value):
                setting = _Setting.at(scene.memory, address, goal.size)
                habit.setting = habit.setting.common(setting) if habit.setting else setting
                habit.addresses.appendleft(address)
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
    def __init__(self, sieve: Sieve, scene: Scene, size: int) -> None:
        self._sieve, self._scene, self._size = sieve, scene, size

    def nearby(self, habit: _Habit) -> Iterator[_Candidate]:
        if not (setting := habit.setting):
            return
        last = habit.addresses[0]
        strides = (last + later - earlier for later, earlier in pairwise(habit.addresses))
        for address in dict.fromkeys(chain([last], strides, habit.addresses)):
            yield from self._values([(1, address)], 1)
        for start, stop in _NEAR:
            runs = self._runs(range(last + start, last + stop), setting)
            yield from self._values(runs, setting.step)

    def everywhere(self, habit: _Habit) -> Iterator[_Candidate]:
        stretches = list(self._scene.memory.written())
        chunks = [one[at : at + _CHUNK] for one in stretches for at in range(0, len(one), _CHUNK)]
        if setting := habit.setting:
            for chunk in sorted(chunks, key=lambda one: abs(one.start - habit.addresses[0])):
                yield from self._values(self._runs(chunk, setting), setting.step)
        # Long runs are ciphertext, certificates and compressed data.
        for step in _WORD, 1:
            runs = (run for chunk in chunks for run in self._runs(chunk, _Setting(step)))
            yield from self._values(nsmallest(MAX_TRIES, runs), step)

    def _runs(self, addresses: range, setting: _Setting) -> list[_Run]:
        """Of the candidates that start there. What cannot be read counts as zeros."""
        memory, size, scene = self._scene.memory, self._size, self._scene
        before = memory.read(addresses.start - _MARGIN, _MARGIN).rjust(_MARGIN, b"\0")
        length = len(addresses) + size + _MARGIN - 1
        data = before + memory.read(addresses.start, length).ljust(length, b"\0")
        step, phase, around, mask = setting
        first = _MARGIN + (phase - addresses.start) % step
        runs = self._sieve.runs(data, size, first, step, around, mask, scene.since, scene.now)
        return [(count, addresses.start - _MARGIN + offset) for count, offset in runs]

    def _values(self, runs: Iterable[_Run], step: int) -> Iterator[_Candidate]:
        size = self._size
        for count, address in runs:
            data = self._scene.memory.read(address, (count - 1) * step + size)
            for at in range(0, len(data) - size + 1, step):
                yield address + at, data[at : at + size]

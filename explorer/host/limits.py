"""Keeps a replay from taking the machine's memory, disk or processes.

The use of whole trees of processes is sampled. That needs no cgroup and no privilege, so it works
alike here, in the service and on any worker of a cluster.
"""

import os
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from overdub.explorer.host import headroom, usage
from overdub.explorer.model.sizes import read_size
from overdub.explorer.model.text import size
from overdub.logfmt.errors import BadInput, OverdubError

PROCESSES = 10_000
"""The default limit. A recording holds at most 8,192 tasks at once."""

_INTERVAL = 0.05
_DUTY = 10
"""Sampling a resource takes at most one part in this many of the time."""
_RESERVE = 16
"""By default, one part in this many of what was free stays free, however many replays grow."""
_GREED = 4
"""And each may hold this many times what is left besides. For a lone one, that is 3/4 of all."""


@dataclass(frozen=True)
class Limits:
    """Memory and disk are in bytes. With None, a limit follows from what the machine has free."""

    memory: int | None = None
    disk: int | None = None
    processes: int | None = None

    @classmethod
    def parse(
        cls, memory: str | None = None, disk: str | None = None, processes: str | None = None
    ) -> Self:
        """Read the texts of --max-memory, --max-disk and --max-processes, or their variables."""
        return cls(
            _setting("memory", memory, read_size),
            _setting("disk", disk, read_size),
            _setting("processes", processes, _read_count),
        )


def _read_count(text: str, option: str) -> int:
    if not re.fullmatch(r"[1-9]\d{0,17}", text):
        raise BadInput(f"{option} takes a number above 0, not {text!r}")
    return int(text)


def _setting(resource: str, text: str | None, read: Callable[[str, str], int]) -> int | None:
    if text is not None:
        return read(text, f"--max-{resource}")
    text = os.environ.get(_variable(resource))
    return read(text, _variable(resource)) if text else None


def _variable(resource: str) -> str:
    return f"OVERDUB_MAX_{resource.upper()}"


class OverLimit(OverdubError):
    def __init__(self, reason: str, resource: str = "", used: int = 0) -> None:
        super().__init__(reason)
        self.resource, self.used = resource, used

    def with_remedy(self) -> str:
        return f"{self}; --max-{self.resource} or ${_variable(self.resource)} sets another"


class Meter:
    def __init__(self, limits: Limits) -> None:
        self._roots: list[int] = []
        self._folders: list[Path] = []
        self._processes = limits.processes or min(PROCESSES, headroom.free_processes() * 3 // 4)
        self._counted = _Schedule()
        self._gauges = (
            _Gauge("memory", limits.memory, self._memory, headroom.free_memory),
            _Gauge("disk", limits.disk, self._disk, self._free_disk),
        )

    @property
    def peaks(self) -> dict[str, int]:
        """The most that a sample has found. Only a limit that was given is sampled throughout."""
        return {gauge.resource: gauge.peak for gauge in self._gauges}

    @contextmanager
    def following(self, pid: int) -> Iterator[None]:
        """Count a process and its descendants, for the length of the block."""
        self._roots.append(pid)
        try:
            yield
        finally:
            self._roots.remove(pid)

    @contextmanager
    def counting(self, folder: Path) -> Iterator[None]:
        """Count the files under a folder, for the length of the block."""
        self._folders.append(folder)
        try:
            for gauge in self._gauges:
                gauge.look_around()
            yield
        finally:
            self._folders.remove(folder)

    def check(self, *, now: bool = False) -> None:
        """Raise OverLimit if a sample is due, or wanted `now`, and finds too much."""
        for gauge in self._gauges:
            gauge.check(now)
        if self._counted.is_due and not 0 < headroom.machine_tasks() <= self._processes:
            with self._counted.sampling():
                if len(self._pids()) > self._processes:
                    reason = f"it went over its limit of {self._processes:,} processes"
                    raise OverLimit(reason, "processes")

    def _pids(self) -> list[int]:
        return list(usage.process_tree(*self._roots))

    def _memory(self, allowed: int) -> int:
        pids = self._pids()
        files = usage.stored_in_memory(self._folders, pids)
        rough = usage.memory(pids, files, exact=False)
        return usage.memory(pids, files, exact=True) if rough > allowed else rough

    def _disk(self, _allowed: int) -> int:
        return usage.stored(self._folders, self._pids())

    def _free_disk(self) -> int:
        return min((shutil.disk_usage(folder).free for folder in self._folders), default=0)


class _Schedule:
    def __init__(self) -> None:
        self._due = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    @contextmanager
    def sampling(self) -> Iterator[None]:
        """It goes by processor time, since a machine under strain is no reason to look less."""
        start, spent = time.monotonic(), time.thread_time()
        yield
        self._due = start + max(_INTERVAL, _DUTY * (time.thread_time() - spent))


class _Gauge:
    def __init__(
        self, resource: str, limit: int | None, used: Callable[[int], int], free: Callable[[], int]
    ) -> None:
        self.resource, self._limit, self._used, self._free = resource, limit, used, free
        self.peak = self._most_free = 0
        self._schedule = _Schedule()

    def look_around(self) -> int:
        """Return what is free."""
        free = self._free()
        self._most_free = max(self._most_free, free)
        return free

    def check(self, now: bool) -> None:
        if not (now or self._schedule.is_due) or (allowed := self._allowed()) is None:
            return
        with self._schedule.sampling():
            used = self._used(allowed)
        self.peak = max(self.peak, used)
        if used <= allowed:
            return
        if self._limit:
            reason = f"it went over its {self.resource} limit of {size(allowed)}"
        else:
            left = size(max(self._free(), 0))
            reason = f"it went over its {self.resource} limit, with {size(used)} taken, {left} free"
        raise OverLimit(reason, self.resource, used)

    def _allowed(self) -> int | None:
        """None while there is plenty, so that most replays are never sampled."""
        if self._limit:
            return self._limit
        free = self.look_around()
        if 2 * free >= self._most_free:
            return None
        reserve = self._most_free // _RESERVE
        # A small replay is not to blame for what others take.
        return max(_GREED * (free - reserve), reserve // _GREED)

"""What this machine has left, within the control groups of this process."""

import re
import resource
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_GROUPS = Path("/sys/fs/cgroup")
_NO_LIMIT = 1 << 60
_MEMORY_FILES = (
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)
"""For version 2 and version 1: the limit, the use, and the prefix of the statistics."""


def free_memory() -> int:
    """The page cache counts as free, since the kernel gives it up."""
    free = [1024 * _sum(Path("/proc/meminfo"), "MemAvailable:") or _NO_LIMIT]
    for limit, use, prefix in _MEMORY_FILES:
        for group in _limited("memory", limit):
            cached = _sum(group / "memory.stat", f"{prefix}(?:in)?active_file")
            free.append(_number(group / limit) - _number(group / use, 0) + cached)
    return min(free)


def free_processes() -> int:
    most = min(_number(Path("/proc/sys/kernel", name)) for name in ("pid_max", "threads-max"))
    free = [most - machine_tasks()]
    for group in _limited("pids", "pids.max"):
        free.append(_number(group / "pids.max") - _number(group / "pids.current", 0))
    if (own := resource.getrlimit(resource.RLIMIT_NPROC)[0]) > 0:
        free.append(own)
    return min(free)


def machine_tasks() -> int:
    """How many threads there are in all, or 0 if that is not known."""
    with suppress(OSError):
        if found := re.search(r"/(\d+)", Path("/proc/loadavg").read_text()):
            return int(found[1])
    return 0


@cache
def _limited(controller: str, limit: str) -> list[Path]:
    return [group for group in _groups(controller) if _number(group / limit) < _NO_LIMIT]


def _groups(controller: str) -> Iterator[Path]:
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text(errors="surrogateescape").splitlines():
            _, names, path = line.split(":", 2)
            if not names or controller in names.split(","):
                own = Path(path.lstrip("/"))
                yield from (_GROUPS / names / group for group in (own, *own.parents))


def _number(path: Path, otherwise: int = _NO_LIMIT) -> int:
    try:
        return int(path.read_bytes())
    except (OSError, ValueError):
        return otherwise


def _sum(path: Path, names: str) -> int:
    try:
        return sum(map(int, re.findall(rf"(?m)^{names} +(\d+)", path.read_text())))
    except OSError:
        return 0

"""A process and its descendants, as /proc shows them."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

GONE = (FileNotFoundError, ProcessLookupError)

_PARENT = 1
_TIMES = slice(11, 15)
"""Its own time in user and kernel mode, and that of the children that it has waited for."""


def family(root: int) -> Iterator[int]:
    children = defaultdict(list)
    for entry in Path("/proc").glob("[0-9]*"):
        if fields := _status(int(entry.name)):
            children[int(fields[_PARENT])].append(int(entry.name))
    pending = [root]
    while pending:
        pid = pending.pop()
        yield pid
        pending += children.pop(pid, [])


def processor_seconds(root: int) -> float:
    ticks = sum(int(field) for pid in family(root) for field in _status(pid)[_TIMES])
    return ticks / os.sysconf("SC_CLK_TCK")


def _status(pid: int) -> list[bytes]:
    """The fields that follow the name."""
    with suppress(*GONE):
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    return []

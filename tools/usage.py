"""What a tree of processes is using, read from /proc."""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

_GONE = (FileNotFoundError, ProcessLookupError)


def process_tree(root: int) -> Iterator[int]:
    """Yield `root` and its descendants."""
    children = defaultdict(list)
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{name}/stat", "rb") as file:
            _state, parent, *_ = file.read().rpartition(b")")[2].split()
            children[int(parent)].append(int(name))
    pending = [root]
    while pending:
        pid = pending.pop()
        yield pid
        pending += children.pop(pid, [])


def resident(pid: int) -> int:
    """The proportional set size, so that a page which the tree shares is counted once."""
    with suppress(*_GONE):
        try:
            rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
        except PermissionError:
            pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
            return pages * os.sysconf("SC_PAGE_SIZE")
        if size := re.search(r"^Pss: +(\d+) kB", rollup, re.MULTILINE):
            return int(size[1]) * 1024
    return 0


def stored(folders: Iterable[Path], pids: Iterable[int]) -> int:
    """The bytes under `folders`, and in files without a name that these processes hold open."""
    files = [*_under(folders), *_nameless(pids)]
    return 512 * sum({(file.st_dev, file.st_ino): file.st_blocks for file in files}.values())


def _under(folders: Iterable[Path]) -> Iterator[os.stat_result]:
    pending = list(map(os.fspath, folders))
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                with suppress(OSError):
                    yield entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)


def _nameless(pids: Iterable[int]) -> Iterator[os.stat_result]:
    for pid in pids:
        with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as entries:
            for entry in entries:
                with suppress(OSError):
                    status = entry.stat()
                    if stat.S_ISREG(status.st_mode) and not status.st_nlink:
                        yield status

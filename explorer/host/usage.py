"""What a tree of processes is using, read from /proc."""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from overdub.explorer.host import calls

_GONE = (FileNotFoundError, ProcessLookupError)


def process_tree(*roots: int) -> Iterator[int]:
    """Yield `roots` and their descendants."""
    children = defaultdict(list)
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{name}/stat", "rb") as file:
            _state, parent, *_ = file.read().rpartition(b")")[2].split()
            children[int(parent)].append(int(name))
    pending = list(roots)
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


def memory(pids: Iterable[int], files: int, exact: bool) -> int:
    """The memory that the kernel cannot take back, which leaves out pages of files on a disk.

    `files` is the size of those that lie in memory, which may be the shared pages. Unless `exact`,
    a page counts for each process that has it, and the sum takes far less time.
    """
    private = shared = 0
    for pid in pids:
        sizes = _sizes(pid, "status")
        if exact and "Pss_Anon" in (rollup := _sizes(pid, "smaps_rollup")):
            sizes |= {"RssAnon": rollup["Pss_Anon"], "RssShmem": rollup["Pss_Shmem"]}
        private += sizes.get("RssAnon", 0) + sizes.get("VmPTE", 0)
        shared += sizes.get("RssShmem", 0)
    return private + max(shared, files)


def _sizes(pid: int, name: str) -> dict[str, int]:
    try:
        text = Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except OSError:
        return {}
    return {key: int(size) * 1024 for key, size in re.findall(r"(?m)^(\w+):\s+(\d+) kB", text)}


def stored(folders: Sequence[Path], pids: Iterable[int]) -> int:
    """The bytes under `folders`, and in files without a name that these processes hold open."""
    nameless = (file for file in _nameless(pids) if file.st_dev != _memfd_device())
    return _total([*_under(folders), *nameless])


def stored_in_memory(folders: Sequence[Path], pids: Iterable[int]) -> int:
    """As `stored`, for the files of tmpfs and of memfd_create."""
    devices = {_memfd_device(), *_tmpfs_devices()}
    under = _under(folder for folder in folders if folder.stat().st_dev in devices)
    return _total([*under, *(file for file in _nameless(pids) if file.st_dev in devices)])


def _total(files: Iterable[os.stat_result]) -> int:
    return 512 * sum({(file.st_dev, file.st_ino): file.st_blocks for file in files}.values())


@cache
def _memfd_device() -> int:
    with open(calls.memfd_create("overdub-probe"), "rb") as file:
        return os.fstat(file.fileno()).st_dev


def _tmpfs_devices() -> set[int]:
    mounts = Path("/proc/self/mountinfo").read_bytes()
    numbers = re.findall(rb"(?m)^\d+ \d+ (\d+):(\d+) .* - tmpfs ", mounts)
    return {os.makedev(int(major), int(minor)) for major, minor in numbers}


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

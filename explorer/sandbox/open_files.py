"""Which files the processes of a paused replay have open or mapped, by the sandbox's /proc."""

import errno
import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from overdub.explorer.sandbox.layers import beneath

_RUNNING_GROUP = 1


@dataclass(frozen=True)
class OpenFiles:
    keeper: int
    """The process that keeps the descriptors, by its id in the sandbox."""
    nameless: Mapping[int, os.stat_result]
    """The open files that have no path, by descriptor."""
    paths: frozenset[str]
    """All that is open or mapped."""
    private: frozenset[str]
    """Of those, what is mapped privately."""
    private_nameless: frozenset[int]
    """The nameless files that may be mapped privately."""


def find_open_files(root: int, keeper: int) -> OpenFiles:
    """Raises OSError if there is no /proc, or if a descriptor would not outlive its process."""
    with _proc(root) as proc, beneath(proc, f"{keeper}/fd") as table:
        files = {int(name): os.stat(name, dir_fd=table) for name in os.listdir(table)}
        if any(status.st_dev == os.fstat(proc).st_dev for status in files.values()):
            raise OSError(errno.EBUSY, "a file in /proc is open")
        paths = {fd: os.readlink(str(fd), dir_fd=table) for fd in files}
        mapped = set(_mapped(proc))
    nameless = {fd: status for fd, status in files.items() if _is_nameless(status)}
    private = frozenset(path for path, is_private in mapped if is_private)
    return OpenFiles(
        keeper,
        nameless,
        frozenset({*paths.values(), *(path for path, _ in mapped)}),
        private,
        frozenset(fd for fd in nameless if paths[fd] in private),
    )


def nameless_now(root: int, open_files: OpenFiles) -> dict[int, os.stat_result]:
    """What has become of the nameless files."""
    with _proc(root) as proc, beneath(proc, f"{open_files.keeper}/fd") as table:
        return {fd: os.stat(str(fd), dir_fd=table) for fd in open_files.nameless}


def _is_nameless(status: os.stat_result) -> bool:
    return stat.S_ISREG(status.st_mode) and not status.st_nlink


@contextmanager
def _proc(root: int) -> Iterator[int]:
    """Where the launcher could mount none, the directory holds whatever the replay put there."""
    with beneath(root, "proc") as proc:
        if os.fstat(proc).st_dev == os.fstat(root).st_dev:
            raise OSError(errno.ENOENT, "the sandbox has no /proc")
        yield proc


def _mapped(proc: int) -> Iterator[tuple[str, bool]]:
    """Yield each path that a running process maps, and whether it does so privately."""
    for pid in filter(str.isdigit, os.listdir(proc)):
        with suppress(FileNotFoundError, ProcessLookupError):
            if int(_read(proc, f"{pid}/stat").rpartition(")")[2].split()[2]) != _RUNNING_GROUP:
                continue
            for line in _read(proc, f"{pid}/maps").split("\n"):
                if (start := line.find("/")) >= 0:
                    yield line[start:].replace("\\012", "\n"), line.split()[1].endswith("p")


def _read(proc: int, path: str) -> str:
    with open(os.open(path, os.O_RDONLY, dir_fd=proc), "rb") as file:
        return os.fsdecode(file.read())

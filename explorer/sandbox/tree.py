"""The file system that a replay starts from, as plain data."""

import errno
import os
import posixpath
import stat
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from overdub.logfmt import Recording
from overdub.logfmt.errors import DamagedRecording

KERNEL_PATHS = frozenset({"/proc", "/sys", "/dev"})
_MAX_LINKS = 40
_MAX_IMPLIED = 10_000
"""Directories above recorded paths that have no record themselves. A recorder logs them all."""


@dataclass(frozen=True)
class Node:
    """A directory, a symbolic link or a regular file."""

    mode: int
    mtime: int = 0
    size: int = 0
    source: str | None = None
    """The file on the host that holds the contents; None if only their size is known."""
    target: str = ""
    special: int = 0
    """The type bits of the FIFO, socket or device that an empty file stands for."""
    owner: tuple[int, int] | None = None
    identity: tuple[int, int] | None = None
    """The device and inode that the recorded run saw."""

    @classmethod
    def of(cls, path: str, status: os.stat_result) -> Self:
        """Describe a path on the host. A special file becomes an empty placeholder."""
        mode, mtime = status.st_mode, status.st_mtime_ns
        if stat.S_ISREG(mode):
            return cls(mode, mtime, status.st_size, source=path)
        if stat.S_ISLNK(mode):
            return cls(mode, mtime, target=os.readlink(path))
        return cls(mode, mtime) if stat.S_ISDIR(mode) else cls.placeholder(mode, mtime)

    @classmethod
    def placeholder(cls, mode: int, mtime: int) -> Self:
        return cls(stat.S_IFREG | stat.S_IMODE(mode), mtime, special=stat.S_IFMT(mode))

    @property
    def true_mode(self) -> int:
        return self.special | stat.S_IMODE(self.mode) if self.special else self.mode

    @property
    def is_directory(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def is_hollow(self) -> bool:
        """It is a file whose contents the recording does not hold."""
        return self.size > 0 and self.source is None


DIRECTORY = Node(stat.S_IFDIR | 0o755)
_SHARED_MEMORY = Node(stat.S_IFDIR | 0o1777)


@dataclass(frozen=True)
class Tree:
    """Paths are absolute and normal, and each parent of a node is a directory in `nodes`."""

    nodes: Mapping[str, Node]
    missing: frozenset[str] = frozenset()
    """Paths at which the recorded run found nothing."""
    changed: frozenset[str] = frozenset()
    """Paths that the recorded run went on to write, rename, link or remove."""
    swapped: frozenset[str] = frozenset()
    """Paths under which `nodes` is all that there is."""
    deferred: Mapping[str, Node] = field(default_factory=dict)
    """Recorded files that are put in place only when a changed program asks for them."""
    period: tuple[int, int] = (0, 0)
    """When the recording began and ended, in nanoseconds since the epoch."""
    user: tuple[int, int] = (0, 0)
    """Whose run it was. What has no other known owner is theirs."""

    def deferring(self) -> Self:
        """Return it without the hollow files for which today's may yet stand in."""
        deferred = {
            path: node
            for path, node in self.nodes.items()
            if node.is_hollow and not within(path, self.changed)
        }
        nodes = {path: node for path, node in self.nodes.items() if path not in deferred}
        return replace(self, nodes=nodes, deferred=deferred)

    @cached_property
    def deferred_by_directory(self) -> Mapping[str, Mapping[str, int]]:
        """Their names and modes."""
        directories: dict[str, dict[str, int]] = {}
        for path, node in self.deferred.items():
            folder, name = posixpath.split(path)
            directories.setdefault(folder, {})[name] = node.mode
        return directories

    def owner_of(self, path: str, node: Node) -> tuple[int, int]:
        """Older recordings hold no owners, so today's stand in."""
        today = None if node.owner or within(path, self.swapped) else host_node(path)
        return node.owner or (today and today.owner) or self.user


def recorded_tree(recording: Recording) -> Tree:
    """Return what the recorded run found, and the places where the sandbox mounts things."""
    entries = recording.paths
    missing = frozenset(path for path, entry in entries.items() if not entry.mode)
    nodes = dict(BARE.nodes)
    for path in sorted(entries.keys() - missing - nodes.keys()):
        _check_path(path)
        # What lies under a missing path, a file or a link appeared only while the run went on.
        later = any(p in missing or not nodes.get(p, DIRECTORY).is_directory for p in parents(path))
        if not later and not within(path, {"/proc"}):
            add(nodes, path, _recorded_node(recording, path))
        if len(nodes) > len(entries) + _MAX_IMPLIED:
            raise DamagedRecording("the recording holds paths without their directories")
    for path, node in (("/dev/shm", _SHARED_MEMORY), (recording.facts.cwd, DIRECTORY)):
        if path.startswith("/") and path not in nodes:
            _check_path(path)
            if all(nodes.get(parent, DIRECTORY).is_directory for parent in parents(path)):
                add(nodes, path, node)
    changed = frozenset(path for path, entry in entries.items() if entry.changed)
    facts = recording.facts
    ended = max((task.end for task in recording.tasks), default=facts.monotonic)
    return Tree(
        nodes,
        missing,
        changed.difference(BARE.nodes),
        period=(facts.realtime, facts.realtime + ended - facts.monotonic),
        user=(facts.euid, facts.egid),
    )


def add(nodes: dict[str, Node], path: str, node: Node) -> None:
    for parent in parents(path):
        nodes.setdefault(parent, DIRECTORY)
    nodes[path] = node


def parents(path: str) -> Iterator[str]:
    """Yield the directories above `path`, nearest first."""
    while path != "/":
        path = path.rpartition("/")[0] or "/"
        yield path


def within(path: str, tops: Container[str]) -> bool:
    return path in tops or any(parent in tops for parent in parents(path))


def resolve(path: str, look: Callable[[str], Node | None]) -> str:
    """Follow the links in an absolute path as the kernel would, past missing parts too.

    `look` is asked about each step in turn, by a path whose parents are no links.
    """
    pending = path.split("/")[::-1]
    resolved, links = "/", 0
    while pending:
        name = pending.pop()
        if name == "..":
            resolved = posixpath.dirname(resolved)
        elif name not in ("", "."):
            step = posixpath.join(resolved, name)
            node = look(step)
            if node is None or not node.is_link:
                resolved = step
                continue
            links += 1
            if links > _MAX_LINKS:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
            pending += node.target.split("/")[::-1]
            if node.target.startswith("/"):
                resolved = "/"
    return resolved


def host_node(path: str) -> Node | None:
    """Return today's directory, link or regular file, unless the kernel makes it up."""
    directory, name = posixpath.split(path)
    try:
        real = posixpath.join(os.path.realpath(directory, strict=True), name)
        if within(path, KERNEL_PATHS) or within(real, KERNEL_PATHS):
            return None
        status = os.lstat(real)
        ordinary = stat.S_IFMT(status.st_mode) in (stat.S_IFDIR, stat.S_IFLNK, stat.S_IFREG)
        owner = status.st_uid, status.st_gid
        return replace(Node.of(real, status), owner=owner) if ordinary else None
    except OSError:
        return None


def _link(target: str) -> Node:
    return Node(stat.S_IFLNK | 0o777, target=target)


def _check_path(path: str) -> None:
    first, *names = path.split("/")
    if first or not names or "\0" in path or not {"", ".", ".."}.isdisjoint(names):
        raise DamagedRecording(f"the recording holds a malformed path, {path!r}")


def _recorded_node(recording: Recording, path: str) -> Node:
    entry, node = recording.paths[path], _recorded_contents(recording, path)
    # The paths of a mutated recording were looked at in a sandbox.
    if recording.facts.mutated:
        return node
    return replace(node, owner=entry.owner, identity=entry.identity)


def _recorded_contents(recording: Recording, path: str) -> Node:
    entry = recording.paths[path]
    if stat.S_ISDIR(entry.mode):
        return Node(entry.mode, entry.mtime)
    if stat.S_ISLNK(entry.mode):
        if not entry.target or "\0" in entry.target:
            raise DamagedRecording(f"the recording holds a malformed link, {path!r}")
        return Node(entry.mode, entry.mtime, target=entry.target)
    if not stat.S_ISREG(entry.mode):
        return Node.placeholder(entry.mode, entry.mtime)
    if not entry.file:
        return Node(entry.mode, entry.mtime, entry.size)
    stored = recording.files[entry.file]
    return Node(entry.mode, entry.mtime, stored.size, source=str(stored.path))


_FIXTURES = {
    "/": DIRECTORY,
    "/proc": DIRECTORY,
    "/dev": DIRECTORY,
    **{
        f"/dev/{name}": Node(stat.S_IFREG | 0o666)
        for name in ("null", "zero", "full", "random", "urandom")
    },
    "/dev/fd": _link("/proc/self/fd"),
    "/dev/stdin": _link("/proc/self/fd/0"),
    "/dev/stdout": _link("/proc/self/fd/1"),
    "/dev/stderr": _link("/proc/self/fd/2"),
}
BARE = Tree(_FIXTURES)
"""What every sandbox holds, whatever was recorded."""

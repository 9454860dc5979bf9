"""Saves the scratch layer of a paused replay, and puts it back.

A snapshot knows nothing of what the replay did since, so it can miss none of it. It compares,
repairs what differs through the mounted union, and compares again. The replayer itself saves the
open files that have no name.
"""

import os
import posixpath
import stat
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from overdub.explorer.sandbox.layers import (
    beneath,
    copy_contents,
    create,
    directory_mode,
    extents,
    is_below,
    opened,
    opened_beneath,
)
from overdub.explorer.sandbox.open_files import OpenFiles, nameless_now
from overdub.explorer.sandbox.tree import Node, Tree
from overdub.explorer.sandbox.upper import Stamp

_CHUNK = 1 << 16
_BLOCK = 512
_OVERLAY_NOTES = "user.overlay."
_OPAQUE = "user.overlay.opaque"


class Irreversible(Exception):
    """The files are in a state that a snapshot cannot hold, or cannot come back from."""


@dataclass(frozen=True)
class _Entry:
    """Two are equal if a program would take them for the same, contents aside."""

    mode: int
    mtime: int
    atime: int | None
    """Of a regular file. Listing a layer would change that of the others."""
    size: int
    """Like `links`, 0 for a directory."""
    links: int
    target: str
    attributes: Mapping[str, bytes]
    stamp: Stamp = field(compare=False)
    stored: int = field(compare=False)
    """The bytes that a copy takes."""

    def is_same_file(self, other: "_Entry | None") -> bool:
        """An inode's number may have been used again, which is harmless if nothing held it."""
        return other is not None and self._identity == other._identity

    @property
    def _identity(self) -> tuple[int, int, str]:
        return self.stamp.inode, stat.S_IFMT(self.mode), self.target


class Snapshot:
    """Its methods raise Irreversible or OSError. No process may run during any of them."""

    def __init__(
        self, root: int, upper: Path, tree: Tree, open_files: OpenFiles, folder: Path
    ) -> None:
        """Look at the files. Only `save` copies them, into `folder`."""
        self._root, self._upper, self._tree, self._open_files = root, upper, tree, open_files
        self._entries = dict(_survey(upper))
        files = {path: entry for path, entry in self._entries.items() if stat.S_ISREG(entry.mode)}
        if any(entry.links > 1 for entry in files.values()):
            raise Irreversible("a file has several names")
        saved = [path for path in files if path not in open_files.private]
        self._copies = {path: folder / str(number) for number, path in enumerate(saved)}
        self.size = sum(files[path].stored for path in saved)

    def save(self) -> None:
        try:
            for path, place in self._copies.items():
                with (
                    self._file(path, os.O_RDONLY) as file,
                    opened(place, os.O_RDWR | os.O_CREAT) as copy,
                ):
                    copy_contents(file, copy)
        except OSError:
            self.discard()
            raise

    def discard(self) -> None:
        for path in self._copies.values():
            path.unlink(missing_ok=True)

    def restore(self) -> None:
        """After a failure, the files are fit only for another snapshot's `restore`."""
        found = dict(_survey(self._upper))
        for path in self._open_files.private & self._entries.keys():
            # Truncating such a file also takes the pages that the checkpoint's forks have altered.
            if path not in found or found[path].stamp != self._entries[path].stamp:
                raise Irreversible(f"{path} changed while it was mapped")
        self._check_nameless()
        for path, entry in reversed(found.items()):
            if not entry.is_same_file(self._entries.get(path)):
                self._remove(path, entry)
        for path, entry in self._entries.items():
            if not entry.is_same_file(found.get(path)):
                self._recreate(path, entry)
        for path in self._copies:
            self._refill(path)
        for path, entry in list(_survey(self._upper)):
            if entry != (wanted := self._wanted(path, entry)):
                self._retouch(path, wanted)
        found = dict(_survey(self._upper))
        if found != self._entries | {path: self._wanted(path, found[path]) for path in found}:
            raise Irreversible("the files did not come back as they were")

    def _check_nameless(self) -> None:
        for fd, now in nameless_now(self._root, self._open_files).items():
            # Linux gives a name only once to a file that was made without one.
            if now.st_nlink:
                raise Irreversible("a file with no name has got one")
            was = self._open_files.nameless[fd]
            if fd in self._open_files.private_nameless and Stamp.of(now) != Stamp.of(was):
                raise Irreversible("a file with no name changed while it was mapped")

    def _wanted(self, path: str, found: _Entry) -> _Entry:
        """The union copies a lower directory up to change what is in it. Such a copy can stay."""
        if path in self._entries:
            return self._entries[path]
        node = self._tree.nodes.get(path)
        if not node or not node.is_directory:
            raise Irreversible(f"{path} is in the way")
        mode = stat.S_IFDIR | directory_mode(node)
        return replace(found, mode=mode, mtime=node.mtime, attributes={})

    def _remove(self, path: str, entry: _Entry) -> None:
        is_directory = stat.S_ISDIR(entry.mode)
        if not is_below(self._tree, path):
            with beneath(self._root, posixpath.dirname(path)) as parent:
                (os.rmdir if is_directory else os.unlink)(posixpath.basename(path), dir_fd=parent)
        elif not is_directory:
            raise Irreversible(f"{path} hides a lower layer's")

    def _recreate(self, path: str, entry: _Entry) -> None:
        is_plain = stat.S_IFMT(entry.mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)
        if path in self._open_files.paths or is_below(self._tree, path) or not is_plain:
            raise Irreversible(f"{path} cannot be made again")
        node = Node(entry.mode | stat.S_IRUSR | stat.S_IWUSR, target=entry.target)
        with beneath(self._root, posixpath.dirname(path)) as parent:
            create(parent, posixpath.basename(path), node)

    def _refill(self, path: str) -> None:
        with opened(self._copies[path], os.O_RDONLY) as copy:
            # It may be a file that nobody can write.
            with self._file(path, os.O_RDONLY) as file:
                if _size(file) == _size(copy) and not any(_differences(file, copy)):
                    return
            with self._file(path, os.O_RDWR) as file:
                _make_equal(file, copy)

    def _retouch(self, path: str, wanted: _Entry) -> None:
        name = posixpath.basename(path) or "."
        times = (wanted.mtime if wanted.atime is None else wanted.atime, wanted.mtime)
        with beneath(self._root, posixpath.dirname(path)) as parent:
            if stat.S_ISREG(wanted.mode) or stat.S_ISDIR(wanted.mode):
                with opened(name, os.O_NOFOLLOW | os.O_NONBLOCK, parent) as file:
                    os.fchmod(file, stat.S_IMODE(wanted.mode))
            os.utime(name, ns=times, dir_fd=parent, follow_symlinks=False)

    def _file(self, path: str, flags: int) -> AbstractContextManager[int]:
        return opened_beneath(self._root, path, flags | os.O_NOATIME)


def _survey(upper: Path) -> Iterator[tuple[str, _Entry]]:
    """Yield all of a layer, parents first. It changes nothing, so an unreadable part fails it."""
    pending = ["/"]
    while pending:
        path = pending.pop()
        entry = _entry(f"{upper}{path}")
        yield path, entry
        if stat.S_ISDIR(entry.mode):
            pending += (posixpath.join(path, name) for name in os.listdir(f"{upper}{path}"))


def _entry(path: str) -> _Entry:
    status = os.lstat(path)
    is_file, attributes = stat.S_ISREG(status.st_mode), {}
    with suppress(OSError):
        for name in os.listxattr(path, follow_symlinks=False):
            if name == _OPAQUE or not name.startswith(_OVERLAY_NOTES):
                attributes[name] = os.getxattr(path, name, follow_symlinks=False)
    return _Entry(
        status.st_mode,
        status.st_mtime_ns,
        status.st_atime_ns if is_file else None,
        status.st_size * is_file,
        status.st_nlink * is_file,
        os.readlink(path) if stat.S_ISLNK(status.st_mode) else "",
        attributes,
        Stamp.of(status),
        status.st_blocks * _BLOCK,
    )


def _size(file: int) -> int:
    return os.fstat(file).st_size


def _differences(file: int, model: int) -> Iterator[tuple[int, bytes]]:
    """Yield the chunks of `model` that `file`, which is as long, does not have."""
    size = _size(model)
    spans = [*extents(model, size), *extents(file, size)]
    chunks = {at for start, end in spans for at in range(start - start % _CHUNK, end, _CHUNK)}
    for at in sorted(chunks):
        if (wanted := os.pread(model, _CHUNK, at)) != os.pread(file, _CHUNK, at):
            yield at, wanted


def _make_equal(file: int, model: int) -> None:
    if _size(file) != _size(model):
        os.ftruncate(file, _size(model))
    for at, wanted in _differences(file, model):
        if os.pwrite(file, wanted, at) != len(wanted):
            raise Irreversible("there is no room for a file")

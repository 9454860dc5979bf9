"""Gives a changed program today's files, where the recording never looked."""

import os
import posixpath
import stat
import struct
from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Self

from overdub.explorer.layers import beneath, copy_contents, create, opened, opened_beneath
from overdub.explorer.tree import Node, Tree, host_node, resolve, within
from overdub.explorer.upper import Upper

_DIRENT = struct.Struct("<QqHB")


class Supervisor:
    """Serves one run.

    It works through the mounted union, where the kernel may have cached that a name is missing,
    and it never lets the kernel follow a link there: an absolute one would lead to the host.
    """

    def __init__(self, root: int, tree: Tree, upper: Upper, private: Iterable[Path]) -> None:
        """Nothing is supplied from the `private` directories."""
        self._root = root
        self._tree = tree
        self._upper = upper
        self._closed = tree.swapped | set(map(str, private))
        self._settled: set[str] = set()
        self._supplied = 0
        self.files: list[str] = []
        self.warnings: list[str] = []

    def branch(self, upper: Upper) -> Self:
        """Return one that goes on from here by itself."""
        other = copy(self)
        other._upper, other._settled = upper, set(self._settled)
        other.files, other.warnings = list(self.files), list(self.warnings)
        return other

    def supply(self, path: str) -> bool:
        """Copy in what the union lacks of `path`, and say whether that added any entry."""
        before = self._supplied
        with suppress(OSError):
            self._fill(resolve(path, self._step))
        return self._supplied > before

    def is_absent(self, path: str) -> bool:
        """Say whether the recorded machine is known to have had nothing at `path`."""
        with suppress(OSError):
            path = resolve(path, self._tree.nodes.get)
            return path not in self._tree.nodes and within(path, self._tree.missing)
        return False

    def listing(self, path: str) -> bytes:
        """Return linux_dirent64 records for all that a run could find in a directory."""
        entries: dict[str, os.stat_result] = {}
        with suppress(OSError):
            path = resolve(path, self._step)
            with beneath(self._root, path) as directory:
                for name in (".", *os.listdir(directory)):
                    entries[name] = os.lstat(name, dir_fd=directory)
            entries[".."] = entries["."]
            with beneath(self._root, posixpath.dirname(path)) as parent:
                entries[".."] = os.fstat(parent)
            for name in set(os.listdir(path)) - entries.keys():
                if self._today(posixpath.join(path, name)):
                    entries[name] = os.lstat(posixpath.join(path, name))
        return _dirents(entries)

    def _step(self, path: str) -> Node | None:
        parent, name = posixpath.split(path)
        with beneath(self._root, parent) as directory:
            try:
                mode = os.lstat(name, dir_fd=directory).st_mode
            except FileNotFoundError:
                return self._take(directory, path)
            target = os.readlink(name, dir_fd=directory) if stat.S_ISLNK(mode) else ""
            return Node(mode, target=target)

    def _take(self, directory: int, path: str) -> Node | None:
        node = self._today(path)
        # Whatever is missing a second time was removed by the run, or must stay missing.
        self._settled.add(path)
        if node is None:
            return None
        name = posixpath.basename(path)
        try:
            create(directory, name, node)
        except OSError as error:
            with suppress(OSError):
                os.unlink(name, dir_fd=directory)
            self._warn_not_taken(path, error)
            return None
        self._upper.note_planted(path)
        self._supplied += 1
        if node.source:
            self.files.append(path)
        return node

    def _fill(self, path: str) -> None:
        """Put today's bytes in a file that began as zeros, unless the run has changed it."""
        node = self._tree.nodes.get(path)
        if not node or not node.is_hollow or path in self._settled:
            return
        self._settled.add(path)
        if within(path, self._closed) or not self._upper.is_untouched(path):
            return
        today = host_node(path)
        if not today or not today.source:
            return
        with (
            opened(today.source, os.O_RDONLY | os.O_NONBLOCK) as source,
            opened_beneath(self._root, path, os.O_WRONLY) as file,
        ):
            try:
                copy_contents(source, file)
                self.files.append(path)
            except OSError as error:
                os.ftruncate(file, 0)
                self._warn_not_taken(path, error)
            os.ftruncate(file, node.size)
            os.utime(file, ns=(node.mtime, node.mtime))
        self._upper.note_planted(path)

    def _warn_not_taken(self, path: str, error: OSError) -> None:
        self.warnings.append(f"could not take {path} from this machine: {error.strerror}")

    def _today(self, path: str) -> Node | None:
        """Return the host's node for a path that the union lacks, if the run may have it."""
        known = path in self._settled or path in self._tree.nodes or path in self._tree.missing
        if known or within(path, self._closed):
            return None
        return host_node(path) if self._upper.is_original(posixpath.dirname(path)) else None


def _dirents(entries: dict[str, os.stat_result]) -> bytes:
    records = bytearray()
    for name in sorted(entries, key=lambda name: (name not in (".", ".."), os.fsencode(name))):
        status, text = entries[name], os.fsencode(name)
        size = (_DIRENT.size + len(text) + 8) & ~7
        kind = stat.S_IFMT(status.st_mode) >> 12
        header = _DIRENT.pack(status.st_ino, len(records) + size, size, kind)
        records += (header + text).ljust(size, b"\0")
    return bytes(records)

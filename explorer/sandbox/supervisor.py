"""Gives a changed program today's files, where the recording never looked.

A file's origin is the path that it had when the run began, which is where today's machine has it.
kernel/abi/questions.h describes what the replayer asks.
"""

import errno
import os
import posixpath
import stat
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Self

from overdub.abi.questions import (
    MAX_TODAY_READ,
    FileFacts,
    FileFlags,
    KernelFile,
    Likeness,
    Question,
    Supply,
    TodayBytes,
    TodayRequest,
)
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.sandbox.layers import beneath, create, lift
from overdub.explorer.sandbox.sysfs import is_plain_sysfs, read_attribute, system_type
from overdub.explorer.sandbox.today import read_today
from overdub.explorer.sandbox.tree import Node, Tree, host_node, resolve, within
from overdub.explorer.sandbox.upper import Upper

_DIRENT = struct.Struct("<QqHB")
_MAX_TAKEN = 64 << 20
"""Of a larger file that the recording saw, only what is read comes from today's."""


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
        self._listed: dict[str, dict[str, int]] = {}
        """The names and modes in the directories that the recorded run listed."""
        self._outcome = Supply(0)
        self.files: dict[str, None] = {}
        self.warnings: list[str] = []
        self.may_read: Callable[[str], bool] = lambda _: True
        """Whether the run may have the bytes of a file of today's that the recording never saw."""

    def branch(self, upper: Upper) -> Self:
        """Return one that goes on from here by itself."""
        other = copy(self)
        other._upper, other._settled, other._listed = upper, set(self._settled), dict(self._listed)
        other.files, other.warnings = dict(self.files), list(self.warnings)
        return other

    def supply(self, path: str, origin: str | None = None) -> Supply:
        """Copy in what the union lacks of `path`. `origin` is its directory's, if that moved."""
        self._outcome = Supply(0)
        with suppress(OSError):
            if origin is None:
                resolve(path, self._step)
            else:
                self._step(path, posixpath.join(origin, posixpath.basename(path)))
        return self._outcome

    def is_absent(self, path: str) -> bool:
        """Say whether the recorded machine is known to have had nothing at `path`."""
        with suppress(OSError):
            path = resolve(path, self._tree.nodes.get)
            return path not in self._tree.nodes and within(path, self._tree.missing)
        return False

    def listing(self, path: str, origin: str | None = None) -> bytes:
        """Return linux_dirent64 records for all that a run could find in a directory.

        One that the run made has an empty `origin`.
        """
        entries: dict[str, tuple[int, int]] = {}
        with suppress(OSError):
            path = resolve(path, self._step)
            with beneath(self._root, path) as directory:
                for name in (".", *os.listdir(directory)):
                    entries[name] = _entry(os.lstat(name, dir_fd=directory))
            entries[".."] = entries["."]
            with beneath(self._root, posixpath.dirname(path)) as parent:
                entries[".."] = _entry(os.fstat(parent))
            if origin != "":
                for name, mode in self._not_yet_taken(origin or path, path):
                    entries.setdefault(name, (len(entries), mode))
        return _dirents(entries)

    def answer(self, question: int, body: bytes) -> bytes:
        """Answer an od_question."""
        try:
            match Question(question):
                case Question.FACTS:
                    return self._facts(os.fsdecode(body))
                case Question.READ:
                    asked = TodayRequest.unpack(body)
                    return self._read(os.fsdecode(body[asked.SIZE :]), asked)
                case Question.LISTED:
                    self._note_listed(*body.split(b"\0"))
                case Question.LIFT:
                    self._lift(os.fsdecode(body))
                case Question.KERNEL:
                    return self._kernel_file(os.fsdecode(body[1:]), follows=any(body[:1]))
        except (ValueError, OverflowError, struct.error):
            raise Inconclusive("the replayer asked a malformed question") from None
        return b""

    def _start(self, origin: str) -> Node | None:
        return self._tree.nodes.get(origin) or self._upper.taken.get(origin)

    def _facts(self, origin: str) -> bytes:
        flags = FileFlags.CHANGED * within(origin, self._tree.changed)
        node = self._start(origin) or self._tree.deferred.get(origin)
        if node is None:
            return FileFacts(0, *self._tree.user, flags).pack()
        flags |= FileFlags.HOLLOW * node.is_hollow
        owner, identity = self._tree.owner_of(origin, node), node.identity or (0, 0)
        return FileFacts(node.true_mode, *owner, flags, *identity, node.size).pack()

    def _read(self, origin: str, asked: TodayRequest) -> bytes:
        node = self._start(origin)
        if not node or not node.is_hollow or within(origin, self._closed):
            return TodayBytes(Likeness.GONE).pack()
        if not (
            origin in self._tree.nodes or origin in self._tree.deferred or self.may_read(origin)
        ):
            return TodayBytes(Likeness.GONE).pack()
        size = min(asked.size, MAX_TODAY_READ)
        likeness, hole, data = read_today(self._tree, origin, node, asked.offset, size)
        if likeness < asked.least:
            return TodayBytes(Likeness.GONE).pack()
        self.files[origin] = None
        return TodayBytes(likeness, hole).pack() + data

    def _kernel_file(self, path: str, follows: bool) -> bytes:
        if not is_plain_sysfs(path):
            return KernelFile(0, 0, 0).pack()
        mode, contents = 0, b""
        try:
            mode = os.stat(path, follow_symlinks=follows).st_mode
            if stat.S_ISLNK(mode):
                contents = os.fsencode(os.readlink(path))
            elif stat.S_ISDIR(mode):
                names = (".", "..", *os.listdir(path))
                contents = _dirents({name: _entry(os.lstat(f"{path}/{name}")) for name in names})
            elif (text := read_attribute(path) if self.may_read(path) else None) is None:
                return KernelFile(0, 0, 0).pack()
            else:
                contents = text
        except OSError as error:
            return KernelFile(mode, error.errno or errno.EIO, 0).pack()
        return KernelFile(mode, 0, system_type(path)).pack() + contents

    def _note_listed(self, origin: bytes, *entries: bytes) -> None:
        """Each entry is a d_type with the high bit set, and then a name."""
        names = self._listed.setdefault(os.fsdecode(origin), {})
        names.update((os.fsdecode(entry[1:]), (entry[0] & 15) << 12) for entry in entries if entry)

    def _lift(self, path: str) -> None:
        try:
            with beneath(self._root, posixpath.dirname(path)) as parent:
                lift(parent, path, self._tree)
        except OSError as error:
            raise Inconclusive(f"the sandbox could not rename {path}: {error.strerror}") from None

    def _not_yet_taken(self, origin: str, path: str) -> Iterator[tuple[str, int]]:
        """Yield the names and modes of what a directory holds beside the union's entries."""
        listed = self._listed.get(origin)
        names = dict(listed or {})
        names.update(self._tree.deferred_by_directory.get(origin, {}))
        folder = path if self._has_moved(origin) else origin
        with suppress(OSError):
            kinds = {_suffix(old) for old in self._tree.swapped if posixpath.dirname(old) == origin}
            for name in set(os.listdir(folder)) - names.keys():
                # What has come since is no part of the recorded world, unless it goes with a swap.
                entry = posixpath.join(folder, name)
                is_fair = listed is None or _is_of_kind(entry, kinds - {""})
                if is_fair and (today := host_node(entry)):
                    names[name] = today.mode
        for name, mode in names.items():
            if self._is_open(posixpath.join(origin, name)):
                yield name, mode

    def _step(self, path: str, origin: str | None = None) -> Node | None:
        parent, name = posixpath.split(path)
        with beneath(self._root, parent) as directory:
            try:
                mode = os.lstat(name, dir_fd=directory).st_mode
            except FileNotFoundError:
                return self._take(directory, path, origin or path)
            target = os.readlink(name, dir_fd=directory) if stat.S_ISLNK(mode) else ""
            return Node(mode, target=target)

    def _take(self, directory: int, path: str, origin: str) -> Node | None:
        node = self._choose(origin, path) if self._is_open(origin) else None
        # Whatever is missing a second time was removed by the run, or must stay missing.
        self._settled.add(origin)
        if node is None:
            return None
        name = posixpath.basename(path)
        try:
            create(directory, name, node)
        except OSError as error:
            with suppress(OSError):
                os.unlink(name, dir_fd=directory)
            self.warnings.append(f"could not take {origin} from this machine: {error.strerror}")
            return None
        self._upper.note_taken(path, origin, node)
        self._outcome |= Supply.ADDED
        if node.source:
            self.files[origin] = None
        return node

    def _choose(self, origin: str, path: str) -> Node | None:
        """Return today's file, or a placeholder if that cannot stand for the recorded one."""
        folder, name = posixpath.split(origin)
        today = host_node(path if self._has_moved(folder) else origin)
        if recorded := self._tree.deferred.get(origin):
            if not today or not today.source or not os.access(today.source, os.R_OK):
                return recorded
            is_same = (today.size, today.mtime) == (recorded.size, recorded.mtime)
            is_taken = is_same and today.size <= _MAX_TAKEN
            return replace(recorded, source=today.source) if is_taken else recorded
        is_newer = today and not today.is_directory and today.mtime > self._tree.period[1]
        if name in self._listed.get(folder, ()) and (not today or is_newer):
            self._outcome |= Supply.STALE
        if today and today.source and not self.may_read(today.source):
            return replace(today, source=None)
        return today

    def _has_moved(self, folder: str) -> bool:
        """Say whether the recorded run itself took a directory away from its place here."""
        return within(folder, self._tree.changed) and not host_node(folder)

    def _is_open(self, origin: str) -> bool:
        """Say whether the run may still be given something that the union lacks."""
        if origin in self._settled or origin in self._tree.nodes:
            return False
        if origin in self._tree.missing or within(origin, self._closed):
            return False
        return self._start(posixpath.dirname(origin)) is not None


def _suffix(path: str) -> str:
    return posixpath.splitext(path)[1]


def _is_of_kind(path: str, suffixes: set[str]) -> bool:
    """Say whether it is a file with one of these suffixes, or a package of such files."""
    with suppress(OSError):
        if suffixes and os.path.isdir(path):
            return not suffixes.isdisjoint(map(_suffix, os.listdir(path)))
    return _suffix(path) in suffixes


def _entry(status: os.stat_result) -> tuple[int, int]:
    return status.st_ino, status.st_mode


def _dirents(entries: dict[str, tuple[int, int]]) -> bytes:
    records = bytearray()
    for name in sorted(entries, key=lambda name: (name not in (".", ".."), os.fsencode(name))):
        (inode, mode), text = entries[name], os.fsencode(name)
        size = (_DIRENT.size + len(text) + 8) & ~7
        header = _DIRENT.pack(inode, len(records) + size, size, stat.S_IFMT(mode) >> 12)
        records += (header + text).ljust(size, b"\0")
    return bytes(records)

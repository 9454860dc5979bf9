"""The scratch layer of one run, which tells afterwards what the run did to files."""

import os
import posixpath
import stat
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from overdub.abi.notes import NOTES_FOLDER
from overdub.explorer.host.scratch import walk
from overdub.explorer.sandbox.layers import (
    copy_contents,
    opened,
    opened_beneath,
    starts_above,
    write_layer,
)
from overdub.explorer.sandbox.notes import Note, read_notes
from overdub.explorer.sandbox.tree import Node, Tree, parents, within

Written = Mapping[str, Node | None]
"""The files and links that a run wrote, by path. None stands for one that it removed."""

_FUSE_NOTES = {"/.unionfs", "/.unionfs-fuse"}  # The second is Debian's name.
_FUSE_WHITEOUT = "_HIDDEN~"
_FUSE_UNLINKED = "/.fuse_hidden"


class Stamp(NamedTuple):
    inode: int
    is_directory: bool
    size: int
    mtime: int
    ctime: int

    @classmethod
    def of(cls, status: os.stat_result) -> Self:
        is_directory = stat.S_ISDIR(status.st_mode)
        times = status.st_mtime_ns, status.st_ctime_ns
        return cls(status.st_ino, is_directory, status.st_size, *times)


@dataclass(frozen=True)
class File:
    """Anything that has a path, as a run left it."""

    node: Node
    """Its type and contents."""
    note: Note
    names: tuple[str, ...] = ()
    """All its paths, if it has several."""
    is_written: bool = False
    """The scratch layer has it, and otherwise than it was put there."""


@dataclass(frozen=True)
class Effects:
    """What a run did to the file tree."""

    files: Mapping[str, File | None]
    """All that may not be as it began. None stands for what was removed."""
    taken: Mapping[str, Node]
    """What it began with beside its tree, by origin."""
    written: Written

    def moved(self, move: Callable[[str], str]) -> Self:
        """Return it with the scratch layer's files at the places that `move` takes them to."""
        files, written = dict(self.files), dict(self.written)
        for path, file in self.files.items():
            if file and file.note.originals:
                note = replace(file.note, originals=move(file.note.originals))
                files[path] = file = replace(file, note=note)
            if file and file.is_written and file.node.source:
                written[path] = node = replace(file.node, source=move(file.node.source))
                files[path] = replace(file, node=node)
        return replace(self, files=files, written=written)


class Upper:
    """Besides the run's work, it holds what was planted there, which is no output until written."""

    def __init__(self, directory: Path, tree: Tree) -> None:
        self.directory = directory
        self.taken: dict[str, Node] = {}
        """What the supervisor added, by origin."""
        self._tree = tree
        self._planted: dict[str, Stamp] = {}
        self._kept: Effects | None = None
        self._judged: Effects | None = None
        paths = [path for path in tree.nodes if starts_above(tree, path)]
        write_layer(directory, tree, paths)
        for path in paths:
            self.note_planted(path)

    def note_planted(self, path: str) -> None:
        self._planted[path] = Stamp.of(os.lstat(f"{self.directory}{path}"))

    def note_taken(self, path: str, origin: str, node: Node) -> None:
        self.taken[origin] = node
        self.note_planted(path)

    def untouched(self) -> list[str]:
        """Return the planted paths that are still as they were planted."""
        return list(filter(self._is_untouched, self._planted))

    def _is_untouched(self, path: str) -> bool:
        with suppress(OSError, KeyError):
            stamp, now = self._planted[path], Stamp.of(os.lstat(f"{self.directory}{path}"))
            return now == stamp or (stamp.is_directory and now.inode == stamp.inode)
        return False

    def branch(self) -> Self:
        """Return one for another run, which goes on from here in the same directory."""
        other = copy(self)
        other._planted, other.taken = dict(self._planted), dict(self.taken)
        return other

    def keep(self, folder: Path) -> None:
        """Copy what a halted run wrote to a new folder, before another run takes its place.

        The sandbox still stands, so this changes nothing in the layer, and opens no link.
        """
        if self._kept is not None:
            return
        copies: list[str] = []

        def copy_out(source: str) -> str:
            copies.append(f"{folder}/{len(copies)}")
            with (
                opened_beneath(layer, source.removeprefix(str(self.directory)), os.O_RDONLY) as old,
                opened(copies[-1], os.O_WRONLY | os.O_CREAT) as new,
            ):
                copy_contents(old, new)
            return copies[-1]

        effects = self._find_effects(unlock=False)
        folder.mkdir()
        with opened(self.directory, os.O_DIRECTORY) as layer:
            self._kept = effects.moved(copy_out)

    def effects(self) -> Effects:
        """Return them as of the first call, which comes once the run has ended or paused."""
        self._judged = self._kept or self._judged or self._find_effects(unlock=True)
        return self._judged

    def written(self) -> Written:
        """Return what is written by now, which is more if the run has gone live."""
        return (self._kept or self._find_effects(unlock=True)).written

    def _find_effects(self, unlock: bool) -> Effects:
        present, gone = self._survey(unlock)
        notes = read_notes(self.directory)
        names = defaultdict(list)
        for path, status in present.items():
            if status.st_nlink > 1 and not stat.S_ISDIR(status.st_mode):
                names[status.st_ino].append(path)
        files: dict[str, File | None] = dict.fromkeys(gone)
        for path, status in present.items():
            note = notes.get(path) or _implied_note(path, notes)
            if note.origin and not self._start(note.origin):
                note = replace(note, origin=None)
            if stat.S_ISDIR(status.st_mode):
                is_written = note.origin != path
            else:
                is_written = self._planted.get(path) != Stamp.of(status)
            if is_written:
                node, links = Node.of(f"{self.directory}{path}", status), names.get(status.st_ino)
                files[path] = File(node, note, tuple(sorted(links or ())), is_written)
        for path, note in notes.items():
            exists = path in present or path in self._tree.nodes or path in self._tree.deferred
            if path not in files and exists and (start := self._start(note.origin)):
                files[path] = File(start, note)
        return Effects(files, dict(self.taken), self._written_of(files))

    def _survey(self, unlock: bool) -> tuple[dict[str, os.stat_result], set[str]]:
        """Return what the layer holds, and the paths that the run has emptied."""
        present, hiding = {}, set()
        for path, status in walk(self.directory, unlock):
            if within(path, _FUSE_NOTES) or _FUSE_UNLINKED in path:
                if path.endswith(_FUSE_WHITEOUT):
                    hiding.add(path[path.find("/", 1) :].removesuffix(_FUSE_WHITEOUT))
            elif not within(path, {NOTES_FOLDER}):
                if not stat.S_ISCHR(status.st_mode):  # Such are the whiteouts of overlayfs.
                    present[path] = status
                if not stat.S_ISDIR(status.st_mode) or self._hides_lower(path):
                    hiding.add(path)
        gone = set(self._planted)
        if hiding:
            gone.update(
                path for path in self._tree.nodes if not hiding.isdisjoint((path, *parents(path)))
            )
        return present, gone - present.keys()

    def _start(self, origin: str | None) -> Node | None:
        sources = self._tree.nodes, self.taken, self._tree.deferred
        return next((nodes[origin] for nodes in sources if origin and origin in nodes), None)

    def _written_of(self, files: Mapping[str, File | None]) -> Written:
        written: dict[str, Node | None] = {}
        for path, file in files.items():
            node = file.node if file else self._start(path)
            if node is None or node.is_directory:
                continue
            if file is None:
                written[path] = None
            elif file.is_written and not node.special:
                written[path] = node
        return written

    def _hides_lower(self, directory: str) -> bool:
        if directory in self._tree.nodes and not self._tree.nodes[directory].is_directory:
            return True
        try:
            return os.getxattr(f"{self.directory}{directory}", "user.overlay.opaque") == b"y"
        except OSError:
            return False


def _implied_note(path: str, notes: Mapping[str, Note]) -> Note:
    """What has no note has gone where its directory went."""
    above = next((parent for parent in parents(path) if parent in notes), "/")
    base = notes[above].origin if above in notes else above
    return Note(base and posixpath.join(base, path[len(above) :].lstrip("/")))

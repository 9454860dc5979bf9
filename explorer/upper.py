"""The scratch layer of one run, which tells afterwards what the run did to files."""

import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

from overdub.explorer.layers import copy_contents, opened, opened_beneath, starts_above, write_layer
from overdub.explorer.scratch import walk
from overdub.explorer.tree import Node, Tree, parents, within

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


class Upper:
    """Besides the run's work, it holds what was planted there, which is no output until written."""

    def __init__(self, directory: Path, tree: Tree) -> None:
        self.directory = directory
        self._tree = tree
        self._planted: dict[str, Stamp] = {}
        self._kept: Written | None = None
        paths = [path for path in tree.nodes if starts_above(tree, path)]
        write_layer(directory, tree, paths)
        for path in paths:
            self.note_planted(path)

    def note_planted(self, path: str) -> None:
        self._planted[path] = Stamp.of(os.lstat(f"{self.directory}{path}"))

    def untouched(self) -> list[str]:
        """Return the planted paths that are still as they were planted."""
        return list(filter(self.is_untouched, self._planted))

    def is_untouched(self, path: str) -> bool:
        with suppress(OSError, KeyError):
            stamp, now = self._planted[path], Stamp.of(os.lstat(f"{self.directory}{path}"))
            return now == stamp or (stamp.is_directory and now.inode == stamp.inode)
        return False

    def branch(self) -> Self:
        """Return one for another run, which goes on from here in the same directory."""
        other = copy(self)
        other._planted = dict(self._planted)
        return other

    def keep(self, folder: Path) -> None:
        """Copy what a halted run wrote to a new folder, before another run takes its place.

        The sandbox still stands, so this changes nothing in the layer, and opens no link.
        """
        if self._kept is not None:
            return
        kept = self._find_written(unlock=False)
        folder.mkdir()
        with opened(self.directory, os.O_DIRECTORY) as layer:
            for number, (path, node) in enumerate(kept.items()):
                if node and node.source:
                    kept[path] = replace(node, source=f"{folder}/{number}")
                    with (
                        opened_beneath(layer, path, os.O_RDONLY) as source,
                        opened(folder / str(number), os.O_WRONLY | os.O_CREAT) as file,
                    ):
                        copy_contents(source, file)
        self._kept = kept

    def is_original(self, directory: str) -> bool:
        """Say whether a directory of the union is one that the run found, rather than made."""
        if directory in self._planted:
            return self._planted[directory].inode == os.lstat(f"{self.directory}{directory}").st_ino
        return directory in self._tree.nodes and self._tree.nodes[directory].is_directory

    def written(self) -> Written:
        """Call this once, after the sandbox has gone or `keep` was called."""
        return self._find_written(unlock=True) if self._kept is None else self._kept

    def _find_written(self, unlock: bool) -> dict[str, Node | None]:
        files: dict[str, Node | None] = {}
        present, hiding = set(), set()
        for path, status in walk(self.directory, unlock):
            if within(path, _FUSE_NOTES) or _FUSE_UNLINKED in path:
                if path.endswith(_FUSE_WHITEOUT):
                    hiding.add(path[path.find("/", 1) :].removesuffix(_FUSE_WHITEOUT))
            elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                present.add(path)
                hiding.add(path)
                if self._planted.get(path) != Stamp.of(status):
                    files[path] = Node.of(f"{self.directory}{path}", status)
            elif not stat.S_ISDIR(status.st_mode) or self._hides_lower(path):
                hiding.add(path)  # The whiteouts of overlayfs are among these.
        gone = {path for path, stamp in self._planted.items() if not stamp.is_directory}
        if hiding:
            gone.update(
                path
                for path, node in self._tree.nodes.items()
                if not node.is_directory and not hiding.isdisjoint((path, *parents(path)))
            )
        return files | dict.fromkeys(gone - present)

    def _hides_lower(self, directory: str) -> bool:
        if directory in self._tree.nodes and not self._tree.nodes[directory].is_directory:
            return True
        try:
            return os.getxattr(f"{self.directory}{directory}", "user.overlay.opaque") == b"y"
        except OSError:
            return False

"""Writes trees to disk, as the layers of the sandbox's root."""

import errno
import os
import posixpath
import stat
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from overdub.explorer.host import calls
from overdub.explorer.sandbox.tree import Node, Tree, parents, within
from overdub.logfmt import BadInput, Recording

_LIFTED = ".overdub-lifted"


class Layers:
    """The read-only layers for some trees: one with what they share, and one more for each.

    What the recorded run changed is in none of them. It starts in each run's scratch layer,
    because overlayfs can neither rename a lower directory nor keep a lower file's identity.
    """

    def __init__(self, scratch: Path, trees: Sequence[Tree]) -> None:
        self._scratch = scratch
        self._trees = list(trees)
        first, *others = trees
        self._shared = {
            path
            for path, node in first.nodes.items()
            if all(tree.nodes.get(path) == node for tree in others)
            and not starts_above(first, path)
        }
        write_layer(scratch / "shared", first, self._shared)

    def lower(self, tree: Tree) -> tuple[str, ...]:
        """Return the names of a tree's layers, topmost first.

        It is one of the trees, or has at least the paths of one.
        """
        if not any(other is tree for other in self._trees):
            self._trees.append(tree)
        name = f"own-{[other is tree for other in self._trees].index(True)}"
        if not (self._scratch / name).exists():
            first = self._trees[0].nodes
            own = [
                path
                for path, node in tree.nodes.items()
                if not (path in self._shared and node == first[path])
                and not starts_above(tree, path)
            ]
            write_layer(self._scratch / name, tree, own)
        return name, "shared"


def readable_store(recording: Recording, scratch: Path) -> Path:
    """Return a directory with the stored files and nothing else, for the sandbox to read.

    Even root has no special rights to another user's files, once inside the sandbox.
    """
    store = recording.files_directory
    names = {file.hash for file in recording.files.values()}
    if names and not store.is_symlink() and _allows_code(store) and set(os.listdir(store)) == names:
        paths = (store, *(store / name for name in names))
        if all(path.stat().st_uid == os.geteuid() for path in paths):
            return store.absolute()
    if not _allows_code(scratch):
        raise BadInput(f"cannot replay: {scratch.parent} is mounted noexec; set TMPDIR elsewhere")
    copy = scratch / "files"
    copy.mkdir()
    recording.copy_files(copy)
    return copy


def _allows_code(directory: Path) -> bool:
    return not os.statvfs(directory).f_flag & os.ST_NOEXEC


def starts_above(tree: Tree, path: str) -> bool:
    """Say whether `path` starts in the scratch layer."""
    return within(path, tree.changed)


def write_layer(top: Path, tree: Tree, paths: Collection[str]) -> None:
    """Make the directory `top`, holding `paths` and their parents."""
    ordered = sorted({*paths, *(parent for path in paths for parent in parents(path))} - {"/"})
    top.mkdir(0o755)
    with opened(top, os.O_DIRECTORY) as layer:
        for path in ordered:
            create(layer, path[1:], tree.nodes[path])
        for path in ordered:
            if tree.nodes[path].is_directory:
                _set_time(layer, path[1:], tree.nodes[path])


def is_below(tree: Tree, path: str) -> bool:
    """Say whether `path` is in a read-only layer."""
    return path in tree.nodes and not starts_above(tree, path)


def lift(parent: int, path: str, tree: Tree) -> None:
    """Make a directory of the union anew, so that no lower layer has a part in it.

    Only then can a union rename it. `parent` is the open directory that holds it.
    """
    name = posixpath.basename(path)
    status = os.lstat(name, dir_fd=parent)
    if not is_below(tree, path) or not stat.S_ISDIR(status.st_mode):
        return
    os.mkdir(_LIFTED, 0o700, dir_fd=parent)
    with beneath(parent, name) as old, beneath(parent, _LIFTED) as new:
        os.fchmod(old, stat.S_IRWXU)
        for entry in os.listdir(old):
            lift(old, posixpath.join(path, entry), tree)
            os.rename(entry, entry, src_dir_fd=old, dst_dir_fd=new)
        os.rmdir(name, dir_fd=parent)
        os.rename(_LIFTED, name, src_dir_fd=parent, dst_dir_fd=parent)
        os.fchmod(new, stat.S_IMODE(status.st_mode))
        os.utime(new, ns=(status.st_atime_ns, status.st_mtime_ns))


def directory_mode(node: Node) -> int:
    """The owner keeps all rights to a directory, so that the supervisor can add to it."""
    return node.mode & 0o3777 | stat.S_IRWXU


def create(directory: int, name: str, node: Node) -> None:
    """Make `node` under `directory`, where nothing has that name. Files are never hard links."""
    if node.is_link:
        os.symlink(node.target, name, dir_fd=directory)
    elif node.is_directory:
        os.mkdir(name, 0o700, dir_fd=directory)
        with opened(name, os.O_DIRECTORY | os.O_NOFOLLOW, directory) as made:
            os.fchmod(made, directory_mode(node))
    else:
        with opened(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, directory) as made:
            _fill(made, node)
            os.fchmod(made, node.mode & 0o777)
    _set_time(directory, name, node)


@contextmanager
def opened(path: str | Path, flags: int, directory: int | None = None) -> Iterator[int]:
    fd = os.open(path, flags, 0o600, dir_fd=directory)
    try:
        yield fd
    finally:
        os.close(fd)


@contextmanager
def beneath(root: int, path: str) -> Iterator[int]:
    """Open a directory under `root`, following no link."""
    with ExitStack() as stack:
        fd = root
        for name in filter(None, path.split("/")):
            fd = stack.enter_context(opened(name, os.O_DIRECTORY | os.O_NOFOLLOW, fd))
        yield fd


@contextmanager
def opened_beneath(root: int, path: str, flags: int) -> Iterator[int]:
    """Likewise, a file."""
    folder, _, name = path.rpartition("/")
    with (
        beneath(root, folder) as parent,
        opened(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, parent) as file,
    ):
        yield file


def _fill(file: int, node: Node) -> None:
    if node.source is None:
        os.ftruncate(file, node.size)
        return
    with opened(node.source, os.O_RDONLY | os.O_NONBLOCK) as source:
        copy_contents(source, file)


def copy_contents(source: int, file: int) -> None:
    """Fill an empty file, with holes where `source` has them."""
    size = os.fstat(source).st_size
    os.ftruncate(file, size)
    for start, end in extents(source, size):
        _copy(source, file, start, end)


def extents(file: int, size: int) -> Iterator[tuple[int, int]]:
    """The spans between its holes: programs map large files that are mostly empty."""
    end = 0
    while end < size:
        try:
            start = os.lseek(file, end, os.SEEK_DATA)
        except OSError as error:
            if error.errno == errno.ENXIO:
                return
            raise
        end = os.lseek(file, start, os.SEEK_HOLE)
        yield start, end


def _copy(source: int, file: int, start: int, end: int) -> None:
    os.lseek(file, start, os.SEEK_SET)
    try:
        # This shares the blocks where the file system can.
        while start < end and (size := calls.copy_file_range(source, file, end - start, start)):
            start += size
    except OSError:
        while start < end and (size := os.sendfile(file, source, start, end - start)):
            start += size


def _set_time(directory: int, name: str, node: Node) -> None:
    os.utime(name, ns=(node.mtime, node.mtime), dir_fd=directory, follow_symlinks=False)

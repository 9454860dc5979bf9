"""The lasting place of a live program's files.

They are written there from the start, since the scratch layer of each run that may go live lies
in it. Until the program has ended, the directory holds that layer as `.live/upper`, and a link to
each folder at its top. So a file is at DIRECTORY/PATH at all times, whatever happens to overdub.
"""

import ctypes
import itertools
import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from overdub.abi.notes import NOTES_FOLDER
from overdub.explorer.host.destinations import check_destinations
from overdub.explorer.host.scratch import private_directory, walk
from overdub.explorer.model.options import Swap
from overdub.explorer.sandbox.layers import opened
from overdub.explorer.sandbox.sandbox import Sandbox
from overdub.explorer.sandbox.tree import Tree, parents, within
from overdub.explorer.sandbox.upper import Upper
from overdub.logfmt.errors import BadInput, OverdubError

_HELD = ".live"
_NOT_THE_PROGRAMS = {"/proc", "/sys", NOTES_FOLDER, "/.unionfs", "/.unionfs-fuse"}
_SET_ID = stat.S_ISUID | stat.S_ISGID
_SPARE = re.compile(r"/descriptor-\d+")
"""The replayer makes these in case the program writes to a descriptor that leads nowhere."""
_IN_MEMORY = (b"tmpfs", b"ramfs")
_libc = ctypes.CDLL(None, use_errno=True)


class LiveFiles:
    def __init__(self, directory: Path, staging: Path) -> None:
        self.directory = directory
        self.staging = staging
        """For the runs' layers. It is removed, even after a kill."""
        self._top = directory / _HELD / "upper"
        self._links: set[str] = set()

    def hold(self, upper: Upper, sandbox: Sandbox) -> None:
        """Make a run's layer last, with all that it holds."""
        # The program can write under any of these with no word to the explorer.
        for entry in list(os.scandir(sandbox.root)):
            if not entry.is_dir(follow_symlinks=False) or f"/{entry.name}" in _NOT_THE_PROGRAMS:
                continue
            mode = stat.S_IMODE(entry.stat().st_mode)
            if sandbox.union == "overlay":
                os.chmod(entry.name, mode, dir_fd=sandbox.root)
            else:  # unionfs-fuse would copy up all that the directory holds.
                (upper.directory / entry.name).mkdir(mode, exist_ok=True)
        folder = upper.directory.parent
        folder.rename(self._top.parent)
        folder.symlink_to(self._top.parent)
        self.link_folders()
        _flush(self.directory)

    def release(self, upper: Upper) -> None:
        """Undo `hold`, for a program that has not run since."""
        self._unlink_folders()
        upper.directory.parent.unlink()
        self._top.parent.rename(upper.directory.parent)

    def link_folders(self) -> None:
        """Call this when the layer may have new ones."""
        with suppress(OSError):
            for entry in os.scandir(self._top):
                is_new = entry.name not in self._links and f"/{entry.name}" not in _NOT_THE_PROGRAMS
                if is_new and not entry.is_symlink():
                    self._links.add(entry.name)
                    (self.directory / entry.name).symlink_to(f"{_HELD}/upper/{entry.name}")

    def settle(self, upper: Upper, tree: Tree) -> bool:
        """Leave only what the run wrote, in place of the links. Say whether there is any.

        Call this once the sandbox has gone. Nothing is copied, so it needs no room.
        """
        try:
            _prune(upper, tree)
            names = os.listdir(upper.directory)
            for name in names:
                self._move(upper.directory / name)
            self._unlink_folders()
            _flush(self.directory)
        except OSError as error:
            kept = f"; what is not there is in {self._top}" if self._top.exists() else ""
            raise OverdubError(
                f"cannot finish the export to {self.directory}: {error.strerror}{kept}"
            ) from None
        with suppress(OSError):
            (self._top.parent / "work/work").chmod(stat.S_IRWXU)
        shutil.rmtree(self._top.parent, ignore_errors=True)
        return bool(names)

    def _move(self, source: Path) -> None:
        target = self.directory / source.name
        self._unlink(source.name)
        if os.path.lexists(target):
            raise FileExistsError(0, f"{source.name} is in the way")
        # The directory may be one that others can enter.
        if not source.is_symlink():
            source.chmod(source.stat().st_mode & stat.S_IRWXU)
        source.rename(target)

    def _unlink_folders(self) -> None:
        for name in list(self._links):
            self._unlink(name)

    def _unlink(self, name: str) -> None:
        if name in self._links and (self.directory / name).is_symlink():
            (self.directory / name).unlink()
        self._links.discard(name)


@contextmanager
def live_files(export: Path | None, name: str, swaps: Iterable[Swap]) -> Iterator[LiveFiles]:
    """Use `export`, or else a new directory called after `name`, which goes if it stays empty."""
    with ExitStack() as stack:
        directory = _make(export) if export else _make_default(name, tuple(swaps))
        if not export:
            stack.callback(_remove_if_empty, directory)
        staging = stack.enter_context(private_directory(directory, ".overdub-"))
        yield LiveFiles(directory, staging)


def _make(directory: Path) -> Path:
    try:
        directory.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"cannot export to {directory}: {error.strerror}") from None
    return directory.resolve()


def _make_default(name: str, swaps: tuple[Swap, ...]) -> Path:
    """In the current directory, unless that cannot keep it."""
    base = os.environ.get("XDG_STATE_HOME", "")
    spare = Path(base if os.path.isabs(base) else os.path.expanduser("~/.local/state"))
    with suppress(OSError, BadInput):
        check_destinations({"the files": f"{name}.live"}, swaps)
        if not _is_in_memory(Path.cwd()):
            return _make_unused(Path.cwd(), name)
    try:
        (spare / "overdub-live").mkdir(0o700, parents=True, exist_ok=True)
        return _make_unused(spare / "overdub-live", name)
    except OSError as error:
        raise BadInput(
            f"a live program's files have no place here or in {spare}: {error.strerror}; "
            "name one with --export"
        ) from None


def _make_unused(parent: Path, name: str) -> Path:
    for count in itertools.count(1):
        directory = parent / f"{name[:200]}.live{f'-{count}' * (count > 1)}"
        with suppress(FileExistsError):
            directory.mkdir(0o700)
            break
    return directory.resolve()


def _is_in_memory(directory: Path) -> bool:
    device = directory.stat().st_dev
    number = f"{os.major(device)}:{os.minor(device)}".encode()
    mounts = map(bytes.split, Path("/proc/self/mountinfo").read_bytes().splitlines())
    return any(
        fields[2] == number and fields[fields.index(b"-") + 1] in _IN_MEMORY for fields in mounts
    )


def _remove_if_empty(directory: Path) -> None:
    with suppress(OSError):
        directory.rmdir()


def _prune(upper: Upper, tree: Tree) -> None:
    """Remove what was only planted, and the union's own notes. Set-id bits go too."""
    written = upper.written().items()
    kept = {path for path, node in written if node and (node.size or not _SPARE.fullmatch(path))}
    entries = list(walk(upper.directory))
    for path, status in entries:
        is_new = path not in tree.nodes and path not in upper.taken
        if is_new and stat.S_ISDIR(status.st_mode) and not within(path, _NOT_THE_PROGRAMS):
            kept.add(path)
    kept |= {parent for path in kept for parent in parents(path)}
    for path, status in reversed(entries):
        real = f"{upper.directory}{path}"
        if path not in kept:
            (os.rmdir if stat.S_ISDIR(status.st_mode) else os.unlink)(real)
        elif stat.S_ISREG(status.st_mode) and status.st_mode & _SET_ID:
            os.chmod(real, os.stat(real).st_mode & 0o777)


def _flush(directory: Path) -> None:
    with opened(directory, os.O_DIRECTORY) as fd:
        if _libc.syncfs(fd):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

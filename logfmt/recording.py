"""A recording, opened for reading."""

import fcntl
import os
import stat
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from overdub.logfmt import sparse
from overdub.logfmt._native import Contents, Event, Events, Hasher, Log
from overdub.logfmt.errors import BadInput, DamagedRecording
from overdub.logfmt.invocation import Invocation, invocation_of
from overdub.logfmt.model import PathEntry, StoredFile, Task
from overdub.logfmt.temporary import private_directory

LOG_NAME = "log"
FILES_NAME = "files"
CHUNK_SIZE = 1 << 20


class Recording:
    """The recording at `path`: a directory, or a pack.

    Opening checks the whole log, and raises DamagedRecording or BadInput. The stored files are
    checked only by `verify_files`. Those of a pack are unpacked when they are first asked for,
    into a temporary directory that lasts as long as this object.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.packed = os.path.exists(path) and not os.path.isdir(path)
        # While this lock is held, a recorder that moves its window on keeps the old one's files.
        with ExitStack() as stack:
            with suppress(OSError):
                files = os.open(self.path / FILES_NAME, os.O_DIRECTORY)
                stack.callback(os.close, files)
                fcntl.flock(files, fcntl.LOCK_SH)
            self._take(Log(_open_log(self.path, self.packed), str(self.path), self.packed))
            if not self.seal:
                weakref.finalize(self, stack.pop_all().close)

    def _take(self, log: Log) -> None:
        self.log = log
        self.log_size = self.log.size
        self.event_count = self.log.event_count
        self.file_count = self.log.file_count
        self.truncated = self.log.truncated
        self.facts = self.log.facts()
        self.seal = self.log.seal()
        self.status = self.seal.status if self.seal else None

        first = self._first_invocation()
        self.executable = first.executable
        self.command = first.command
        self.environment = first.environment

    def __repr__(self) -> str:
        return f"Recording({str(self.path)!r})"

    def __iter__(self) -> Iterator[Event]:
        return self.events()

    def events(self) -> Iterator[Event]:
        """Every event, in replay order. Frames are decompressed as they are reached."""
        return Events(self.log)

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """Reasons why a replay may not be exact."""
        warnings = self.log.warnings()
        if self.log.orphans and not self.truncated:
            warnings.append(
                f"tasks left out, since the call that made them was not logged: {self.log.orphans}"
            )
        return tuple(warnings)

    @cached_property
    def tasks(self) -> tuple[Task, ...]:
        """In the order of their numbers, which can have gaps."""
        return tuple(self.log.tasks())

    @cached_property
    def files_directory(self) -> Path:
        if not self.packed:
            return self.path / FILES_NAME
        with ExitStack() as stack:
            directory = stack.enter_context(private_directory())
            try:
                self.copy_files(directory)
            except OSError as error:
                raise BadInput(
                    f"cannot unpack {self.path} in {directory.parent}: {error.strerror}"
                ) from None
            weakref.finalize(self, stack.pop_all().close)
        return directory

    @cached_property
    def files(self) -> Mapping[int, StoredFile]:
        return {file.id: file for file in self.log.files(self.files_directory)}

    @cached_property
    def paths(self) -> Mapping[str, PathEntry]:
        """In the order that the run reached them."""
        entries: dict[str, PathEntry] = {}
        for entry in self.log.paths():
            known = entries.get(entry.path)
            entries[entry.path] = _fold(known, entry) if known else entry
        return entries

    @property
    def startup(self) -> "Recording | None":
        """Of a window: how its program started, up to the first client."""
        file = self.files.get(self.log.startup)
        return Sibling(self, file.path) if file else None

    @property
    def size(self) -> int:
        """The bytes of the log and the stored files, less their holes."""
        return self.log_size + sum(map(_stored_size, self._distinct_files()))

    @property
    def start(self) -> int:
        """The time of the first event, in nanoseconds."""
        return min((task.start for task in self.tasks), default=0)

    @property
    def duration(self) -> int:
        """Nanoseconds from the first event to the last."""
        return max(task.end for task in self.tasks) - self.start

    def verify_files(self) -> None:
        """Raise DamagedRecording unless every stored file has its recorded size and hash."""
        for _, chunks in self.read_files():
            for _ in chunks:
                pass

    def read_files(self) -> Iterator[tuple[StoredFile, Iterator[bytes]]]:
        """Each distinct stored file and its bytes, which must be read to their end in turn.

        That end is where a file with the wrong hash raises DamagedRecording. A file that has
        `blocks` comes in its sparse form.
        """
        files = self._distinct_files()
        contents = Contents(self.log) if self.packed else None
        if contents and contents.size != (size := sum(map(_stored_size, files))):
            raise DamagedRecording(
                f"{self.path} is damaged: its files have {contents.size} bytes, not {size}"
            )
        for file in files:
            chunks = _take(contents, file) if contents else _read(file)
            yield file, self._checked(file, chunks)

    def copy_files(self, directory: Path) -> None:
        """Check the stored files, and write them into `directory` under their hashes."""
        for file, chunks in self.read_files():
            with open(directory / file.hash, "xb", opener=partial(os.open, mode=0o400)) as copy:
                for offset, data in _place(file, chunks):
                    copy.seek(offset)
                    copy.write(data)
                copy.truncate(file.size)

    def _checked(self, file: StoredFile, chunks: Iterable[bytes]) -> Iterator[bytes]:
        hasher = Hasher(0 if file.blocks is None else file.size)
        try:
            for chunk in chunks:
                hasher.update(chunk)
                yield chunk
            if hasher.name() == file.hash:
                return
            fault = "does not match its hash"
        except _Fault as error:
            fault = str(error)
        known_as = [entry.path for entry in self.paths.values() if entry.file == file.id]
        origin = f" (the copy of {known_as[0]!r})" if known_as else ""
        raise DamagedRecording(f"{self.path} is damaged: {FILES_NAME}/{file.hash}{origin} {fault}")

    def _distinct_files(self) -> list[StoredFile]:
        distinct: dict[tuple[str, int], StoredFile] = {}
        for file in self.log.files(self.path / FILES_NAME if self.packed else self.files_directory):
            distinct.setdefault((file.hash, file.size), file)
        return list(distinct.values())

    def _first_invocation(self) -> Invocation:
        event = next(self.events(), None)
        try:
            return invocation_of(event) if event else Invocation()
        except ValueError as error:
            raise DamagedRecording(f"{self.path} is damaged: task 1, event 0: {error}") from None


class Sibling(Recording):
    """Another log, whose stored files are among those of `owner`."""

    def __init__(self, owner: Recording, log: Path) -> None:
        owner.verify_files()
        self.path, self.packed, self._owner = owner.path, False, owner
        self.files_directory = owner.files_directory
        self._take(Log(_open_log(log, packed=True), str(owner.path)))
        stored = {(file.hash, file.size) for file in owner.files.values()}
        if any((file.hash, file.size) not in stored for file in self.files.values()):
            raise DamagedRecording(f"{self.path} is damaged: it lacks a file of its start-up")

    def verify_files(self) -> None:
        """They have been."""


def _fold(known: PathEntry, later: PathEntry) -> PathEntry:
    """A later record can add a flag, or the contents of a file that had only been looked at."""
    if later.file and not known.file:
        known = replace(known, file=later.file, size=later.size, mtime=later.mtime)
    return replace(known, changed=known.changed or later.changed)


def _open_log(path: Path, packed: bool) -> int:
    log = path if packed else path / LOG_NAME
    try:
        # Merely opening a device can have effects, and a FIFO would hang.
        if not stat.S_ISREG(log.stat().st_mode):
            reason = "it is neither a directory nor a pack" if packed else "its log is no file"
            raise BadInput(f"{path} is not a recording: {reason}")
        return os.open(log, os.O_RDONLY | os.O_NONBLOCK)
    except (FileNotFoundError, NotADirectoryError):
        reason = f"it has no file named {LOG_NAME}" if path.is_dir() else "it does not exist"
        raise BadInput(f"{path} is not a recording: {reason}") from None
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None


class _Fault(Exception):
    """Says what is wrong with a stored file."""


def _read(file: StoredFile) -> Iterator[bytes]:
    try:
        status = file.path.lstat()
        if not stat.S_ISREG(status.st_mode):
            raise _Fault("is not a regular file")
        if status.st_size != file.size:
            raise _Fault(f"has {status.st_size} bytes, not {file.size}")
        with file.path.open("rb", buffering=0) as stream:
            if file.blocks is None:
                yield from iter(partial(stream.read, min(CHUNK_SIZE, file.size)), b"")
                return
            left = _stored_size(file)
            for chunk in sparse.encode(stream.fileno(), file.size):
                left -= len(chunk)
                yield chunk
            if left:
                raise _Fault("does not match its hash")
    except FileNotFoundError:
        raise _Fault("is missing") from None
    except OSError as error:
        raise _Fault(f"cannot be read: {error.strerror}") from None


def _take(contents: Contents, file: StoredFile) -> Iterator[bytes]:
    left, least = _stored_size(file), 0
    while left:
        chunk = next(contents, b"")
        if not 0 < len(chunk) <= left:
            raise _Fault("does not end where a frame does")
        if file.blocks is not None:
            if len(chunk) % sparse.RECORD_SIZE:
                raise _Fault("has a block that spans two frames")
            for offset, _ in sparse.decode(chunk):
                if offset % sparse.BLOCK_SIZE or not least <= offset < file.size:
                    raise _Fault(f"has a block out of place, at byte {offset}")
                least = offset + sparse.BLOCK_SIZE
        left -= len(chunk)
        yield chunk


def _stored_size(file: StoredFile) -> int:
    return file.size if file.blocks is None else file.blocks * sparse.RECORD_SIZE


def _place(file: StoredFile, chunks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """Where in the file its bytes belong. Zeros are left out, to become holes."""
    offset = 0
    for chunk in chunks:
        if file.blocks is not None:
            yield from sparse.decode(chunk)
        elif chunk != bytes(len(chunk)):
            yield offset, chunk
        offset += len(chunk)

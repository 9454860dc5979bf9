"""A recording, opened for reading."""

import os
import stat
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from overdub.logfmt._native import Event, Events, Log, hash_chunks
from overdub.logfmt.errors import BadInput, DamagedRecording
from overdub.logfmt.invocation import Invocation, invocation_of
from overdub.logfmt.model import PathEntry, StoredFile, Task

LOG_NAME = "log"
FILES_NAME = "files"
CHUNK_SIZE = 1 << 18


class Recording:
    """The recording in the directory `path`.

    Opening checks the whole log, and raises DamagedRecording or BadInput. The stored files are
    checked only by `verify_files`.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.files_directory = self.path / FILES_NAME
        self.log = Log(_open_log(self.path), str(self.path))
        self.log_size = self.log.size
        self.event_count = self.log.event_count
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
    def size(self) -> int:
        """The bytes of the log and the stored files."""
        return self.log_size + sum(file.size for file in self._distinct_files())

    @property
    def duration(self) -> int:
        """Nanoseconds from the first event to the last."""
        return max(task.end for task in self.tasks) - self.tasks[0].start

    def verify_files(self) -> None:
        """Raise DamagedRecording unless every stored file has its recorded size and hash."""
        for file in self._distinct_files():
            if fault := _fault_of(file):
                known_as = [entry.path for entry in self.paths.values() if entry.file == file.id]
                origin = f" (the copy of {known_as[0]!r})" if known_as else ""
                raise DamagedRecording(
                    f"{self.path} is damaged: {FILES_NAME}/{file.hash}{origin} {fault}"
                )

    def _distinct_files(self) -> list[StoredFile]:
        distinct: dict[tuple[str, int], StoredFile] = {}
        for file in self.files.values():
            distinct.setdefault((file.hash, file.size), file)
        return list(distinct.values())

    def _first_invocation(self) -> Invocation:
        event = next(self.events(), None)
        try:
            return invocation_of(event) if event else Invocation()
        except ValueError as error:
            raise DamagedRecording(f"{self.path} is damaged: task 1, event 0: {error}") from None


def _fold(known: PathEntry, later: PathEntry) -> PathEntry:
    """A later record can add a flag, or the contents of a file that had only been looked at."""
    if later.file and not known.file:
        known = replace(known, file=later.file, size=later.size, mtime=later.mtime)
    return replace(known, changed=known.changed or later.changed)


def _open_log(directory: Path) -> int:
    try:
        # Without O_NONBLOCK, a FIFO in the log's place would hang.
        return os.open(directory / LOG_NAME, os.O_RDONLY | os.O_NONBLOCK)
    except FileNotFoundError:
        reason = f"it has no file named {LOG_NAME}" if directory.is_dir() else "it does not exist"
        raise BadInput(f"{directory} is not a recording: {reason}") from None
    except NotADirectoryError:
        raise BadInput(f"{directory} is not a recording: it is not a directory") from None
    except OSError as error:
        raise BadInput(f"cannot read {directory}: {error.strerror}") from None


def _fault_of(file: StoredFile) -> str | None:
    try:
        status = file.path.lstat()
        if not stat.S_ISREG(status.st_mode):
            return "is not a regular file"
        if status.st_size != file.size:
            return f"has {status.st_size} bytes, not {file.size}"
        with file.path.open("rb", buffering=0) as stream:
            digest = hash_chunks(iter(partial(stream.read, CHUNK_SIZE), b""))
    except FileNotFoundError:
        return "is missing"
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    return None if digest == file.hash else "does not match its hash"

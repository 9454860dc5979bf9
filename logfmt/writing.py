"""Builds a recording from Python."""

import os
import struct
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from overdub.logfmt._native import MAX_FRAME, Event, FrameWriter, encode_event, hash_chunks
from overdub.logfmt.model import EventKind, Facts, Item, PathEntry, Seal, StoredFile
from overdub.logfmt.recording import FILES_NAME, LOG_NAME

COMPRESSION_LEVEL = 3
_HEADER = struct.Struct("<8sqQ")
"""An event's size, kind and number; its result; and its time."""


class Writer:
    """Writes a recording into `path`, a directory that is new or holds no log.

    It writes what it is given, and leaves the checking to the reader. Closing without `seal`
    leaves a truncated recording. Each task's events are cut into frames of `frame_size` bytes.
    """

    def __init__(
        self, path: str | os.PathLike[str], facts: Facts | None = None, frame_size: int = 1 << 18
    ) -> None:
        if not 0 < frame_size <= MAX_FRAME:
            raise ValueError(f"a frame holds from 1 to {MAX_FRAME} bytes")
        self.directory = Path(path)
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.directory / FILES_NAME).mkdir(exist_ok=True)
        self._log = (self.directory / LOG_NAME).open("xb", buffering=0)
        self._open_frames = FrameWriter(self._log.fileno(), COMPRESSION_LEVEL, facts or Facts())
        self._frame_size = frame_size
        self._pending: defaultdict[int, bytearray] = defaultdict(bytearray)
        self._times: defaultdict[int, int] = defaultdict(int)
        self._file_count = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def event(
        self,
        task: int,
        kind: EventKind,
        code: int,
        args: Sequence[int] = (),
        result: int = 0,
        time: int | None = None,
        items: Iterable[Item] = (),
    ) -> None:
        """Add an event to `task`. Its `time` is absolute: by default, that of the one before."""
        delay = 0 if time is None else time - self._times[task]
        if delay < 0:
            raise ValueError(f"task {task} cannot go back in time, to {time}")
        self.stream(task, encode_event(kind, code, args, result, delay, items))
        self._times[task] += delay

    def copy(
        self, event: Event, items: Iterable[Item] | None = None, task: int = 0, shift: int = 0
    ) -> None:
        """Add an event of another recording, with other items, task or time if those are given."""
        task, time = task or event.task, event.time + shift
        # The result of such an event is a time that only its own log counts from.
        result = 0 if event.kind == "own" and event.restores else event.result
        if items is not None:
            self.event(task, event.kind, event.code, event.args, result, time, items)
            return
        raw = event.raw
        self.stream(task, _HEADER.pack(raw, result, time - self._times[task]) + raw[_HEADER.size :])
        self._times[task] = time

    def stream(self, task: int, data: bytes) -> None:
        """Add bytes that are already encoded to the stream of `task`."""
        pending = self._pending[task]
        pending += data
        while len(pending) >= self._frame_size:
            self._frames.events(task, bytes(pending[: self._frame_size]))
            del pending[: self._frame_size]

    def file(self, contents: bytes) -> int:
        """Store a file, and return its id."""
        digest = hash_chunks([contents])
        (self.directory / FILES_NAME / digest).write_bytes(contents)
        self._frames.file(self._file_count + 1, len(contents), digest)
        self._file_count += 1
        return self._file_count

    def adopt(self, file: StoredFile, id: int = 0) -> int:
        """List a file that the caller stores, under `id` or else the next, and return that."""
        id = id or self._file_count + 1
        self._frames.file(id, file.size, file.hash, file.blocks)
        self._file_count = max(self._file_count, id)
        return id

    def startup(self, file: int) -> None:
        """Name the stored file that is the log of the program's start."""
        self._frames.startup(file)

    def path(self, entry: PathEntry) -> None:
        self._frames.path(entry)

    def warning(self, text: str) -> None:
        self._frames.warning(text)

    def mark(self, time: int) -> None:
        """State that every event up to `time` has been added."""
        self._flush()
        self._frames.mark(time)

    def seal(self, status: int | None = 0, truncated: bool = False) -> None:
        """Finish and close the recording. `status` is the first process's, if it ended."""
        self._flush()
        self._frames.seal(Seal(status, truncated, max(self._times.values(), default=0)))
        self.close()

    @property
    def closed(self) -> bool:
        return self._log.closed

    def close(self) -> None:
        if not self.closed:
            with self._log:
                self._flush()

    @property
    def _frames(self) -> FrameWriter:
        # By now, the number of a closed descriptor may belong to another file.
        if self.closed:
            raise ValueError(f"the recording in {self.directory} is closed")
        return self._open_frames

    def _flush(self) -> None:
        for task, pending in self._pending.items():
            if pending:
                self._frames.events(task, bytes(pending))
        self._pending.clear()

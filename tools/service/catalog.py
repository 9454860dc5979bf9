"""The recordings that a service knows of, wherever they are."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import Any

from overdub.logfmt import Recording
from overdub.logfmt.errors import BadInput
from overdub.logfmt.recording import FILES_NAME, LOG_NAME
from overdub.tools.recording import store
from overdub.tools.render.facts import as_json
from overdub.tools.service.errors import NotFound
from overdub.tools.service.inputs import mutated_name, recordings_of
from overdub.tools.service.jobs import MUTATED, Jobs, Kind, State
from overdub.tools.service.stamps import LIVE, file_stamp, stamp, version
from overdub.tools.service.uploads import UploadStore

_MAGIC = b"overdub\0"


class Origin(StrEnum):
    UPLOAD = "upload"
    STORE = "store"
    EXPLORATION = "exploration"
    PATH = "path"
    """It is in the working directory, or was named by its path."""


@dataclass(frozen=True)
class Entry:
    name: str
    path: Path
    origin: Origin
    alias: str | None = None
    """The id of the exploration that made it."""

    @property
    def id(self) -> str:
        return recording_id(self.path)

    def to_json(self) -> dict[str, Any]:
        """With the facts of `info --json`, or else an `error`."""
        place = {"id": self.id, "name": self.name, "origin": self.origin, "path": str(self.path)}
        now = version(self.path)
        facts = _facts(self.path, stamp(self.path), file_stamp(self.path / FILES_NAME))
        return place | {"version": now, "live": now == LIVE} | facts


class Catalog:
    def __init__(self, uploads: UploadStore, jobs: Jobs) -> None:
        self._uploads, self._jobs = uploads, jobs
        self._opened = jobs.data / "opened"
        """Has a link to each recording that was opened by its path."""
        self._opened.mkdir(mode=0o700, exist_ok=True)

    def entries(self) -> list[Entry]:
        distinct: dict[Path, Entry] = {}
        for entry in self._sightings():
            distinct.setdefault(entry.path, entry)
        return [entry for entry in distinct.values() if entry.path.exists()]

    def find(self, name: str) -> Entry:
        """Find by id or by name. Of equal names, an upload comes first, then the store."""
        for entry in self._sightings():
            if name in (entry.id, entry.name, entry.alias) and entry.path.exists():
                return entry
        raise NotFound(f"there is no recording {name!r}")

    def resolve(self, text: str) -> Path:
        """Read an id or a name, or else a path on this machine."""
        if os.sep not in text:
            try:
                return self.find(text).path
            except NotFound as error:
                if not os.path.lexists(text):
                    raise BadInput(str(error)) from None
        path = Path(text).absolute()
        if stamp(path) is None:
            Recording(path)  # It says what is wrong.
        return path

    def open(self, text: str) -> Entry:
        """List the recording at a path from now on."""
        path = Path(os.path.abspath(os.path.expanduser(text)))
        Recording(path)
        with suppress(FileExistsError):
            (self._opened / recording_id(path)).symlink_to(path)
        return self.find(recording_id(path))

    def _sightings(self) -> Iterator[Entry]:
        for path in self._uploads.paths():
            yield Entry(path.name, path, Origin.UPLOAD)
        for path in store.recordings():
            yield Entry(path.name, path, Origin.STORE)
        jobs = self._jobs.listed()
        for job in jobs:
            if job.kind is Kind.EXPLORATION and job.state is State.DONE:
                path = self._jobs.results(job.id) / MUTATED
                yield Entry(mutated_name(job), path, Origin.EXPLORATION, job.id)
        for path in (*_nearby(), *map(Path.readlink, self._opened.iterdir())):
            yield Entry(path.name, path, Origin.PATH)
        for job in jobs:
            for path in recordings_of(job):
                yield Entry(path.name, path, Origin.PATH)


def recording_id(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:12]


def _nearby() -> Iterator[Path]:
    """The recordings and packs in the working directory, as `-o NAME` leaves them."""
    paths = []
    with suppress(OSError):
        paths = sorted(Path.cwd().iterdir())
    for path in paths:
        with suppress(OSError):
            log = path / LOG_NAME if path.is_dir() else path
            if log.is_file() and not path.name.startswith("."):
                with log.open("rb") as file:
                    is_ours = file.read(len(_MAGIC)) == _MAGIC
                if is_ours:
                    yield path


@lru_cache(maxsize=4096)
def _facts(path: Path, *_stamps: str | None) -> dict[str, Any]:
    try:
        recording = Recording(path)
        return as_json(recording) | {"missing": _missing_files(recording)}
    except BadInput as error:
        return {"error": str(error)}


def _missing_files(recording: Recording) -> list[str]:
    """The recorded paths whose stored copies are gone, or have another size."""
    if recording.packed:
        return []
    lost = {}
    for file in recording.files.values():
        try:
            is_whole = file.path.stat().st_size == file.size
        except OSError:
            is_whole = False
        if not is_whole:
            lost[file.id] = f"{FILES_NAME}/{file.hash}"
    if lost:
        lost |= {one.file: path for path, one in recording.paths.items() if one.file in lost}
    return list(dict.fromkeys(lost.values()))

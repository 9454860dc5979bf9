"""The recordings that a service knows of, wherever they are."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import Any

from overdub.logfmt import Recording
from overdub.logfmt.errors import BadInput
from overdub.tools.recording import store
from overdub.tools.render.facts import as_json
from overdub.tools.service.errors import NotFound
from overdub.tools.service.jobs import MUTATED, Job, Jobs, Kind, State
from overdub.tools.service.stamps import stamp
from overdub.tools.service.uploads import UploadStore


class Origin(StrEnum):
    UPLOAD = "upload"
    STORE = "store"
    EXPLORATION = "exploration"
    PATH = "path"
    """A job named it by its path."""


@dataclass(frozen=True)
class Entry:
    name: str
    path: Path
    origin: Origin

    @property
    def id(self) -> str:
        return recording_id(self.path)

    def to_json(self) -> dict[str, Any]:
        """With the facts of `info --json`, or else an `error`."""
        place = {"id": self.id, "name": self.name, "origin": self.origin, "path": str(self.path)}
        return place | _facts(self.path, stamp(self.path))


class Catalog:
    def __init__(self, uploads: UploadStore, jobs: Jobs) -> None:
        self._uploads, self._jobs = uploads, jobs

    def entries(self) -> list[Entry]:
        distinct: dict[Path, Entry] = {}
        for entry in self._sightings():
            distinct.setdefault(entry.path, entry)
        return [entry for entry in distinct.values() if entry.path.exists()]

    def find(self, name: str) -> Entry:
        """Find by id or by name. Of equal names, an upload comes first, then the store."""
        for entry in self._sightings():
            if name in (entry.id, entry.name) and entry.path.exists():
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

    def _sightings(self) -> Iterator[Entry]:
        for path in self._uploads.paths():
            yield Entry(path.name, path, Origin.UPLOAD)
        for path in store.recordings():
            yield Entry(path.name, path, Origin.STORE)
        jobs = self._jobs.listed()
        for job in jobs:
            if job.kind is Kind.EXPLORATION and job.state is State.DONE:
                yield Entry(job.id, self._jobs.results(job.id) / MUTATED, Origin.EXPLORATION)
        for job in jobs:
            for path in recordings_of(job):
                yield Entry(path.name, path, Origin.PATH)


def recording_id(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:12]


def recordings_of(job: Job) -> list[Path]:
    single = (job.request.get(name) for name in ("recording", "first", "second"))
    return [Path(path) for path in (*single, *job.request.get("recordings", ())) if path]


@lru_cache(maxsize=4096)
def _facts(path: Path, _stamp: str | None) -> dict[str, Any]:
    try:
        return as_json(Recording(path))
    except BadInput as error:
        return {"error": str(error)}

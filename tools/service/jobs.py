"""The jobs of a service: a row in SQLite and a folder for each.

The service and its runners share them without talking to each other. A state changes only from the
one that the writer expects, so a cancellation and a result cannot both win.
"""

import fcntl
import json
import os
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from overdub.logfmt.errors import OverdubError
from overdub.tools.service.errors import NotFound
from overdub.tools.service.uploads import discard

MUTATED, INDEX, TESTIMONY = "recording", "index", "testimony"
"""The names of what jobs leave among their results."""

_SCHEMA = """
CREATE TABLE IF NOT EXISTS jobs (
    serial INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'queued',
    request TEXT NOT NULL,
    created REAL NOT NULL,
    started REAL,
    ended REAL,
    attempts INTEGER NOT NULL DEFAULT 0,
    progress TEXT,
    verdict TEXT,
    error TEXT,
    details TEXT,
    report TEXT
);
CREATE INDEX IF NOT EXISTS jobs_by_state ON jobs (state);
"""
_COLUMNS = "id, kind, state, request, created, started, ended, attempts, progress, verdict, error"
_ACTIVE = "state IN ('queued', 'running')"
_DATABASE = "jobs.sqlite"
_PATIENCE = 60
"""Seconds to wait for another writer."""


class Kind(StrEnum):
    EXPLORATION = "exploration"
    VALIDATION = "validation"
    DIFF = "diff"
    INDEX = "index"
    """Of a recording's events or an exploration's diff. The service starts these by itself."""


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Job:
    id: str
    kind: Kind
    state: State
    request: dict[str, Any]
    """With absolute paths, and every limit filled in."""
    created: float
    started: float | None
    ended: float | None
    attempts: int
    progress: dict[str, Any] | None
    verdict: str | None
    error: str | None

    @property
    def is_active(self) -> bool:
        return self.state in (State.QUEUED, State.RUNNING)


class Jobs:
    def __init__(self, data: Path) -> None:
        self.data = data
        (data / "jobs").mkdir(mode=0o700, exist_ok=True)
        _make_private(data / _DATABASE)
        with self._database() as database:
            database.execute("PRAGMA journal_mode = WAL")
            database.executescript(_SCHEMA)

    def folder(self, id: str) -> Path:
        return self.data / "jobs" / id

    def results(self, id: str) -> Path:
        """Where the job's files are, once it is done."""
        return self.folder(id) / "results"

    def lock(self, id: str) -> int | None:
        """Return a descriptor that holds the job's lock, or None if a process has it.

        A runner has the lock as long as it lives, so a running job without one has lost its runner.
        """
        self.folder(id).mkdir(mode=0o700, exist_ok=True)
        fd = os.open(self.folder(id), os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(fd)
            return None
        return fd

    def add(self, kind: Kind, request: dict[str, Any], id: str | None = None) -> Job:
        """Queue a job, unless there is one with this `id`."""
        if id and (known := self._select("id = ?", id)):
            return known[0]
        id = id or secrets.token_hex(6)
        statement = "INSERT OR IGNORE INTO jobs (id, kind, request, created) VALUES (?, ?, ?, ?)"
        self._change(statement, id, kind, json.dumps(request), time.time())
        return self.get(id)

    def get(self, id: str, kind: Kind | None = None) -> Job:
        for job in self._select("id = ?", id):
            if kind in (None, job.kind):
                return job
        raise NotFound(f"there is no {kind or 'job'} {id!r}")

    def listed(self, kind: Kind | None = None, limit: int = -1, offset: int = 0) -> list[Job]:
        """Return the jobs that were asked for, the latest first."""
        condition = "kind != 'index' AND kind = coalesce(?, kind)"
        return self._select(f"{condition} ORDER BY serial DESC LIMIT ?, ?", kind, offset, limit)

    def active(self) -> list[Job]:
        return self._select(f"{_ACTIVE} ORDER BY serial")

    def details(self, id: str) -> Any:
        """Return what the job has found so far: its search, or its table."""
        return self._document("details", id)

    def report(self, id: str) -> Any:
        return self._document("report", id)

    def start(self, id: str) -> bool:
        fields = "state = 'running', started = ?, attempts = attempts + 1, progress = NULL"
        statement = f"UPDATE jobs SET {fields}, details = NULL WHERE id = ? AND {_ACTIVE}"
        return self._change(statement, time.time(), id)

    def note(self, id: str, progress: object, details: object = None) -> None:
        fields = "progress = ?, details = coalesce(?, details)"
        statement = f"UPDATE jobs SET {fields} WHERE id = ? AND state = 'running'"
        self._change(statement, _text(progress), _text(details), id)

    def requeue(self, id: str) -> None:
        """Put back a job that was stopped through no fault of its own."""
        fields = "state = 'queued', started = NULL, attempts = attempts - 1, progress = NULL"
        self._change(f"UPDATE jobs SET {fields} WHERE id = ? AND state = 'running'", id)

    def end(
        self,
        id: str,
        state: State,
        *,
        verdict: str | None = None,
        report: object = None,
        error: str | None = None,
    ) -> bool:
        """Return False if the job had already ended."""
        fields = "state = ?, ended = ?, verdict = ?, report = ?, error = ?"
        values = (state, time.time(), verdict, _text(report), _text(error))
        return self._change(f"UPDATE jobs SET {fields} WHERE id = ? AND {_ACTIVE}", *values, id)

    def remove(self, id: str) -> None:
        """Delete a job and its files. Its runner, if it has one, finds it gone and stops."""
        self._change("DELETE FROM jobs WHERE id = ?", id)
        discard(self.folder(id), self.data)

    def _select(self, condition: str, *values: object) -> list[Job]:
        with self._database() as database:
            rows = database.execute(f"SELECT {_COLUMNS} FROM jobs WHERE {condition}", values)
            return [_job(*row) for row in rows]

    def _document(self, column: str, id: str) -> Any:
        with self._database() as database:
            row = database.execute(f"SELECT {column} FROM jobs WHERE id = ?", (id,)).fetchone()
        return _data(row and row[0])

    def _change(self, statement: str, *values: object) -> bool:
        with self._database() as database:
            return database.execute(statement, values).rowcount > 0

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        path = self.data / _DATABASE
        try:
            with closing(sqlite3.connect(path, _PATIENCE, isolation_level=None)) as database:
                yield database
        except sqlite3.Error as error:
            raise OverdubError(f"cannot use {path}: {error}") from error


def _make_private(database: Path) -> None:
    """It holds the reports, and its directory may be public. SQLite copies its mode to its logs."""
    with suppress(FileExistsError):
        database.touch(0o600, exist_ok=False)
    for suffix in ("", "-wal", "-shm"):
        with suppress(FileNotFoundError):
            os.chmod(f"{database}{suffix}", 0o600)


def _job(id: str, kind: str, state: str, request: str, *rest: Any) -> Job:
    created, started, ended, attempts, progress, verdict, error = rest
    times = (created, started, ended)
    outcome = (_data(progress), verdict, _data(error))
    return Job(id, Kind(kind), State(state), _data(request), *times, attempts, *outcome)


def _text(data: object) -> str | None:
    """Even a message is kept as JSON, since a name in it need not be UTF-8."""
    return None if data is None else json.dumps(data, separators=(",", ":"))


def _data(text: str | None) -> Any:
    return None if text is None else json.loads(text)

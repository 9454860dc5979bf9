"""What the routes of one service share."""

import time
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import anyio
from fastapi import Depends, Query, Request
from starlette.concurrency import run_in_threadpool

from overdub.explorer.index.index import Index
from overdub.logfmt.errors import BadInput
from overdub.tools.service import indexing
from overdub.tools.service.catalog import Catalog, recording_id
from overdub.tools.service.dispatcher import Dispatcher
from overdub.tools.service.errors import Conflict
from overdub.tools.service.inputs import recordings_of, swaps_of
from overdub.tools.service.jobs import INDEX, Job, Jobs, Kind, State
from overdub.tools.service.orders import Orders
from overdub.tools.service.settings import Settings
from overdub.tools.service.uploads import UploadStore, discard

_POLL = 0.05
_INDEXES_KEPT = 8


class Pending(Exception):
    """An index is still being built. The answer is its job, with status 202."""

    def __init__(self, job: Job) -> None:
        self.job = job


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.jobs = Jobs(settings.data)
        self.uploads = UploadStore(settings.data / "recordings", "recording")
        self.builds = UploadStore(settings.data / "builds", "build")
        self.catalog = Catalog(self.uploads, self.jobs)
        self.orders = Orders(self.catalog, self.builds, settings.limits)
        self.dispatcher = Dispatcher(self.jobs, settings)

    def submit(self, kind: Kind, request: dict[str, Any]) -> Job:
        job = self.jobs.add(kind, request)
        self.dispatcher.wake()
        return job

    async def awaited(self, job: Job, seconds: float) -> Job:
        """Return the job once it has ended, or as it is after `seconds`."""
        deadline = time.monotonic() + seconds
        while job.is_active and time.monotonic() < deadline:
            await anyio.sleep(_POLL)
            job = await run_in_threadpool(self.jobs.get, job.id)
        return job

    async def index(self, job: Job, seconds: float) -> Index:
        """Return the index that a job builds. One of the service's own that failed is retried."""
        if job.state is State.QUEUED:
            self.dispatcher.wake()
        job = await self.awaited(job, seconds)
        if job.is_active:
            raise Pending(job)
        if job.state is not State.DONE and job.kind is Kind.INDEX:
            await run_in_threadpool(self.jobs.remove, job.id)
            raise BadInput(f"cannot build the index: {job.error}")
        require_done(job)
        return _opened(self.jobs.results(job.id) / INDEX, job.created)

    def require_unused(self, path: Path) -> None:
        for job in self.jobs.active():
            if job.kind is not Kind.INDEX and _uses(job, path):
                raise Conflict(f"the {job.kind} {job.id} needs it, and is {job.state}")

    def remove_recording(self, path: Path) -> None:
        self.require_unused(path)
        for kind in (indexing.EVENTS, indexing.CONTENTS):
            self.jobs.remove(indexing.index_id(path, kind))
        discard(path, self.settings.data)


def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Ours = Annotated[Service, Depends(_service)]
Wait = Annotated[float, Query(ge=0, le=3600, description="Seconds to wait for the job to end.")]
Start = Annotated[int, Query(alias="from", ge=0)]
Limit = Annotated[int, Query(ge=1, le=10_000)]


def require_done(job: Job) -> None:
    if job.state is not State.DONE:
        state = f"failed: {job.error}" if job.error else f"is {job.state}"
        raise Conflict(f"the {job.kind} {job.id} {state}")


def described(job: Job) -> dict[str, Any]:
    ids = {str(path): recording_id(path) for path in recordings_of(job)}
    return asdict(job) | {"recordings": ids}


def _uses(job: Job, path: Path) -> bool:
    swaps = swaps_of(job.request)
    return path in recordings_of(job) or any(f"={path}/" in f"{swap}/" for swap in swaps)


@lru_cache(maxsize=_INDEXES_KEPT)
def _opened(path: Path, _created: float) -> Index:
    return Index(path)

"""The routes for recordings and builds."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import anyio
from fastapi import APIRouter, Depends, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from overdub.explorer.index.events import page_of_events
from overdub.explorer.index.index import Index
from overdub.explorer.validate.candidates import version_key
from overdub.logfmt import Recording, pack
from overdub.logfmt.errors import BadInput
from overdub.tools.render import wording
from overdub.tools.service import answers, builds, schemas
from overdub.tools.service.answers import Json
from overdub.tools.service.catalog import Entry, Origin
from overdub.tools.service.errors import Conflict, TooLarge
from overdub.tools.service.jobs import Job, Kind
from overdub.tools.service.stamps import stamp
from overdub.tools.service.state import Limit, Ours, Service, Start, Wait, events_index_id
from overdub.tools.service.uploads import UploadStore, discard

recordings = APIRouter(prefix="/api/recordings", tags=["recordings"])
candidates = APIRouter(prefix="/api/builds", tags=["builds"])

_SNAPSHOT_LIFE = 60
_UPLOAD: dict[str, Any] = {
    "status_code": 201,
    "openapi_extra": {"requestBody": {"required": True, "content": answers.BYTES}},
}


def _entry(service: Ours, name: str) -> Entry:
    return service.catalog.find(name)


Named = Annotated[Entry, Depends(_entry)]


async def _events(service: Ours, request: Request, entry: Named, wait: Wait = 30) -> Index:
    # The page asks for the summary first, and its other parts must come from the same index.
    renew = request.path_params.get("part", "summary").endswith("summary")
    job = await run_in_threadpool(_index_job, service, entry.path, renew)
    return await service.index(job, wait)


Indexed = Annotated[Index, Depends(_events)]


@recordings.get("", response_model=list[schemas.Recording])
def list_recordings(service: Ours) -> Response:
    """List the uploads, the store, the mutated recordings, and any that jobs have named."""
    return Json([entry.to_json() for entry in service.catalog.entries()])


@recordings.put("/{name}", response_model=schemas.Recording, **_UPLOAD)
async def upload_recording(service: Ours, request: Request, name: str) -> Response:
    """Upload a recording, as `overdub pack` writes it."""
    check = partial(_check_pack, limit=service.settings.limits.disk)
    path = await _upload(request, service.uploads, name, check)
    return Json(await run_in_threadpool(Entry(name, path, Origin.UPLOAD).to_json), 201)


@recordings.get("/{name}", response_model=schemas.Recording)
def get_recording(entry: Named) -> Response:
    """Get a recording's facts, by its id or its name."""
    return Json(entry.to_json())


@recordings.delete("/{name}", status_code=204)
def delete_recording(service: Ours, entry: Named) -> None:
    """Delete an uploaded recording."""
    if entry.origin is not Origin.UPLOAD:
        raise Conflict(f"{entry.name} was not uploaded, so the service does not delete it")
    service.remove_recording(entry.path)


@recordings.get("/{name}/files", response_model=list[str])
def list_recorded_files(entry: Named) -> Response:
    """List the files that the program ran or read, which are what a swap can replace."""
    return Json([path for path, known in Recording(entry.path).paths.items() if known.file])


@recordings.get("/{name}/pack", **answers.FILE)
def download_recording(service: Ours, entry: Named) -> Response:
    """Download a recording as one file."""
    write = partial(pack, Recording(entry.path))
    return answers.download(write, f"{Path(entry.name).stem}.pack", service.settings.data)


@recordings.get("/{name}/events", response_model=schemas.EventPage, responses=answers.PENDING)
def page_through_events(
    index: Indexed,
    start: Start = 0,
    limit: Limit = 100,
    task: Annotated[list[int] | None, Query(description="Only these tasks.")] = None,
    call: Annotated[str, Query(description="Only these names, as in 'open*,SIGCHLD'.")] = "*",
    failed: Annotated[bool, Query(description="Only calls that failed.")] = False,
) -> Response:
    """Page through a recording's events."""
    return Json(page_of_events(index, start, limit, task or (), call.split(","), failed))


@recordings.get("/{name}/parts/{part}", include_in_schema=False)
def get_events_part(request: Request, index: Indexed, part: str) -> Response:
    return answers.part(request, index, part)


@candidates.get("", response_model=list[schemas.Build])
def list_builds(service: Ours) -> Response:
    """List the uploaded builds, in version order."""
    paths = sorted(service.builds.paths(), key=lambda path: version_key(path.name))
    return Json(list(map(_build, paths)))


@candidates.put("/{name}", response_model=schemas.Build, **_UPLOAD)
async def upload_build(
    service: Ours,
    request: Request,
    name: str,
    unpack: Annotated[bool, Query(description="It is a tar archive of a directory.")] = False,
) -> Response:
    """Upload a candidate build: one file, or a tar archive, plain or with gzip, bzip2 or xz."""

    def finish(path: Path) -> None:
        if unpack:
            archive = path.rename(path.with_name(".archive"))
            builds.unpack(archive, path, service.settings.limits.disk)
        else:
            path.chmod(0o755)

    return Json(_build(await _upload(request, service.builds, name, finish)), 201)


@candidates.delete("/{name}", status_code=204)
def delete_build(service: Ours, name: str) -> None:
    """Delete a build."""
    path = service.builds.find(name)
    service.require_unused(path)
    discard(path, service.settings.data)


async def _upload(
    request: Request, store: UploadStore, name: str, finish: Callable[[Path], None]
) -> Path:
    """Stream the body to a file, which `finish` checks or changes before it gets its name."""
    with ExitStack() as stack:
        path = await run_in_threadpool(stack.enter_context, store.adding(name))
        async with await anyio.open_file(path, "xb") as file:
            async for chunk in request.stream():
                await file.write(chunk)
        await run_in_threadpool(finish, path)
        await run_in_threadpool(stack.close)
    return store.directory / name


def _check_pack(path: Path, limit: int) -> None:
    try:
        recording = Recording(path)
        if recording.size > limit:
            raise TooLarge(f"the recording unpacks to more than {wording.size(limit)}")
        recording.verify_files()
    except BadInput as error:
        raise type(error)(str(error).replace(str(path), "the upload")) from None


def _index_job(service: Service, path: Path, renew: bool) -> Job:
    """A recording that has grown, or been made again, needs a new index."""
    limits = asdict(service.settings.limits)
    request = {"recording": str(path), "stamp": stamp(path), "limits": limits}
    job = service.jobs.add(Kind.INDEX, request, events_index_id(path))
    if not renew or job.is_active or job.request["stamp"] == request["stamp"]:
        return job
    # One that is still being recorded is always out of date, and would never be shown.
    is_growing = Recording(path).seal is None
    if is_growing and job.ended and time.time() < job.ended + _SNAPSHOT_LIFE:
        return job
    service.jobs.remove(job.id)
    return service.jobs.add(Kind.INDEX, request, job.id)


def _build(path: Path) -> dict[str, Any]:
    uploaded = path.stat().st_ctime
    return {"name": path.name, "path": str(path), "directory": path.is_dir(), "uploaded": uploaded}

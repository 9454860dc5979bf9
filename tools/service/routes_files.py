"""The routes for recordings and builds."""

from collections.abc import Awaitable, Callable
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
from overdub.tools.service import answers, builds, indexing, schemas
from overdub.tools.service.answers import Json
from overdub.tools.service.catalog import Entry, Origin
from overdub.tools.service.errors import Conflict, TooLarge
from overdub.tools.service.stamps import LIVE, file_stamp, stamp
from overdub.tools.service.state import Limit, Ours, Start, Wait
from overdub.tools.service.uploads import UploadStore, discard

recordings = APIRouter(prefix="/api/recordings", tags=["recordings"])
candidates = APIRouter(prefix="/api/builds", tags=["builds"])

_Version = Annotated[str | None, Query(description="Refuse, unless it still has this version.")]
_Fresh = Annotated[bool, Query(description="Index all that has been recorded by now.")]
_UPLOAD: dict[str, Any] = {
    "status_code": 201,
    "openapi_extra": {"requestBody": {"required": True, "content": answers.BYTES}},
}


def _entry(service: Ours, name: str, version: _Version = None) -> Entry:
    entry = service.catalog.find(name)
    if version not in (None, LIVE, stamp(entry.path)):
        raise Conflict(f"the recording {entry.name} has been replaced by another of that name")
    return entry


Named = Annotated[Entry, Depends(_entry)]


def _indexed(kind: str, summary: str) -> Callable[..., Awaitable[Index]]:
    async def find(
        service: Ours, request: Request, entry: Named, wait: Wait = 30, fresh: _Fresh = False
    ) -> Index:
        # The page asks for the summary first, and its other parts must come from the same index.
        renew = request.path_params.get("part", summary) == summary
        renew &= "edition" not in request.query_params
        arguments = service.jobs, entry.path, kind, asdict(service.settings.limits), renew, fresh
        return await service.index(await run_in_threadpool(indexing.of_recording, *arguments), wait)

    return find


Indexed = Annotated[Index, Depends(_indexed(indexing.EVENTS, "events.summary"))]
Contents = Annotated[Index, Depends(_indexed(indexing.CONTENTS, "contents"))]


@recordings.get("", response_model=list[schemas.Recording])
def list_recordings(service: Ours) -> Response:
    """List the uploads, the store, the mutated recordings, and those known by their paths."""
    return Json([entry.to_json() for entry in service.catalog.entries()])


@recordings.post("", status_code=201, response_model=schemas.Recording)
def open_recording(service: Ours, body: schemas.Opening) -> Response:
    """Add a recording on the service's machine to the list. It stays where it is."""
    return Json(service.catalog.open(body.path).to_json(), 201)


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
    return answers.download(
        write, f"{entry.name.removesuffix('.pack')}.pack", service.settings.data
    )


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


@recordings.get("/{name}/contents/{part}", include_in_schema=False)
def get_contents_part(request: Request, index: Contents, part: str) -> Response:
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
def delete_build(service: Ours, name: str, version: _Version = None) -> None:
    """Delete a build."""
    path = service.builds.find(name)
    if version not in (None, file_stamp(path)):
        raise Conflict(f"the build {name} has been replaced by another of that name")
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


def _build(path: Path) -> dict[str, Any]:
    place = {"name": path.name, "path": str(path), "directory": path.is_dir()}
    return place | {"uploaded": path.stat().st_ctime, "version": file_stamp(path)}

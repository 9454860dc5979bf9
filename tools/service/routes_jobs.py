"""The routes for explorations, validations and diffs."""

import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Annotated, Any
from urllib.parse import unquote_to_bytes

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse
from starlette.concurrency import run_in_threadpool

from overdub.explorer.diff.index import page_of_rows
from overdub.explorer.index.index import Index
from overdub.logfmt import Recording, pack
from overdub.logfmt.errors import BadInput
from overdub.tools.service import answers, indexing, page, schemas, written
from overdub.tools.service.answers import Json
from overdub.tools.service.errors import Conflict
from overdub.tools.service.inputs import mutated_name, outdated
from overdub.tools.service.jobs import MUTATED, Job, Kind, State
from overdub.tools.service.state import (
    Limit,
    Ours,
    Service,
    Start,
    Wait,
    described,
    require_done,
)

everything = APIRouter(prefix="/api/jobs", tags=["jobs"])
explorations = APIRouter(prefix="/api/explorations", tags=["explorations"])
validations = APIRouter(prefix="/api/validations", tags=["validations"])
diffs = APIRouter(prefix="/api/diffs", tags=["diffs"])

_Offset = Annotated[int, Query(ge=0, lt=2**63)]
_Report = Annotated[bool, Query(description="Include the report.")]
_STARTED: dict[str, Any] = {"status_code": 202, "response_model": schemas.Job}


@everything.get("", response_model=list[schemas.Job])
def list_jobs(service: Ours, limit: Limit = 100, offset: _Offset = 0) -> Response:
    """List the jobs of every kind, the latest first."""
    return Json(list(map(described, service.jobs.listed(None, limit, offset))))


@explorations.post("", **_STARTED)
def start_exploration(service: Ours, body: schemas.ExplorationRequest) -> Response:
    """Replay a recording with changes, as `overdub replay` does. It never goes live."""
    return _started(service.submit(Kind.EXPLORATION, service.orders.exploration(body)))


@validations.post("", **_STARTED)
def start_validation(service: Ours, body: schemas.ValidationRequest) -> Response:
    """Replay every recording against every candidate, as `overdub validate` does."""
    return _started(service.submit(Kind.VALIDATION, service.orders.validation(body)))


@diffs.post("", **_STARTED)
def start_diff(service: Ours, body: schemas.DiffRequest) -> Response:
    """Compare two recordings, as `overdub diff` does."""
    return _started(service.submit(Kind.DIFF, service.orders.diff(body)))


def _started(job: Job) -> Response:
    return Json(described(job), 202, {"Location": f"{job.kind}s/{job.id}"})


def _in_full(service: Service, job: Job, with_report: bool) -> dict[str, Any]:
    has_mutated = job.state is State.DONE and (service.jobs.results(job.id) / MUTATED).exists()
    return described(job) | {
        "report": service.jobs.report(job.id) if with_report and not job.is_active else None,
        "mutated": mutated_name(job) if has_mutated else None,
        "outdated": [] if job.is_active else [one._asdict() for one in outdated(job)],
    }


def _add_job_routes(router: APIRouter, kind: Kind) -> None:
    @router.get("", name=f"list_{kind}s", response_model=list[schemas.Job])
    def listed(service: Ours, limit: Limit = 100, offset: _Offset = 0) -> Response:
        """List them, the latest first."""
        return Json(list(map(described, service.jobs.listed(kind, limit, offset))))

    @router.get("/{id}", name=f"get_{kind}", response_model=schemas.Job)
    async def get(service: Ours, id: str, wait: Wait = 0, report: _Report = True) -> Response:
        """Get its state and progress, and its report once it is done."""
        job = await service.awaited(await run_in_threadpool(service.jobs.get, id, kind), wait)
        return Json(await run_in_threadpool(_in_full, service, job, report))

    @router.post("/{id}/cancel", name=f"cancel_{kind}", response_model=schemas.Job)
    def cancel(service: Ours, id: str) -> Response:
        """Cancel it, unless it has ended."""
        service.jobs.end(service.jobs.get(id, kind).id, State.CANCELLED)
        job = service.jobs.get(id)
        if job.state is not State.CANCELLED:
            raise Conflict(f"the {kind} {id} has already ended, as {job.state}")
        return Json(described(job))

    @router.delete("/{id}", name=f"delete_{kind}", status_code=204)
    def delete(service: Ours, id: str) -> None:
        """Delete it and its files, once it has ended."""
        job = service.jobs.get(id, kind)
        if job.is_active:
            raise Conflict(f"the {kind} {id} is {job.state}: cancel it first")
        service.remove_recording(service.jobs.results(id) / MUTATED)
        for index in (indexing.DIFF, indexing.CONTENTS):
            service.jobs.remove(indexing.index_id(job, index))
        service.jobs.remove(id)

    @router.get("/{id}/report", name=f"get_{kind}_report", response_model=dict[str, Any])
    def report(service: Ours, id: str) -> Response:
        """Get its report alone."""
        require_done(service.jobs.get(id, kind))
        return Json(service.jobs.report(id))


def _add_diff_routes(
    router: APIRouter, kind: Kind, find: Callable[[Service, str, float], Awaitable[Index]]
) -> None:
    Indexed = Annotated[Index, Depends(find)]  # type: ignore[valid-type,unused-ignore]
    route = partial(router.get, responses=answers.PENDING)

    async def contents(service: Ours, id: str, wait: Wait = 30) -> Index:
        job, limits = await run_in_threadpool(_done, service, id, kind), service.settings.limits
        own = await run_in_threadpool(indexing.of_contents, service.jobs, job, asdict(limits))
        return await service.index(own, wait)

    @route("/{id}/diff", name=f"get_{kind}_diff", response_model=dict[str, Any])
    def folded(request: Request, index: Indexed) -> Response:
        """Get the diff, with each change once, as `overdub diff --json` writes it."""
        return answers.part(request, index, "diff", "application/json")

    @route("/{id}/rows", name=f"page_through_{kind}_rows", response_model=schemas.RowPage)
    def rows(
        index: Indexed,
        start: Start = 0,
        limit: Limit = 100,
        changed: Annotated[bool, Query(description="Leave out the matched rows.")] = False,
    ) -> Response:
        """Page through both logs, side by side."""
        return Json(page_of_rows(index, start, limit, changed))

    @route("/{id}/diff.html", name=f"get_{kind}_page", response_class=HTMLResponse)
    async def html(service: Ours, id: str, wait: Wait = 30) -> Response:
        """Get the diff as one page, as `overdub diff --html` writes it."""
        deadline = time.monotonic() + wait
        index, replayed = await find(service, id, wait), None
        with suppress(BadInput):  # The diff outlasts its recordings.
            replayed = await contents(service, id, max(0, deadline - time.monotonic()))
        return HTMLResponse(await run_in_threadpool(page.standalone, index, replayed))

    @router.get("/{id}/contents/{part}", include_in_schema=False)
    def contents_part(
        request: Request, index: Annotated[Index, Depends(contents)], part: str
    ) -> Response:
        return answers.part(request, index, part)

    @router.get("/{id}/parts/{part}", include_in_schema=False)
    def part(request: Request, index: Indexed, part: str) -> Response:
        return answers.part(request, index, part)


def _done(service: Service, id: str, kind: Kind = Kind.EXPLORATION) -> Job:
    job = service.jobs.get(id, kind)
    require_done(job)
    return job


def _explored(service: Service, id: str) -> Job:
    job = _done(service, id)
    if not (service.jobs.results(id) / MUTATED).exists():
        why = "is inconclusive" if job.verdict == "inconclusive" else "is of a window"
        raise Conflict(f"the exploration {id} {why}, so it has no mutated recording")
    return job


async def _exploration_index(service: Ours, id: str, wait: Wait = 30) -> Index:
    explored, limits = await run_in_threadpool(_explored, service, id), service.settings.limits
    job = await run_in_threadpool(indexing.of_diff, service.jobs, explored, asdict(limits))
    return await service.index(job, wait)


async def _diff_index(service: Ours, id: str, wait: Wait = 30) -> Index:
    return await service.index(await run_in_threadpool(service.jobs.get, id, Kind.DIFF), wait)


_add_job_routes(explorations, Kind.EXPLORATION)
_add_job_routes(validations, Kind.VALIDATION)
_add_job_routes(diffs, Kind.DIFF)
_add_diff_routes(explorations, Kind.EXPLORATION, _exploration_index)
_add_diff_routes(diffs, Kind.DIFF, _diff_index)


@explorations.get("/{id}/search", response_model=dict[str, Any])
def get_search(service: Ours, id: str) -> Response:
    """Get the search so far: each run, where it left another, and its decisions and costs."""
    service.jobs.get(id, Kind.EXPLORATION)
    return Json(service.jobs.details(id) or {"chosen": None, "runs": []})


@explorations.get("/{id}/recording", **answers.FILE)
def download_mutated_recording(service: Ours, id: str) -> Response:
    """Download the mutated recording as one file."""
    job = _explored(service, id)
    write = partial(pack, Recording(service.jobs.results(id) / MUTATED))
    return answers.download(write, f"{mutated_name(job)}.pack", service.settings.data)


@explorations.get("/{id}/files", response_model=list[schemas.WrittenFile])
def list_written_files(service: Ours, id: str) -> Response:
    """List the files that the replay wrote, as `overdub replay --export` would leave them."""
    return Json(written.listing(service.jobs.results(_done(service, id).id)))


@explorations.get("/{id}/files/{path:path}", **answers.FILE)
def download_written_file(
    service: Ours,
    request: Request,
    id: str,
    path: str,
    text: Annotated[bool, Query(description="Give a page of it as JSON, masked.")] = False,
    start: Start = 0,
) -> Response:
    """Download a file that the replay wrote, by its whole path."""
    job = _done(service, id)
    # `path` has lost any bytes that are not UTF-8.
    path = os.fsdecode(unquote_to_bytes(request.scope["raw_path"]).partition(b"/files/")[2])
    file = written.find(service.jobs.results(id), "/" + path.lstrip("/"))
    if text:
        return Json(written.page_of_text(file, start, job.request.get("show_secrets", False)))
    return answers.attachment(file, os.path.basename(path))


@validations.get("/{id}/table", response_model=list[dict[str, Any]])
def get_table(service: Ours, id: str) -> Response:
    """Get the results so far, each with its first few changed outputs."""
    service.jobs.get(id, Kind.VALIDATION)
    return Json(service.jobs.details(id) or [])

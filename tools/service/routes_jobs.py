"""The routes for explorations, validations and diffs."""

from collections.abc import Awaitable, Callable
from dataclasses import asdict
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse
from starlette.concurrency import run_in_threadpool

from overdub.explorer.diff.index import page_of_rows
from overdub.explorer.index.index import Index
from overdub.logfmt import Recording, pack
from overdub.tools.service import answers, page, schemas
from overdub.tools.service.answers import Json
from overdub.tools.service.errors import Conflict
from overdub.tools.service.jobs import MUTATED, Job, Kind, State, diff_index_id, diff_index_job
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


def _add_job_routes(router: APIRouter, kind: Kind) -> None:
    @router.get("", name=f"list_{kind}s", response_model=list[schemas.Job])
    def listed(service: Ours, limit: Limit = 100, offset: _Offset = 0) -> Response:
        """List them, the latest first."""
        return Json(list(map(described, service.jobs.listed(kind, limit, offset))))

    @router.get("/{id}", name=f"get_{kind}", response_model=schemas.Job)
    async def get(service: Ours, id: str, wait: Wait = 0) -> Response:
        """Get its state and progress, and its report once it is done."""
        job = await service.awaited(await run_in_threadpool(service.jobs.get, id, kind), wait)
        report = None if job.is_active else await run_in_threadpool(service.jobs.report, id)
        return Json(described(job) | {"report": report})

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
        service.jobs.remove(diff_index_id(job))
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
    def html(index: Indexed) -> Response:
        """Get the diff as one page, as `overdub diff --html` writes it."""
        return HTMLResponse(page.standalone(index))

    @router.get("/{id}/parts/{part}", include_in_schema=False)
    def part(request: Request, index: Indexed, part: str) -> Response:
        return answers.part(request, index, part)


def _explored(service: Service, id: str) -> Job:
    job = service.jobs.get(id, Kind.EXPLORATION)
    require_done(job)
    if not (service.jobs.results(id) / MUTATED).exists():
        raise Conflict(f"the exploration {id} is inconclusive, so it has no mutated recording")
    return job


async def _exploration_index(service: Ours, id: str, wait: Wait = 30) -> Index:
    explored, limits = await run_in_threadpool(_explored, service, id), service.settings.limits
    job = await run_in_threadpool(diff_index_job, service.jobs, explored, asdict(limits))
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
    recording = Recording(service.jobs.results(_explored(service, id).id) / MUTATED)
    return answers.download(partial(pack, recording), f"{id}.pack", service.settings.data)


@validations.get("/{id}/table", response_model=list[dict[str, Any]])
def get_table(service: Ours, id: str) -> Response:
    """Get the results so far, each with its first few changed outputs."""
    service.jobs.get(id, Kind.VALIDATION)
    return Json(service.jobs.details(id) or [])

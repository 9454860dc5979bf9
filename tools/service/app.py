"""The application: its routes, and the one place where errors become statuses."""

import errno
from dataclasses import asdict
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPBearer
from starlette.requests import ClientDisconnect

from overdub.about import VERSION
from overdub.logfmt.errors import BadInput, OverdubError
from overdub.tools.service import page, routes_files, routes_jobs, schemas
from overdub.tools.service.answers import Json, refusal
from overdub.tools.service.errors import Conflict, NotFound, TooLarge
from overdub.tools.service.guard import Guard
from overdub.tools.service.state import Ours, Pending, Service, described

_STATUSES = {NotFound: 404, Conflict: 409, TooLarge: 413, BadInput: 400, OverdubError: 500}
_REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": schemas.Refusal, "description": "Refused. Without the token, with 401."}
}

general = APIRouter(tags=["service"])


@general.get("/api/service")
def get_service(service: Ours) -> dict[str, Any]:
    """Get the version, the limits of a job, and the largest upload in bytes."""
    settings = service.settings
    return {
        "version": VERSION,
        "limits": asdict(settings.limits),
        "max_upload": settings.max_upload,
        "jobs": settings.slots,
        "scheduler": settings.scheduler,
    }


@general.get("/", include_in_schema=False)
def get_page() -> Response:
    return HTMLResponse(page.entrance())


@general.get("/app.js", include_in_schema=False)
def get_script() -> Response:
    return Response(page.script("app.js"), media_type="text/javascript")


ROUTERS = (
    general,
    routes_files.recordings,
    routes_files.candidates,
    routes_jobs.everything,
    routes_jobs.explorations,
    routes_jobs.validations,
    routes_jobs.diffs,
)


def application(service: Service) -> FastAPI:
    app = FastAPI(
        title="overdub",
        summary="Explore recordings: replay them against changes, and read what differs.",
        version=VERSION,
        openapi_url="/api/openapi.json",
        docs_url=None,  # FastAPI's pages load from a CDN. Ours lists the routes itself.
        redoc_url=None,
        responses=_REFUSALS,
        # This only describes the scheme. The guard enforces it, on unknown paths too.
        dependencies=[Depends(HTTPBearer(auto_error=False))],
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    app.add_middleware(Guard, settings=service.settings)
    for kind in (OverdubError, OSError, RequestValidationError, Pending, ClientDisconnect):
        app.add_exception_handler(kind, _answer)
    for router in ROUTERS:
        app.include_router(router)
    return app


def _answer(_: Request, error: Exception) -> Response:
    match error:
        case Pending():
            return Json(described(error.job), 202, {"Retry-After": "1"})
        case RequestValidationError():
            return refusal(400, "; ".join(map(_complaint, error.errors())))
        case OverdubError():
            status = next(code for kind, code in _STATUSES.items() if isinstance(error, kind))
            return refusal(status, str(error))
        case OSError():
            statuses = {errno.ENOSPC: 507, errno.EDQUOT: 507, errno.ENAMETOOLONG: 400}
            return refusal(statuses.get(error.errno or 0, 500), str(error))
    return refusal(400, "the upload broke off")


def _complaint(error: dict[str, Any]) -> str:
    if error["type"] == "json_invalid" or isinstance(error.get("input"), bytes):
        return "the body must be JSON, sent with 'Content-Type: application/json'"
    if field := ".".join(map(str, error["loc"][1:])):
        return f"{field}: {error['msg']}"
    return "the body must be a JSON object"

"""The kinds of response that several routes give."""

import json
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from overdub.explorer.host.scratch import private_directory
from overdub.explorer.index.index import Index
from overdub.logfmt.errors import BadInput
from overdub.tools.service import schemas
from overdub.tools.service.errors import Conflict, NotFound
from overdub.tools.service.stamps import stamp

BINARY = "application/octet-stream"
BYTES = {BINARY: {"schema": {"type": "string", "format": "binary"}}}
FILE: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": BYTES}}}
PENDING: dict[int | str, dict[str, Any]] = {
    202: {"model": schemas.Job, "description": "The index is still being built. Ask again."}
}
_CHUNK = 1 << 20


class Json(JSONResponse):
    """Writes ASCII, since a recorded name need not be valid UTF-8."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, separators=(",", ":")).encode()


def refusal(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    return Json({"detail": detail}, status, headers)


def part(request: Request, index: Index, name: str, media_type: str = BINARY) -> Response:
    """Send a part of an index as it is stored, if the client can inflate it.

    A client that gives back the `edition` of its first part gets no part of a later index.
    """
    headers = {"Edition": stamp(index.path) or ""}
    if request.query_params.get("edition", headers["Edition"]) != headers["Edition"]:
        raise Conflict("the recording has changed since this page opened it: reload the page")
    try:
        data = index.part(name)
    except BadInput as error:
        raise NotFound(str(error)) from None
    if "deflate" in request.headers.get("accept-encoding", ""):
        return Response(data, 200, headers | {"Content-Encoding": "deflate"}, media_type)
    return Response(zlib.decompress(data), 200, headers, media_type)


def download(write: Callable[[Path], object], name: str, scratch: Path) -> Response:
    """Send the file that `write` makes. It has no name by then, so nothing can be left behind."""
    with ExitStack() as stack:
        path = stack.enter_context(private_directory(scratch)) / "download"
        write(path)
        return attachment(path, name)


def attachment(path: Path, name: str) -> Response:
    size, file = path.stat().st_size, path.open("rb")
    headers = {
        "Content-Length": str(size),
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, errors='replace')}",
    }
    return StreamingResponse(_chunks(file), headers=headers, media_type=BINARY)


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while chunk := file.read(_CHUNK):
            yield chunk

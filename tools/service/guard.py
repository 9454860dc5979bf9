"""Stands before all routes: checks the token, then the size of the body, before reading any."""

import secrets

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from overdub.tools.render import wording
from overdub.tools.service import page
from overdub.tools.service.answers import refusal
from overdub.tools.service.settings import Settings

MAX_JSON = 1 << 20
_CHALLENGE = {"WWW-Authenticate": "Bearer"}
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
]


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        limit = self._settings.max_upload if scope.get("method") == "PUT" else MAX_JSON
        excess = f"the body is over the limit of {wording.size(limit)} ({limit} bytes)"
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(413, excess)
            return message

        async def hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        answer: ASGIApp = self._app
        if not self._knows(headers.get("authorization", "")):
            answer = _unauthorized(scope["path"])
        elif int(headers.get("content-length", 0)) > limit:
            answer = refusal(413, excess)
        await answer(scope, counted, hardened)

    def _knows(self, authorization: str) -> bool:
        scheme, _, token = authorization.partition(" ")
        matches = secrets.compare_digest(token.strip().encode(), self._settings.token.encode())
        return matches and scheme.lower() == "bearer"


def _unauthorized(path: str) -> Response:
    """A browser cannot send the header by itself, so its refusal is a form that can."""
    if path == "/":
        return HTMLResponse(page.entrance(), 401, _CHALLENGE)
    return refusal(401, "send the service's token as 'Authorization: Bearer TOKEN'", _CHALLENGE)

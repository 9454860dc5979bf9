"""Plays an HTTP server."""

import re
from collections.abc import Iterator

from overdub.explorer.model.options import Comparison
from overdub.explorer.protocols import grpc, http
from overdub.explorer.protocols.exchange import Exchange, Reading, Stream, at_once
from overdub.explorer.protocols.fields import Undecodable, bytes_of
from overdub.explorer.protocols.question import NO_ANSWER, Line, Pair, Question, Reader, Script
from overdub.explorer.protocols.websocket_script import WebSocketScript

_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_CONTINUE = b"HTTP/1.1 100 Continue\r\n\r\n"
_REFUSAL = b"HTTP/1.1 501 Not Implemented\r\nContent-Length: %d\r\n\r\n" % len(NO_ANSWER)
"""Clients try again after most other errors."""
_CONNECTION = re.compile(rb"\nconnection:[^\n]*?(close|keep-alive)", re.IGNORECASE)
_NO_PART_OF_A_QUESTION = {
    "method",
    "header.http2-settings",
    "header.sec-websocket-extensions",
    "header.sec-websocket-key",
    grpc.TIMEOUT,
}
"""But for the method, which is in the shape, they are of one connection or one moment."""


def http_question(exchange: Exchange, comparison: Comparison, kind: str = "http") -> Question:
    title = exchange.title
    method = title.partition(" ")[0]
    shape: list[object] = [kind, method]
    values: list[bytes] = []
    for path, value in exchange.request_fields().items():
        if path in _NO_PART_OF_A_QUESTION or comparison.ignores_field(path):
            continue
        parts = bytes_of(value).split(b"/") if path == "path" else [bytes_of(value)]
        shape += path, len(parts), isinstance(value, str)
        values += parts
    return Question(tuple(shape), tuple(values), title, method not in _SAFE_METHODS)


class HttpScript(Script):
    def __init__(self, comparison: Comparison, websocket: WebSocketScript) -> None:
        self._comparison, self._websocket = comparison, websocket

    def reader(self) -> Reader:
        return self._pairs

    def _pairs(self, exchange: Exchange) -> Iterator[Pair]:
        if exchange.request:
            yield self._question(exchange.request), http.without_interim(exchange.answer)

    def _question(self, request: bytes) -> Question:
        return http_question(http.HttpExchange(request, b""), self._comparison)

    def serve(self, line: Line) -> Reading[None]:
        framer = http.HttpFramer()
        while not framer.switched:
            head = yield from framer.request_head(line.client)
            if http.expects_continue(head):
                line.send(_CONTINUE)
            yield from framer.request_body(line.client, head)
            answer = yield from line.ask(self._question(line.client.take()))
            answer = answer or _REFUSAL + (b"" if head.startswith(b"HEAD ") else NO_ANSWER)
            line.send(answer)
            try:
                at_once(framer.answer(Stream(answer)))
            except Undecodable:
                yield from line.hang_up()  # That is what ends this body.
            old = http.request_line(head)[2] == b"HTTP/1.0" or answer.startswith(b"HTTP/1.0")
            if not framer.switched and _closes(head, answer.partition(b"\r\n\r\n")[0], old):
                yield from line.hang_up()
        if framer.to_websocket:
            yield from self._websocket.serve_upgraded(line, http.request_path(head))


def _closes(request_head: bytes, answer_head: bytes, old: bool) -> bool:
    asked, told = (
        {word.lower() for word in _CONNECTION.findall(head)} for head in (request_head, answer_head)
    )
    return b"close" in asked | told or (old and not told)

"""Plays an HTTP server."""

import re
from collections.abc import Callable, Iterator

from overdub.explorer.protocols import http
from overdub.explorer.protocols.exchange import Exchange, Reading, Stream, at_once
from overdub.explorer.protocols.fields import Undecodable, bytes_of
from overdub.explorer.protocols.question import NO_ANSWER, Line, Pair, Question, Reader, Script

_SAFE_METHODS = (b"GET", b"HEAD", b"OPTIONS")
_CONTINUE = b"HTTP/1.1 100 Continue\r\n\r\n"
_REFUSAL = b"HTTP/1.1 501 Not Implemented\r\nContent-Length: %d\r\n\r\n" % len(NO_ANSWER)
"""Clients try again after most other errors."""
_CONNECTION = re.compile(rb"\nconnection:[^\n]*?(close|keep-alive)", re.IGNORECASE)


class HttpScript(Script):
    def __init__(self, ignored: Callable[[str], bool]) -> None:
        self._ignored = ignored

    def reader(self) -> Reader:
        return self._pairs

    def _pairs(self, exchange: Exchange) -> Iterator[Pair]:
        if exchange.request:
            yield self._question(exchange.request), http.without_interim(exchange.answer)

    def _question(self, request: bytes) -> Question:
        exchange, method = http.HttpExchange(request, b""), http.request_line(request)[0]
        shape: list[object] = ["http", method]
        values: list[bytes] = []
        for path, value in exchange.request_fields().items():
            if path == "method" or self._ignored(path):
                continue
            parts = bytes_of(value).split(b"/") if path == "path" else [bytes_of(value)]
            shape += path, len(parts), isinstance(value, str)
            values += parts
        return Question(tuple(shape), tuple(values), exchange.title, method not in _SAFE_METHODS)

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


def _closes(request_head: bytes, answer_head: bytes, old: bool) -> bool:
    asked, told = (
        {word.lower() for word in _CONNECTION.findall(head)} for head in (request_head, answer_head)
    )
    return b"close" in asked | told or (old and not told)

"""Plays an HTTP/2 server, one stream at a time.

A request is one question. In a gRPC call each message is one, and its answer is what the server
sent up to the next: so it does not matter how many the client has sent ahead.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from overdub.explorer.model.options import Comparison
from overdub.explorer.protocols import grpc
from overdub.explorer.protocols.decoder import Side
from overdub.explorer.protocols.exchange import Reading
from overdub.explorer.protocols.http2 import Http2Exchange, Note
from overdub.explorer.protocols.http_script import http_question
from overdub.explorer.protocols.parts import (
    END,
    Kind,
    Part,
    headers_part,
    joined,
    parts_of,
    take_parts,
)
from overdub.explorer.protocols.question import NO_ANSWER, THEN_HANG_UP, Line, Question

_AWAIT_END = Part(Kind.AWAIT_END)
_GRPC_HEAD = (b":status", b"200"), (b"content-type", b"application/grpc")
_UNIMPLEMENTED = (b"grpc-status", b"12"), (b"grpc-message", NO_ANSWER)
"""Clients try again after most other errors."""

Seen = tuple[Question, bytes, int, int]
"""With its answer, and the offsets at which the two ended."""


class _Request:
    """Finds the questions in the parts that a client sends."""

    def __init__(self, comparison: Comparison) -> None:
        self.head: Part | None = None
        self.count = 0
        self.is_call = self.has_ended = False
        self._comparison = comparison
        self._body = bytearray()
        self._trailers: list[Part] = []

    @property
    def route(self) -> str:
        return Http2Exchange(bytes(self.head or b""), b"").route

    def opening(self) -> Question:
        """For a server that speaks as soon as it has the head."""
        return self._question([], "opening")

    def feed(self, part: Part) -> Iterator[Question]:
        if part.kind is Kind.HEADERS and not self.head:
            self.head = part
            self.is_call = grpc.is_grpc(dict(part.headers).get(b"content-type", b""))
        elif part.kind is Kind.HEADERS:
            self._trailers.append(part)
        elif part.kind is Kind.DATA:
            self._body += part.data
            for message in grpc.take_messages(self._body) if self.is_call else ():
                yield self._next([Part(Kind.DATA, message)])
        elif part.kind is Kind.END:
            if self._body or self._trailers or not self.count:
                yield self._next([Part(Kind.DATA, bytes(self._body)), *self._trailers])
            self.has_ended = True

    def _next(self, parts: list[Part]) -> Question:
        self.count += 1
        return self._question(parts, "first" if self.count == 1 else "later")

    def _question(self, parts: list[Part], place: str) -> Question:
        request = joined([*filter(None, [self.head]), *parts, END])
        exchange = Http2Exchange(request, b"", note=Note(0, self._comparison.descriptor_sets))
        return http_question(exchange, self._comparison, place)


class Http2Script:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._speaks_first: set[str] = set()
        """The routes on which the server has not waited for a question."""

    def observer(self) -> "StreamObserver":
        return StreamObserver(_Request(self._comparison), self._speaks_first)

    def serve(self, line: Line) -> Reading[None]:
        request, answer = _Request(self._comparison), _Answer(line)
        has_opened = False
        while not line.closed:
            for part in take_parts(line.client.data):
                for question in request.feed(part):
                    if not line.closed:
                        answer.give((yield from line.ask(question)), request)
                if request.has_ended:
                    answer.release()
            waits = line.idle and request.head and not request.count and not has_opened
            if waits and request.route in self._speaks_first:
                has_opened = True
                answer.open((yield from line.ask(request.opening(), default=b"")) or b"")
            yield
        yield from line.ignore()


class _Answer:
    def __init__(self, line: Line) -> None:
        self._line = line
        self._has_head = False
        self._opening = 0
        """How many parts of the first answer have been sent already."""
        self._held: list[Part] = []

    def open(self, answer: bytes) -> None:
        parts = parts_of(answer)
        self._opening = len(parts)
        self._send(parts)

    def give(self, answer: bytes | None, request: _Request) -> None:
        parts = self._refusal(request) if answer is None else parts_of(answer)[self._opening :]
        at = parts.index(_AWAIT_END) if _AWAIT_END in parts else len(parts)
        self._send(parts[:at])
        self._opening, self._held = 0, parts[at + 1 :]

    def release(self) -> None:
        self._send(self._held)
        self._held = []

    def _send(self, parts: list[Part]) -> None:
        self._line.send(joined(parts))
        self._has_head |= any(part.kind is Kind.HEADERS for part in parts)
        self._line.closed |= any(part.is_last for part in parts)

    def _refusal(self, request: _Request) -> list[Part]:
        if request.is_call:
            return [headers_part(_GRPC_HEAD * (not self._has_head) + _UNIMPLEMENTED), END]
        return [headers_part([(b":status", b"501")]), Part(Kind.DATA, NO_ANSWER), END]


@dataclass
class StreamObserver:
    """Follows one stream to the real server. Offsets are the connection's, so they are given."""

    request: _Request
    speaks_first: set[str]
    _question: Question | None = None
    _answer: list[Part] = field(default_factory=list)
    _asked_at: int = 0
    _answered_at: int = 0

    def feed(self, side: Side, data: bytes, end: int) -> list[Seen]:
        if side is Side.SERVER:
            self._answer += parts_of(data)
            self._answered_at = end
            return []
        found: list[Seen] = []
        for part in parts_of(data):
            for question in self.request.feed(part):
                if self._question:
                    found += self.finish()
                    self._answer = []
                else:  # Whether the server gets to speak first may depend on timing.
                    found += [(replace(one[0], session=True), *one[1:]) for one in self.finish()]
                self._question, self._asked_at = question, end
            if part.kind is Kind.END:
                self._answer.append(_AWAIT_END)
        self._asked_at = self._asked_at or end
        return found

    def finish(self, hung_up: bool = False) -> list[Seen]:
        """The latest question. The answer to the first also has all that came before it."""
        question, answer = self._question, joined(self._answer)
        if not question:
            if not answer:
                return []
            question = self.request.opening()
            self.speaks_first.add(self.request.route)
        if hung_up and not any(part.is_last for part in self._answer):
            answer = joined(part for part in self._answer if part != _AWAIT_END) + THEN_HANG_UP
        return [(question, answer, self._asked_at, self._answered_at)]

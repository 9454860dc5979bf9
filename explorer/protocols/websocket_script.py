"""Plays a WebSocket server. Each message is a question, and a turn's last one gets the answer."""

from collections.abc import Iterator

from overdub.explorer.model.options import Comparison
from overdub.explorer.protocols.exchange import Exchange, Reading
from overdub.explorer.protocols.fields import bytes_of
from overdub.explorer.protocols.parts import Kind, Part, parts_of, take_parts
from overdub.explorer.protocols.question import NO_ANSWER, Line, Pair, Question, Reader, Script
from overdub.explorer.protocols.websocket import WebSocketExchange

_REFUSAL = bytes(Part(Kind.CLOSE, b"1011 " + NO_ANSWER))


class WebSocketScript(Script):
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._greets = False

    def reader(self) -> Reader:
        return self._pairs

    def _pairs(self, exchange: Exchange) -> Iterator[Pair]:
        answer = parts_of(exchange.answer)
        said = b"".join(bytes(part) for part in answer if part.kind is not Kind.PONG)
        messages = [part for part in parts_of(exchange.request) if part.kind is not Kind.PING]
        for count, message in enumerate(messages, 1):
            yield self._question(exchange.note, message), said if count == len(messages) else b""
        if not exchange.request:
            self._greets = True
            yield _greeting(exchange.note), said
        elif said and not messages:
            self.pushed += 1

    def _question(self, path: str, message: Part) -> Question:
        exchange = WebSocketExchange(bytes(message), b"", note=path)
        fields = exchange.request_fields().items()
        kept = {name: value for name, value in fields if not self._comparison.ignores_field(name)}
        shape = "websocket", *((name, isinstance(value, str)) for name, value in kept.items())
        return Question(shape, (bytes_of(path), *map(bytes_of, kept.values())), exchange.title)

    def serve_upgraded(self, line: Line, path: str) -> Reading[None]:
        if self._greets:
            line.send((yield from line.ask(_greeting(path), default=b"")) or b"")
        while True:
            for part in take_parts(line.client.data):
                if part.kind is Kind.PING:
                    line.send(bytes(Part(Kind.PONG, part.data)))
                    continue
                answer = yield from line.ask(self._question(path, part))
                closes = part.kind is Kind.CLOSE
                line.send(_REFUSAL if answer is None else answer)
                if answer is None or closes:
                    yield from line.hang_up()
            yield


def _greeting(path: str) -> Question:
    return Question("websocket greeting", (bytes_of(path),), f"WS {path} (greeting)", writes=False)

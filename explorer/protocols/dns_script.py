"""Plays a name server. Caches and pools decide how often a name is looked up."""

from collections.abc import Iterator

from overdub.explorer.protocols import dns
from overdub.explorer.protocols.exchange import Exchange, Reading
from overdub.explorer.protocols.question import Line, Pair, Question, Reader, Script

_HEAD_SIZE = 12
_SERVER_FAILURE = b"\x81\x82\0\1" + bytes(6)


def _question(query: bytes) -> Question:
    title = dns.title_of(query)
    asked = query[_HEAD_SIZE : _question_end(query)]
    shape = "dns", query[2:4], asked[:-4].lower(), asked[-4:]
    return Question(shape, (), title, writes=False, session=True)


def _question_end(query: bytes) -> int:
    return query.find(0, _HEAD_SIZE) + 5


class DnsScript(Script):
    def reader(self) -> Reader:
        return self._pairs

    def _pairs(self, exchange: Exchange) -> Iterator[Pair]:
        start = 2 if exchange.note else 0
        yield _question(exchange.request[start:]), exchange.answer[start + 2 :]

    def serve(self, line: Line) -> Reading[None]:
        while True:
            answer = yield from self._answer(line, (yield from dns.read_message(line.client)))
            line.client.take()
            line.send(len(answer).to_bytes(2) + answer)

    def serve_datagram(self, line: Line, query: bytes) -> Reading[None]:
        line.send((yield from self._answer(line, query)))

    def _answer(self, line: Line, query: bytes) -> Reading[bytes]:
        """It repeats the query's id, and the case of its letters."""
        end = _question_end(query)
        answer = query[:2] + ((yield from line.ask(_question(query))) or _SERVER_FAILURE)
        if answer[4:6] != b"\0\1":
            return answer
        return answer[:_HEAD_SIZE] + query[_HEAD_SIZE:end] + answer[end:]

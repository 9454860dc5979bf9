"""Learns an upstream from its recorded connections, and stands in for it on new ones."""

from collections import deque
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from overdub.explorer.model.options import Comparison
from overdub.explorer.protocols import dns
from overdub.explorer.protocols.decoder import FRAMERS, DatagramDecoder, Decoder, Side
from overdub.explorer.protocols.dns_script import DnsScript
from overdub.explorer.protocols.exchange import Exchange, Reading
from overdub.explorer.protocols.fields import Undecodable
from overdub.explorer.protocols.http2_script import Http2Script, StreamObserver
from overdub.explorer.protocols.http_script import HttpScript
from overdub.explorer.protocols.multiplex import Chunk, Demultiplexer
from overdub.explorer.protocols.mysql_script import MysqlScript
from overdub.explorer.protocols.postgres_script import PostgresScript
from overdub.explorer.protocols.question import (
    THEN_HANG_UP,
    THEN_SILENCE,
    Line,
    Lookup,
    Pair,
    Question,
    Reader,
    Script,
)
from overdub.explorer.protocols.resp_script import RespScript
from overdub.explorer.protocols.turn_script import TurnScript, turn_question
from overdub.explorer.protocols.websocket_script import WebSocketScript


class Asked(NamedTuple):
    question: Question
    answer: bytes
    request_end: int
    """Where its exchange ends, in what the client sent."""
    answer_end: int


class Upstream:
    """One address. The fields of an HTTP request that `comparison` ignores are in no question."""

    def __init__(self, comparison: Comparison = Comparison()) -> None:
        self.turns, self.dns, self.http2 = TurnScript(), DnsScript(), Http2Script(comparison)
        websocket = WebSocketScript(comparison)
        self.scripts: dict[str, Script] = {
            "http": HttpScript(comparison, websocket),
            "websocket": websocket,
            "resp": RespScript(),
            "postgres": PostgresScript(),
            "mysql": MysqlScript(),
            "dns": self.dns,
            "bytes": self.turns,
        }
        self.openings: set[str] = set()
        """The protocols in which its connections began."""
        self.switches = False
        """Some have turned to HTTP/2 or WebSocket. Its stand-ins then need an Endpoint."""

    @property
    def pushed(self) -> int:
        """How many messages it sent unasked, such as published ones. No stand-in sends them."""
        return sum(script.pushed for script in self.scripts.values())

    def observer(self, datagrams: bool = False) -> "Observer":
        return Observer(self, datagrams)

    def stand_in(self, lookup: Lookup, datagrams: bool = False) -> "StandIn":
        return StandIn(self, lookup, datagrams)

    def stream_stand_in(self, lookup: Lookup) -> "StandIn":
        """For one stream of HTTP/2."""
        return StandIn(self, lookup, datagrams=False, stream=True)


class _Offsets:
    """Of one direction. What is decoded has other offsets than the wire once it is in parts."""

    def __init__(self) -> None:
        self.wire = self.decoded = 0
        self._chunks: deque[tuple[int, int, int]] = deque()
        """Where each begins and ends, and where it ended on the wire."""

    def add(self, size: int) -> None:
        self._chunks.append((self.decoded, self.decoded + size, self.wire))
        self.decoded += size

    def on_wire(self, end: int) -> int:
        chunks = self._chunks
        while chunks and chunks[0][1] < end:
            chunks.popleft()
        return chunks[0][2] if chunks and chunks[0][0] < end else end


class Observer:
    """Follows a connection to the real server. Its methods are a decoder's, but give questions."""

    def __init__(self, upstream: Upstream, datagrams: bool) -> None:
        self._upstream, self._datagrams = upstream, datagrams
        self._decoder = DatagramDecoder() if datagrams else Decoder()
        self._readers: dict[str, Reader] = {}
        self._closed_first: Side | None = None
        self._switch = Demultiplexer()
        self._streams: dict[int, StreamObserver] = {}
        self._client, self._server = _Offsets(), _Offsets()

    @property
    def owed(self) -> bool:
        return self._decoder.owed

    def feed(self, side: Side, data: bytes) -> list[Asked]:
        offsets = self._client if side is Side.CLIENT else self._server
        offsets.wire += len(data)
        if self._datagrams or self._switch.passes(side, data):
            offsets.decoded += len(data)
            return self._read(self._decoder.feed(side, data))
        return self._read_chunks(self._switch.feed(side, data))

    def close(self, side: Side) -> list[Asked]:
        self._closed_first = self._closed_first or side
        if self._datagrams or self._switch.passes(side, b""):
            return self._read(self._decoder.close(side))
        return self._read_chunks(self._switch.feed(side, b""))

    def finish(self) -> list[Asked]:
        hung_up = self._closed_first is Side.SERVER
        asked = self._read_chunks(self._switch.finish()) + self._read(self._decoder.finish())
        if asked and "bytes" in self._readers and hung_up:
            asked[-1] = asked[-1]._replace(answer=asked[-1].answer + THEN_HANG_UP)
        streams, self._streams = self._streams.values(), {}
        return asked + [Asked(*one) for stream in streams for one in stream.finish(hung_up)]

    def _read_chunks(self, chunks: list[Chunk]) -> list[Asked]:
        self._upstream.switches |= self._switch.has_switched
        asked: list[Asked] = []
        for stream, side, data in chunks:
            offsets = self._client if side is Side.CLIENT else self._server
            if not stream:
                offsets.add(len(data))
                asked += self._read(
                    self._decoder.feed(side, data) if data else self._decoder.close(side)
                )
            elif not data:
                asked += (Asked(*one) for one in self._streams.pop(stream).finish())
            else:
                if stream not in self._streams:
                    self._streams[stream] = self._upstream.http2.observer()
                asked += (
                    Asked(*one) for one in self._streams[stream].feed(side, data, offsets.wire)
                )
        return asked

    def _read(self, exchanges: list[Exchange]) -> list[Asked]:
        asked = []
        for one in exchanges:
            request_end = self._client.on_wire(one.request_at + len(one.request))
            answer_end = self._server.on_wire(one.answer_at + len(one.answer))
            asked += [Asked(*pair, request_end, answer_end) for pair in self._pairs(one)]
        return asked

    def _pairs(self, exchange: Exchange) -> list[Pair]:
        if self._switch.http2 and not exchange.request:
            return []  # Such as a GOAWAY, which is no greeting.
        if not self._readers and not self._datagrams:
            self._upstream.openings.add(exchange.protocol)
        if not (reader := self._readers.get(exchange.protocol)):
            reader = self._upstream.scripts[exchange.protocol].reader()
            self._readers[exchange.protocol] = reader
        try:
            if exchange.whole:
                return list(reader(exchange))
            ending = THEN_HANG_UP if self._closed_first is Side.SERVER else THEN_SILENCE
            begun = exchange.answer if exchange.protocol == "http" else b""
            unanswered = islice(reader(replace(exchange, answer=b"")), 1)
            return [(question, begun + ending) for question, _ in unanswered]
        except Undecodable:
            return [(turn_question(exchange.request), exchange.answer)]


class StandIn:
    """Plays the server on one new connection.

    A question that `lookup` cannot answer gets the protocol's own error, and is added to `missed`.
    """

    def __init__(
        self, upstream: Upstream, lookup: Lookup, datagrams: bool, stream: bool = False
    ) -> None:
        self._upstream, self._line = upstream, Line(lookup)
        serving = upstream.http2.serve(self._line) if stream else self._serve()
        self._serving = None if datagrams else serving
        self.missed = self._line.missed

    @property
    def closed(self) -> bool:
        """Whether to hang up, once all that was returned has been sent."""
        return self._line.closed

    def feed(self, data: bytes) -> list[bytes]:
        """Returns what to send, or each datagram. Begin with no data, for a greeting."""
        line = self._line
        if self._serving:
            line.client.data += data
            next(self._serving)
        elif data:
            script = self._upstream.dns if dns.is_query(data) else self._upstream.turns
            next(script.serve_datagram(line, data), None)
        sent, line.sent, line.idle = line.sent, [], False
        return sent if not self._serving or len(sent) < 2 else [b"".join(sent)]

    def idle(self) -> list[bytes]:
        """The program waits. In an unknown protocol, that ends its request."""
        self._line.idle = True
        return self.feed(b"")

    def _serve(self) -> Reading[None]:
        upstream, line = self._upstream, self._line
        script = upstream.scripts[(yield from self._protocol())]
        if script is upstream.turns:
            line.send(upstream.turns.greeting)
        else:
            with suppress(Undecodable):
                yield from script.serve(line)
        yield from upstream.turns.serve(line)

    def _protocol(self) -> Reading[str]:
        openings, line = self._upstream.openings, self._line
        if "mysql" in openings:
            return "mysql"
        if openings == {"bytes"} or self._upstream.turns.greeting:
            return "bytes"
        while True:
            if line.client.data:
                verdicts = [framer.detect(line.client.data, bytearray()) for framer in FRAMERS]
                if True in verdicts:
                    return FRAMERS[verdicts.index(True)].exchange.protocol
                if None not in verdicts or line.idle:
                    return "resp" if openings == {"resp"} else "bytes"
            yield

"""Cuts one connection into exchanges as its bytes arrive.

The client is the side that connected. Invariant: once a stream connection is finished, the
requests of its exchanges add up to all that the client sent, and the answers to all that the
server sent.
"""

from collections.abc import Iterable, Iterator
from enum import Enum

from overdub.explorer.protocols import dns
from overdub.explorer.protocols.exchange import (
    MAX_MESSAGE,
    Ended,
    Exchange,
    Framer,
    Reading,
    Stream,
)
from overdub.explorer.protocols.fields import Undecodable
from overdub.explorer.protocols.http import HttpFramer, request_path
from overdub.explorer.protocols.http2 import Http2Exchange, stream_exchange
from overdub.explorer.protocols.mysql import MysqlFramer
from overdub.explorer.protocols.postgres import PostgresFramer
from overdub.explorer.protocols.resp import RespFramer
from overdub.explorer.protocols.websocket import WebSocketExchange

FRAMERS = (HttpFramer, RespFramer, PostgresFramer, MysqlFramer, dns.DnsFramer)


class Side(Enum):
    CLIENT = 0
    SERVER = 1

    @property
    def other(self) -> "Side":
        return Side.SERVER if self is Side.CLIENT else Side.CLIENT


class Decoder:
    """For a stream socket. Each method returns the exchanges that it completed."""

    def __init__(self) -> None:
        self.protocol: str | None = None
        """None until it is known. It changes when the rest is cut by turns."""
        self._turns: tuple[type[Exchange], object] = Exchange, None
        """Their kind and their note."""
        self._client, self._server = Stream(), Stream()
        self._done: list[Exchange] = []
        self._answering = False
        self._reading: Reading[None] | None = self._read()

    @property
    def framed(self) -> bool:
        """Whether the end of an answer is known. By turns, more of it may always follow."""
        return self.protocol is not None and self._reading is not None

    @property
    def owed(self) -> bool:
        """Whether a request waits for its answer, or by turns for the first byte of it."""
        if self.framed:
            return self._answering
        return bool(self._client.data) and not self._server.data and not self._server.closed

    def feed(self, side: Side, data: bytes) -> list[Exchange]:
        stream = self._client if side is Side.CLIENT else self._server
        if not self._reading and data and side is Side.CLIENT and self._server.data:
            self._end_turn()
        stream.data += data
        self._advance()
        if len(stream.data) > MAX_MESSAGE:
            self._fall_back()
            self._end_turn()
        return self._completed()

    def close(self, side: Side) -> list[Exchange]:
        """That side will send no more."""
        (self._client if side is Side.CLIENT else self._server).closed = True
        self._advance()
        return self._completed()

    def finish(self) -> list[Exchange]:
        self._client.closed = self._server.closed = True
        self._advance()
        self._end_turn()
        return self._completed()

    def _completed(self) -> list[Exchange]:
        done, self._done = self._done, []
        return done

    def _advance(self) -> None:
        if self._reading:
            try:
                next(self._reading)
            except (StopIteration, Undecodable):
                self._fall_back()

    def _fall_back(self) -> None:
        self._reading, self.protocol = None, self._turns[0].protocol

    def _end_turn(self) -> None:
        if self._client.data or self._server.data:
            self._client.at, self._server.at = len(self._client.data), len(self._server.data)
            self._emit(self._turns[0], True, self._turns[1])

    def _emit(self, kind: type[Exchange], whole: bool, note: object) -> None:
        offsets = self._client.offset, self._server.offset
        self._done.append(kind(self._client.take(), self._server.take(), *offsets, whole, note))

    def _read(self) -> Reading[None]:
        client, server = self._client, self._server
        framer = yield from self._detect()
        self.protocol = framer.exchange.protocol
        # A greeting comes first even if the client did not wait for it.
        greets = isinstance(framer, MysqlFramer)
        while not framer.switched:
            while not client.data and not server.data:
                yield
            whole = True
            if asked := bool(client.data) and not greets:
                try:
                    yield from framer.request(client)
                except Ended:
                    raise Undecodable from None
            self._answering, greets = asked, False
            try:
                yield from framer.answer(server) if asked else framer.unasked(server)
            except Ended:
                server.at, whole = len(server.data), False
            self._answering = False
            self._emit(framer.exchange, whole, framer.note)
        if isinstance(framer, HttpFramer) and framer.to_websocket and asked:
            self._turns = WebSocketExchange, request_path(self._done[-1].request)

    def _detect(self) -> Reading[Framer]:
        client, server = self._client, self._server
        while True:
            if client.data or server.data:
                verdicts = [framer.detect(client.data, server.data) for framer in FRAMERS]
                if True in verdicts:
                    return FRAMERS[verdicts.index(True)]()
                if None not in verdicts or (client.data and server.data):
                    raise Undecodable
            yield


class StreamDecoder:
    """For the parts of one HTTP/2 stream. They are one exchange, however the sides take turns."""

    protocol = Http2Exchange.protocol
    framed = True

    def __init__(self, stream: int) -> None:
        self._stream = stream
        self._sent: dict[Side, list[bytes]] = {side: [] for side in Side}

    def feed(self, side: Side, data: bytes) -> list[Exchange]:
        self._sent[side].append(data)
        return []

    def close(self, side: Side) -> list[Exchange]:
        return []

    def finish(self) -> list[Exchange]:
        return [stream_exchange(self._stream, *map(b"".join, self._sent.values()))]


class DatagramDecoder:
    """For a datagram socket and one peer. Each `feed` is one datagram.

    DNS answers are paired by their id. Other answers go with the latest request, and the
    exchange's note has their sizes.
    """

    def __init__(self) -> None:
        self.protocol: str | None = None
        self._offsets = {Side.CLIENT: 0, Side.SERVER: 0}
        self._queries: dict[bytes, Exchange] = {}
        self._turn: Exchange | None = None
        self._answers: list[bytes] = []

    @property
    def framed(self) -> bool:
        return self.protocol == dns.DnsExchange.protocol

    @property
    def owed(self) -> bool:
        return bool(self._queries) or (self._turn is not None and not self._answers)

    def feed(self, side: Side, data: bytes) -> list[Exchange]:
        at = self._offsets[side]
        self._offsets[side] += len(data)
        if side is Side.CLIENT:
            return self._ask(data, at)
        if query := self._queries.pop(data[:2], None):
            query.answer, query.answer_at, query.whole = data, at, True
            return [query]
        self._turn = self._turn or Exchange(b"", b"", self._offsets[Side.CLIENT], at)
        self._answers.append(data)
        return []

    def close(self, side: Side) -> list[Exchange]:
        return []

    def finish(self) -> list[Exchange]:
        unanswered, self._queries = list(self._queries.values()), {}
        return unanswered + self._end_turn()

    def _ask(self, data: bytes, at: int) -> list[Exchange]:
        done = self._end_turn()
        if dns.is_query(data):
            self.protocol = dns.DnsExchange.protocol
            if repeated := self._queries.get(data[:2]):
                done.append(repeated)
            self._queries[data[:2]] = dns.DnsExchange(data, b"", at, whole=False)
        else:
            self.protocol = Exchange.protocol
            self._turn = Exchange(data, b"", at, self._offsets[Side.SERVER])
        return done

    def _end_turn(self) -> list[Exchange]:
        if not (turn := self._turn):
            return []
        turn.answer, turn.note = b"".join(self._answers), tuple(map(len, self._answers))
        self._turn, self._answers = None, []
        return [turn]


def exchanges_of(
    traffic: Iterable[tuple[Side, bytes]], datagrams: bool = False
) -> Iterator[Exchange]:
    """Cut a whole connection."""
    decoder = DatagramDecoder() if datagrams else Decoder()
    for side, data in traffic:
        yield from decoder.feed(side, data)
    yield from decoder.finish()

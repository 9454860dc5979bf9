"""Plays the recorded clients, and collects what they get."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from overdub.abi.traffic import TrafficKind
from overdub.explorer.protocols.decoder import Decoder, Side, StreamDecoder
from overdub.explorer.protocols.exchange import Exchange
from overdub.explorer.protocols.fields import bytes_of, differences
from overdub.explorer.protocols.grpc import MessageCount
from overdub.explorer.steady.aliases import Aliases, long_words
from overdub.explorer.steady.cues import Cue
from overdub.explorer.steady.likeness import is_binary
from overdub.explorer.steady.messages import Messages
from overdub.explorer.steady.replies import CLOSED, CLOSED_LATER, Replies
from overdub.explorer.steady.script import Request, Script
from overdub.explorer.steady.wire import Orders, carrier_of, stream_of

_TURN_SEARCHED = 1 << 14
"""The longest answer in an unknown protocol in which fresh values are looked for."""


@dataclass(slots=True)
class _Client:
    latest: int
    """The exchange whose reply takes what comes unasked."""
    decoder: Decoder | StreamDecoder = field(default_factory=Decoder)
    starts: dict[int, int] = field(default_factory=dict)
    """By offset, the exchanges whose requests have begun and that have no answer yet."""
    unfiled: list[Exchange] = field(default_factory=list)
    """What came before the first request. It counts as part of that one's answer."""
    sent: int = 0
    rest: bytes = b""
    """Of the request that is being sent."""
    turn: bytes = b""
    """In an unknown protocol, the answer so far."""
    messages: Messages | None = None
    """Once it is a WebSocket, these take the decoder's place."""
    awaited: dict[int, int] = field(default_factory=dict)
    """In a gRPC call, how many messages it waits for, by how much of its request is left."""
    got: MessageCount | None = None
    left: bool = False
    dropped: bool = False
    """The program has shut the connection down."""


class Clients:
    def __init__(self, script: Script, aliases: Aliases, orders: Orders) -> None:
        self.replies = Replies(script.store, len(script.requests))
        self.open: dict[int, None] = {}
        """The exchanges that wait for an answer, oldest first."""
        self.watching = True
        """False once the program has been told to end, and may close whatever it likes."""
        self._script, self._aliases, self._orders = script, aliases, orders
        self._clients: dict[int, _Client] = {}

    def play(self, cue: Cue, last: bool) -> None:
        if cue.kind is TrafficKind.CALL:
            self._orders.add(cue.kind, cue.connection, cue.value)
            self._clients[cue.connection] = _Client(cue.exchange)
            if cue.exchange >= 0 and self._script.requests[cue.exchange].is_answered:
                self.open[cue.exchange] = None
        elif not (client := self._clients.get(cue.connection) or self._new_stream(cue)):
            return
        elif cue.kind is TrafficKind.BYTES:
            self._send(client, cue)
        else:
            self._orders.add(cue.kind, cue.connection)
            client.left = True
            self._file(client, client.decoder.close(Side.CLIENT))
        if last and self._clients[cue.connection].dropped:
            self.hang_up(cue.connection)

    def holds_back(self, cue: Cue) -> bool:
        """Whether its client has yet to get messages of that call which came before it."""
        client = self._clients.get(cue.connection)
        if not client or not client.got or client.dropped:
            return False
        return client.got.count < client.awaited.get(cue.value, 0)

    def receive(self, connection: int, data: bytes) -> None:
        if not (client := self._clients.get(connection)):
            return
        if client.messages:
            self._settle(client)
            for recorded, message in client.messages.receive(data):
                for old, new in self._other_values(recorded, message):
                    if self._is_first_told(old, new):
                        self._aliases.learn(old, new)
            return
        if client.got:
            client.got.feed(data)
        self._file(client, client.decoder.feed(Side.SERVER, data))
        if client.decoder.framed:
            return
        self._settle(client)
        if client.decoder.protocol == "websocket" and connection in self._script.switching:
            client.messages = Messages()
            client.messages.begin(client.latest, self._script.requests[client.latest].reply)
            return
        client.turn = (client.turn + data)[:_TURN_SEARCHED]
        if client.starts and len(client.turn) < _TURN_SEARCHED:
            self._learn(max(client.starts.values()), Exchange(b"", client.turn))

    def dropped(self, connection: int, has_cues: bool) -> None:
        if not (client := self._clients.get(connection)):
            return
        client.dropped = True
        self._file(client, client.decoder.close(Side.SERVER))
        self._settle(client)
        if self.watching and client.latest >= 0:
            self.replies.end(client.latest, CLOSED_LATER if client.left else CLOSED)
        if not has_cues:
            self.hang_up(connection)

    def hang_up(self, connection: int) -> None:
        if client := self._clients.pop(connection, None):
            self._orders.add(TrafficKind.CLOSE, connection)
            self._settle(client)
            self._file(client, client.decoder.finish())
            for share in client.messages.shares() if client.messages else ():
                self.replies.add(*share)

    def finish(self) -> None:
        for connection in list(self._clients):
            self.hang_up(connection)

    def _new_stream(self, cue: Cue) -> _Client | None:
        """A stream needs no call: it begins with its request."""
        if not (stream := stream_of(cue.connection)):
            return None
        if cue.value < len((recorded := self._script.requests[cue.exchange].first).request):
            return None
        carrier = self._clients.get(carrier_of(cue.connection))
        client = _Client(-1, StreamDecoder(stream), dropped=not carrier or carrier.dropped)
        if awaited := recorded.note.awaited:
            client.awaited, client.got = dict(awaited), MessageCount()
        self._clients[cue.connection] = client
        return client

    def _send(self, client: _Client, cue: Cue) -> None:
        request = self._script.requests[cue.exchange]
        if cue.value == len(request.data):
            client.rest = self._with_fresh_values(request.first)
            if client.messages:
                self._begin_turn(client, client.messages, request)
            else:
                client.starts[client.sent], client.turn = cue.exchange, b""
        # A value of another length changes the first piece, and the others keep their sizes.
        size = max(len(client.rest) - (cue.value - cue.size), 0)
        piece, client.rest = client.rest[:size], client.rest[size:]
        self._orders.send(cue.connection, piece)
        client.sent += size
        if client.messages:
            return
        if not client.dropped and not client.turn:
            self.open[cue.exchange] = None
        self._file(client, client.decoder.feed(Side.CLIENT, piece))

    def _begin_turn(self, client: _Client, messages: Messages, request: Request) -> None:
        self._settle(client)
        client.latest = request.number
        self.replies.rank(request.number)
        messages.begin(request.number, request.reply)
        if not client.dropped and (messages.is_behind or not request.is_answered):
            self.open[request.number] = None

    def _with_fresh_values(self, recorded: Exchange) -> bytes:
        if recorded.protocol not in ("http", "http2"):
            return self._aliases.apply(recorded.request)
        head, gap, body = recorded.request.partition(b"\r\n\r\n")
        return self._aliases.apply(head, resizing=True) + gap + self._aliases.apply(body)

    def _settle(self, client: _Client) -> None:
        for exchange in (client.latest, *client.starts.values()):
            self.open.pop(exchange, None)

    def _file(self, client: _Client, parts: list[Exchange]) -> None:
        for part in parts:
            if part.request and part.request_at in client.starts:
                client.latest = client.starts.pop(part.request_at)
                self.open.pop(client.latest, None)
                self.replies.rank(client.latest)
                self._learn(client.latest, part)
            elif not part.request and not client.starts:
                self.open.pop(client.latest, None)
            client.unfiled.append(part)
            if client.latest >= 0:
                for unfiled in client.unfiled:
                    self.replies.add(client.latest, unfiled)
                client.unfiled.clear()

    def _may_be_sent_back(self, recorded: bytes, fresh: bytes) -> bool:
        """This spares most answers their decoding. Chunks and compression hide their words."""
        if is_binary(recorded) or b"chunked" in recorded:
            return True
        sent = self._script.sent_words
        return any(word not in fresh and word in sent for word in long_words(recorded))

    def _learn(self, exchange: int, part: Exchange) -> None:
        for old, new in self._other_values(self._script.requests[exchange].first, part):
            self._aliases.learn(old, new)

    def _is_first_told(self, old: bytes, new: bytes) -> bool:
        """Where messages come in another order, one client's id is held against another's."""
        sent, others = self._script.sent_words, long_words(new) - long_words(old)
        return self._aliases.apply(old, resizing=True) == old and not any(
            map(sent.__contains__, others)
        )

    def _other_values(self, recorded: Exchange, part: Exchange) -> Iterator[tuple[bytes, bytes]]:
        if recorded.answer != part.answer and self._may_be_sent_back(recorded.answer, part.answer):
            for _, old, new in differences(recorded.answer_fields(), part.answer_fields()):
                if old and new:
                    yield bytes_of(old), bytes_of(new)

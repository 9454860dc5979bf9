"""Gives the peers of a steady replay each HTTP/2 stream as a connection of its own.

Clients and stand-ins then send and get parts, on those and on WebSockets. The frames, the
acknowledgements and the flow control are an endpoint's, here.
"""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field

from overdub.abi.traffic import TrafficKind
from overdub.explorer.protocols.decoder import Side
from overdub.explorer.protocols.endpoint import Endpoint
from overdub.explorer.protocols.parts import Kind, Part, joined
from overdub.explorer.steady.script import Script
from overdub.explorer.steady.wire import News, Orders, carrier_of, on_stream, stream_of

_CANCEL = bytes(Part(Kind.RESET, b"CANCEL"))


@dataclass(slots=True)
class _Carrier:
    endpoint: Endpoint
    like: int
    """The recorded object."""
    streams: dict[int, None] = field(default_factory=dict)
    """Those that a peer has open."""
    latest: int = 0


class StreamOrders(Orders):
    """Connections to the `forwarded` addresses are left as they are."""

    def __init__(self, script: Script, forwarded: Container[str]) -> None:
        super().__init__()
        self._script, self._forwarded = script, forwarded
        self._carriers: dict[int, _Carrier] = {}

    def add(
        self, kind: TrafficKind, connection: int = 0, value: int = 0, data: bytes = b""
    ) -> None:
        if kind is TrafficKind.CLOSE and stream_of(connection):
            self._close_stream(carrier_of(connection), stream_of(connection))
            return
        super().add(kind, connection, value, data)
        if kind is TrafficKind.CLOSE:
            self._carriers.pop(connection, None)
        elif kind is TrafficKind.CALL and connection in self._script.switching:
            endpoint = Endpoint(Side.CLIENT, self._script.switching[connection])
            self._carriers[connection] = _Carrier(endpoint, value)
            self._flush(connection, endpoint)

    def send(self, connection: int, data: bytes) -> None:
        number, stream = carrier_of(connection), stream_of(connection)
        if carrier := self._carriers.get(number):
            if stream and number % 2:
                carrier.streams[stream] = None
            carrier.endpoint.send(stream, data)
            self._flush(number, carrier.endpoint)
        elif not stream:
            super().send(connection, data)

    def heard(self, news: Iterable[News]) -> Iterator[News]:
        for one in news:
            kind, connection, value, data = one
            if kind == TrafficKind.CALL and self._plays_streams(value):
                self._carriers[connection] = _Carrier(Endpoint(Side.SERVER), value)
            elif kind in (TrafficKind.BYTES, TrafficKind.SHUTDOWN) and connection in self._carriers:
                yield from self._receive(connection, self._carriers[connection], data)
                if data:
                    continue
            yield one

    def _plays_streams(self, like: int) -> bool:
        server = self._script.servers.get(self._script.called.get(like, ""))
        return bool(server and server.upstream.switches and server.address not in self._forwarded)

    def _receive(self, number: int, carrier: _Carrier, data: bytes) -> Iterator[News]:
        """No data ends the connection, and so its streams."""
        is_client, received = bool(number % 2), carrier.endpoint.receive(data)
        self._flush(number, carrier.endpoint)
        for found in received:
            if isinstance(found, bytes):
                yield TrafficKind.BYTES, number, 0, found
                continue
            stream, parts = found
            connection = on_stream(number, stream)
            if not is_client and stream > carrier.latest:
                carrier.streams[stream], carrier.latest = None, stream
                yield TrafficKind.CALL, connection, carrier.like, b""
            yield TrafficKind.BYTES, connection, 0, joined(parts)
            is_over = parts[-1].is_last if is_client else parts[-1].kind is Kind.RESET
            if is_over and stream in carrier.streams:
                del carrier.streams[stream]
                yield TrafficKind.SHUTDOWN, connection, 0, b""
        for stream in () if data else list(carrier.streams):
            del carrier.streams[stream]
            yield TrafficKind.SHUTDOWN, on_stream(number, stream), 0, b""

    def _close_stream(self, number: int, stream: int) -> None:
        """In the middle of a stream, a client cancels it, and a server hangs up."""
        if not (carrier := self._carriers.get(number)) or stream not in carrier.streams:
            return
        del carrier.streams[stream]
        if carrier.endpoint.is_unfinished(stream):
            if number % 2:
                carrier.endpoint.send(stream, _CANCEL)
                self._flush(number, carrier.endpoint)
            else:
                self.add(TrafficKind.CLOSE, number)

    def _flush(self, number: int, endpoint: Endpoint) -> None:
        super().send(number, endpoint.take_output())

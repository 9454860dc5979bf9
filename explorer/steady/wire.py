"""The explorer's side of kernel/abi/traffic.h."""

from collections.abc import Iterable, Iterator

from overdub.abi.traffic import TRAFFIC_PACKET, Traffic, TrafficKind
from overdub.explorer.model.errors import Inconclusive

_HEAD = Traffic.layout_of("kind", "size", "connection", "value")
_MOST_BYTES = TRAFFIC_PACKET - Traffic.SIZE
_CONNECTION_BITS = 32

News = tuple[int, int, int, bytes]
"""The kind, connection, value and bytes of a record."""


def on_stream(connection: int, stream: int) -> int:
    """The number by which the peers know an HTTP/2 stream. It is odd if the connection's is."""
    return stream << _CONNECTION_BITS | connection


def stream_of(connection: int) -> int:
    """0 for a real connection."""
    return connection >> _CONNECTION_BITS


def carrier_of(connection: int) -> int:
    return connection & (1 << _CONNECTION_BITS) - 1


def read_traffic(packet: bytes) -> Iterator[News]:
    at = 0
    while at < len(packet):
        if at + Traffic.SIZE > len(packet):
            raise Inconclusive("the replayer sent a malformed message")
        kind, size, connection, value = _HEAD.unpack_from(packet, at)
        at += Traffic.SIZE + size
        yield kind, connection, value, packet[at - size : at]


class Orders:
    """What the peers do in one turn."""

    def __init__(self) -> None:
        self._packets: list[bytearray] = []

    def __bool__(self) -> bool:
        return bool(self._packets)

    def add(
        self, kind: TrafficKind, connection: int = 0, value: int = 0, data: bytes = b""
    ) -> None:
        if not self._packets or len(self._packets[-1]) + len(data) > _MOST_BYTES:
            self._packets.append(bytearray())
        self._packets[-1] += _HEAD.pack(kind, len(data), connection, value) + data

    def send(self, connection: int, data: bytes) -> None:
        for at in range(0, len(data), _MOST_BYTES):
            self.add(TrafficKind.BYTES, connection, data=data[at : at + _MOST_BYTES])

    def heard(self, news: Iterable[News]) -> Iterable[News]:
        """What the peers get of the program's doings."""
        return news

    def take(self) -> list[bytearray]:
        packets, self._packets = self._packets, []
        return packets

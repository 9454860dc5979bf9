"""Makes up the packets that could have carried a connection's bytes, as blocks of a pcapng file."""

import struct
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

from overdub.explorer.protocols.decoder import Side

_SECTION, _INTERFACE, _PACKET, _SECRETS = 0x0A0D0D0A, 1, 6, 10
_BYTE_ORDER, _RAW_IP, _TLS_KEY_LOG = 0x1A2B3C4D, 101, 0x544C534B
_COMMENT, _TIME_RESOLUTION = 1, 9
_TCP, _UDP = 6, 17
_FIN, _SYN, _PUSH, _ACK = 1, 2, 8, 16
_WINDOW_SCALE = b"\1\3\3\x0e"
_MAX_SEGMENT, _MAX_DATAGRAM = 1 << 15, 65507


class Endpoint(NamedTuple):
    host: IPv4Address | IPv6Address
    port: int


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _block(kind: int, body: bytes) -> bytes:
    size = struct.pack("<I", len(body) + 12)
    return struct.pack("<I", kind) + size + body + size


def _option(code: int, value: bytes) -> bytes:
    """The only one of its block."""
    return struct.pack("<HH", code, len(value)) + _padded(value) + bytes(4)


def header(key_log: bytes) -> Iterator[bytes]:
    yield _block(_SECTION, struct.pack("<IHHq", _BYTE_ORDER, 1, 0, -1))
    yield _block(_INTERFACE, struct.pack("<HxxI", _RAW_IP, 0) + _option(_TIME_RESOLUTION, b"\x09"))
    if key_log:
        yield _block(_SECRETS, struct.pack("<II", _TLS_KEY_LOG, len(key_log)) + _padded(key_log))


def _with_checksum(data: bytes, at: int, before: bytes = b"") -> bytes:
    """RFC 1071. The sum of 16-bit words with its carries is a remainder."""
    checksum = 0xFFFF - int.from_bytes(_padded(before + data)) % 0xFFFF
    return data[:at] + checksum.to_bytes(2) + data[at + 2 :]


class Flow:
    """One socket. Both ends have the same version of IP, and times are nanoseconds since 1970.

    `serial` tells it from other connections between the same ports.
    """

    def __init__(self, client: Endpoint, server: Endpoint, serial: int, comment: str) -> None:
        self._ends, self._comment = (client, server), comment.encode(errors="replace")
        self._sequences = [serial << 12] * 2
        self._closed: set[Side] = set()

    def open(self, time: int) -> Iterator[bytes]:
        yield self._segment(time, Side.CLIENT, _SYN)
        yield self._segment(time, Side.SERVER, _SYN | _ACK)
        yield self._segment(time, Side.CLIENT, _ACK)

    def send(self, time: int, side: Side, data: bytes) -> Iterator[bytes]:
        """No data ends that side."""
        for at in range(0, len(data), _MAX_SEGMENT):
            yield self._segment(time, side, _PUSH | _ACK, data[at : at + _MAX_SEGMENT])
        if not data and side not in self._closed:
            self._closed.add(side)
            yield self._segment(time, side, _FIN | _ACK)

    def datagram(self, time: int, side: Side, data: bytes) -> bytes:
        data = data[:_MAX_DATAGRAM]
        return self._packet(time, side, _UDP, struct.pack("!Hxx", 8 + len(data)) + data)

    def _segment(self, time: int, side: Side, flags: int, data: bytes = b"") -> bytes:
        own, other = (self._sequences[at] & 0xFFFFFFFF for at in (side.value, 1 - side.value))
        self._sequences[side.value] += len(data) + bool(flags & (_SYN | _FIN))
        options = _WINDOW_SCALE if flags & _SYN else b""
        fields = own, other if flags & _ACK else 0, (20 + len(options)) << 2, flags, 0xFFFF
        return self._packet(time, side, _TCP, struct.pack("!IIBBH4x", *fields) + options + data)

    def _packet(self, time: int, side: Side, protocol: int, rest: bytes) -> bytes:
        """`rest` is what follows the ports."""
        source, target = self._ends[side.value], self._ends[1 - side.value]
        hosts = source.host.packed + target.host.packed
        payload = struct.pack("!HH", source.port, target.port) + rest
        pseudo_header = hosts + struct.pack("!HH", protocol, len(payload))
        payload = _with_checksum(payload, 16 if protocol == _TCP else 6, pseudo_header)
        if source.host.version == 4:
            start = struct.pack("!BxH2xHBB2x", 0x45, 20 + len(payload), 0x4000, 64, protocol)
            packet = _with_checksum(start + hosts, 10) + payload
        else:
            packet = struct.pack("!IHBB", 6 << 28, len(payload), protocol, 64) + hosts + payload
        fields = struct.pack("<5I", 0, time >> 32, time & 0xFFFFFFFF, len(packet), len(packet))
        options, self._comment = _option(_COMMENT, self._comment) if self._comment else b"", b""
        return _block(_PACKET, fields + _padded(packet) + options)

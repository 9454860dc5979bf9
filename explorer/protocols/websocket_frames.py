"""Reads one direction of a WebSocket into parts, a message each, and writes parts as frames.

A server's pings and a client's pongs keep the connection alive, and give no part.
"""

import re
import struct
import zlib
from collections.abc import Callable

from wsproto.extensions import Extension
from wsproto.frame_protocol import (
    CloseReason,
    Frame,
    FrameDecoder,
    Opcode,
    ParseFailed,
    RsvBits,
    XorMaskerSimple,
)

from overdub.explorer.protocols.fields import MAX_DECODED, Expansion, Undecodable
from overdub.explorer.protocols.parts import Kind, Part

_OPCODES = {kind: Opcode[kind.name] for kind in Kind if kind.name in Opcode.__members__}
_KINDS = {opcode: kind for kind, opcode in _OPCODES.items()}
_MASK = b"\x5a\xc3\x96\x3c"
"""A fixed one, so that a program gets the same bytes in each run."""
_FLUSH = b"\0\0\xff\xff"


class _Deflate(Extension):
    """Notes which messages are compressed. wsproto's own would expand them without a limit."""

    name = "permessage-deflate"
    is_compressed = False

    def offer(self) -> bool:
        return False

    def frame_inbound_header(
        self, proto: object, opcode: Opcode, rsv: RsvBits, payload_length: int
    ) -> CloseReason | RsvBits:
        if begins := opcode in (Opcode.TEXT, Opcode.BINARY):
            self.is_compressed = rsv.rsv1
        return RsvBits(begins, False, False)


class WebSocketReader:
    """`deflate` has the parameters of permessage-deflate, if that was agreed on."""

    def __init__(self, from_client: bool, deflate: bytes | None) -> None:
        self.on_ping: Callable[[bytes], None] = lambda data: None
        self._left_out = Opcode.PONG if from_client else Opcode.PING
        self._deflate = _Deflate()
        self._frames = FrameDecoder(not from_client, [] if deflate is None else [self._deflate])
        sender = b"client" if from_client else b"server"
        bits = re.search(rb'%s_max_window_bits\s*=\s*"?(1[0-5]|[89])\b' % sender, deflate or b"")
        self._bits = max(int(bits[1]), 9) if bits else zlib.MAX_WBITS
        self._keeps_context = sender + b"_no_context_takeover" not in (deflate or b"")
        self._inflater: zlib._Decompress | None = None
        self._expansion = Expansion()
        self._raw = bytearray()
        """All that has come since the last whole message."""
        self._opcode: Opcode | None = None
        self._message = bytearray()
        self._broken = False

    def feed(self, data: bytes) -> list[tuple[int, Part]]:
        """No data ends the connection."""
        self._raw += data
        self._expansion.read(len(data))
        found: list[Part] = []
        try:
            if not self._broken:
                self._frames.receive_bytes(data)
            while not self._broken and (frame := self._frames.process_buffer()):
                found += filter(None, [self._part(frame)])
                if self._opcode is None:
                    del self._raw[: len(self._raw) - len(self._frames.buffer)]
        except (Undecodable, ParseFailed, zlib.error):
            self._broken = True
        if self._raw and (self._broken or not data):
            found.append(Part(Kind.RAW, bytes(self._raw)))
            self._raw.clear()
            self._broken = True
        return [(0, part) for part in found]

    def _part(self, frame: Frame) -> Part | None:
        opcode, payload = frame.opcode, frame.payload
        assert isinstance(payload, bytes)
        if opcode is self._left_out:
            if opcode is Opcode.PING:
                self.on_ping(payload)
            return None
        if opcode is Opcode.CLOSE and payload:
            if len(payload) < 2:
                raise Undecodable
            payload = b"%d %s" % (int.from_bytes(payload[:2]), payload[2:])
        if opcode.iscontrol():
            return Part(_KINDS[opcode], payload)
        if (self._opcode is None) == (opcode is Opcode.CONTINUATION):
            raise Undecodable
        self._opcode = self._opcode or opcode
        self._message += payload
        if not (frame.frame_finished and frame.message_finished):
            return None
        kind, message = _KINDS[self._opcode], bytes(self._message)
        if self._deflate.is_compressed:
            message = self._inflated(message)
        self._opcode, self._message = None, bytearray()
        return Part(kind, message)

    def _inflated(self, data: bytes) -> bytes:
        inflater = self._inflater or zlib.decompressobj(-self._bits)
        message = inflater.decompress(data + _FLUSH, MAX_DECODED + 1)
        if len(message) > MAX_DECODED or len(inflater.unused_data) > len(_FLUSH) + 1:
            raise Undecodable
        self._expansion.made(len(message))
        self._inflater = inflater if self._keeps_context and not inflater.eof else None
        return message


def frame_of(part: Part, from_client: bool) -> bytes:
    kind, data = part
    if kind is Kind.RAW:
        return data
    if kind is Kind.CLOSE and data:
        code, _, reason = data.partition(b" ")
        data = int(code).to_bytes(2) + reason
    first, masked, size = 0x80 | _OPCODES[kind], 0x80 * from_client, len(data)
    if size < 126:
        head = struct.pack("!BB", first, masked | size)
    elif size < 1 << 16:
        head = struct.pack("!BBH", first, masked | 126, size)
    else:
        head = struct.pack("!BBQ", first, masked | 127, size)
    if not from_client:
        return head + data
    return head + _MASK + XorMaskerSimple(_MASK).process(bytearray(data))

"""Plays one end of a connection that may turn to HTTP/2 or to WebSocket.

Its user sends and receives the parts of streams, and it keeps the protocol's state.
"""

import re
from base64 import b64encode
from collections import defaultdict
from hashlib import sha1

from overdub.explorer.protocols.decoder import Side
from overdub.explorer.protocols.http2_writer import Http2Writer
from overdub.explorer.protocols.multiplex import H2C, SWITCHING, Switch
from overdub.explorer.protocols.parts import HEADERS_BEGIN, Kind, Part, take_parts
from overdub.explorer.protocols.websocket_frames import frame_of

_TO_HTTP2 = SWITCHING + b" Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n"
_KEY = re.compile(rb"\nsec-websocket-key:[ \t]*(\S+)", re.IGNORECASE)
_ACCEPT = re.compile(rb"(\nsec-websocket-accept:[ \t]*)\S+", re.IGNORECASE)
_WEBSOCKET_GUID = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


class Endpoint:
    """With `prior_knowledge`, a client begins with HTTP/2."""

    def __init__(self, side: Side, prior_knowledge: bool = False) -> None:
        self._side, self._other, self._is_client = side, side.other, side is Side.CLIENT
        self._switch, self._output = Switch(), bytearray()
        self._writer: Http2Writer | None = None
        self._unsent: defaultdict[int, bytearray] = defaultdict(bytearray)
        """By stream, the start of a part."""
        if prior_knowledge:
            self._switch.start_http2()
            self._start_writer()

    def take_output(self) -> bytes:
        output = bytes(self._output)
        self._output.clear()
        return output

    def is_unfinished(self, stream: int) -> bool:
        return bool(self._writer and self._writer.is_unfinished(stream))

    def send(self, stream: int, data: bytes) -> None:
        if not self._switch.has_switched:
            data = b"" if stream else self._send_plain(data)
        if not data:
            return
        self._unsent[stream] += data
        parts = take_parts(self._unsent[stream])
        if not self._unsent[stream]:
            del self._unsent[stream]
        if self._writer:
            self._writer.send(stream, parts)
        elif not stream:
            for part in parts:
                self._output += frame_of(part, self._is_client)

    def receive(self, data: bytes) -> list[tuple[int, list[Part]] | bytes]:
        """Plain bytes, and the parts of each stream. No data ends the connection."""
        if self._switch.passes(self._other, data):
            return [data] if data else []
        found: list[tuple[int, list[Part]] | bytes] = []
        for _, piece, is_frames in self._sort(self._other, data):
            found += self._read(piece).items() if is_frames else filter(None, [piece])
        return found

    def _read(self, frames: bytes) -> dict[int, list[Part]]:
        streams: dict[int, list[Part]] = {}
        parts, writer = self._switch.read(self._other, frames), self._writer
        for number, part in parts:
            name = writer.name(number) if writer and number else 0
            if name is not None:
                streams.setdefault(name, []).append(part)
                if writer and number and part.is_last:
                    writer.heard_last(name, part)
        if writer:
            writer.flush()
        return streams

    def _sort(self, side: Side, data: bytes) -> list[tuple[Side, bytes, bool]]:
        switch, had_switched = self._switch, self._switch.has_switched
        pieces = switch.sort(side, data)
        if switch.has_switched and not had_switched:
            if switch.websocket:
                switch.websocket[self._other].on_ping = self._pong
            elif switch.upgraded or not self._is_client:
                self._start_writer()
        return pieces

    def _send_plain(self, data: bytes) -> bytes:
        """Returns what follows an upgrade."""
        rest, request = b"", self._switch.request
        if data.startswith(HEADERS_BEGIN) and H2C.search(request):
            data, rest = _TO_HTTP2, data
        elif data.startswith(SWITCHING) and (key := _KEY.search(request)):
            head, gap, rest = data.partition(b"\r\n\r\n")
            proof = b64encode(sha1(key[1] + _WEBSOCKET_GUID, usedforsecurity=False).digest())
            data = _ACCEPT.sub(lambda line: line[1] + proof, head) + gap
        self._output += data
        if not self._switch.passes(self._side, data):
            self._sort(self._side, data)
        return rest

    def _start_writer(self) -> None:
        self._writer = Http2Writer(self._is_client, self._switch.upgraded, self._output)
        self._switch.http2[self._other].on_frame = self._writer.hear

    def _pong(self, data: bytes) -> None:
        self._output += frame_of(Part(Kind.PONG, data), self._is_client)

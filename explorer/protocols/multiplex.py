"""Takes a connection apart into streams, once it turns to HTTP/2 or to WebSocket.

Stream 0 is the connection itself. Up to that point it has the bytes as they are, and from there on
all streams have parts. The answer to a request that was upgraded to HTTP/2 stays on stream 0.
"""

import re
from typing import TYPE_CHECKING

from overdub.explorer.protocols import websocket
from overdub.explorer.protocols.decoder import Side
from overdub.explorer.protocols.http2 import PREFACE
from overdub.explorer.protocols.parts import Kind, Part

# Their libraries are loaded only for a connection that needs them.
if TYPE_CHECKING:
    from overdub.explorer.protocols.http2_frames import Http2Reader
    from overdub.explorer.protocols.websocket_frames import WebSocketReader

SWITCHING = b"HTTP/1.1 101"
H2C = re.compile(rb"\nupgrade:[ \t]*h2c[ \t]*\r\n", re.IGNORECASE)

_MAX_HANDSHAKE = 1 << 16
_ASKS_UPGRADE = re.compile(rb"[A-Z]+ \S+ HTTP/1\.1\r\n(?:[^\r\n]+\r\n)*?(?i:upgrade):")
_DEFLATE = re.compile(
    rb"(?<=\n)sec-websocket-extensions:[ \t]*permessage-deflate([^,\r\n]*)\r\n", re.IGNORECASE
)
_SETTINGS = b"\0\0\0\x04\0\0\0\0\0"
"""The header of a server's first frame, which need not wait for the client. It has any length."""

Chunk = tuple[int, Side, bytes]
"""A stream, the sender, and bytes. No bytes end that side of stream 0, or the whole of another."""


class Switch:
    """Follows a connection up to where its protocol changes, and then reads its frames."""

    def __init__(self) -> None:
        self.http2: dict[Side, Http2Reader] = {}
        self.websocket: dict[Side, WebSocketReader] = {}
        self.has_switched = self.upgraded = False
        self.request = b""
        """The start of the client's latest turn."""
        self._speaker: Side | None = None
        """Whose turn has passed as plain."""
        self._is_new = True
        self._held = dict.fromkeys(Side, b"")
        self._holds = False

    @property
    def has_prior_knowledge(self) -> bool:
        """Whether the client began with HTTP/2."""
        return bool(self.http2 and not self.upgraded and self.http2[Side.CLIENT].usage.announced)

    def passes(self, side: Side, data: bytes) -> bool:
        """Whether `data` is plain. Only what is not goes to `sort`."""
        if side is not self._speaker:
            if self.has_switched or self._holds or (data and self._may_switch(side, data)):
                self._speaker = None
                return False
            if data:
                self._begin_turn(side, data)
        elif side is Side.CLIENT and len(self.request) < _MAX_HANDSHAKE:
            self.request += data
        return True

    def sort(self, side: Side, data: bytes) -> list[tuple[Side, bytes, bool]]:
        """The bytes that have proved to be plain or frames. The flag is set for frames."""
        if self.has_switched:
            return [(side, data, True)]
        held = self._held[side] = self._held[side] + data
        found = [(one, self._held[one]) for one in (side.other, side) if self._held[one]]
        self._holds = bool(data) and self._may_switch(side, held)
        if self._holds and self._is_new:
            if len(held) < len(PREFACE if side is Side.CLIENT else _SETTINGS):
                return []
            self.start_http2()
            return [(*one, True) for one in found]
        head, gap, rest = held.partition(b"\r\n\r\n")
        if self._holds and not gap and len(held) < _MAX_HANDSHAKE:
            return []
        if self._holds and gap and (kept := self._upgrade(head + gap)) is not None:
            return [one for one in ((side, kept, False), (side, rest, True)) if one[1]]
        self._held, self._holds = dict.fromkeys(Side, b""), False
        for one in found:
            self._begin_turn(*one)
        return [(*one, False) for one in (found if data else [*found, (side, data)])]

    def read(self, side: Side, data: bytes) -> list[tuple[int, Part]]:
        """The parts in the frames, each with the number of its stream."""
        return (self.http2.get(side) or self.websocket[side]).feed(data)

    def start_http2(self) -> None:
        from overdub.explorer.protocols.http2_frames import Http2Reader

        self.http2 = {side: Http2Reader(side is Side.CLIENT) for side in Side}
        self.has_switched = True

    def _begin_turn(self, side: Side, data: bytes) -> None:
        self._speaker, self._is_new = side, False
        self.request = data if side is Side.CLIENT else b""

    def _may_switch(self, side: Side, data: bytes) -> bool:
        if not self._is_new:
            is_switch = side is Side.SERVER and SWITCHING.startswith(data[: len(SWITCHING)])
            return is_switch and bool(_ASKS_UPGRADE.match(self.request))
        if side is Side.CLIENT:
            return PREFACE.startswith(data[: len(PREFACE)])
        header = data[:2] + bytes(size % 6 for size in data[2:3]) + data[3 : len(_SETTINGS)]
        return _SETTINGS.startswith(header)

    def _upgrade(self, head: bytes) -> bytes | None:
        """Returns what is kept of the answer's head, or None for another protocol."""
        if H2C.search(head):
            self.start_http2()
            self.upgraded = True
            return b""
        if not websocket.UPGRADE.search(head):
            return None
        from overdub.explorer.protocols.websocket_frames import WebSocketReader

        deflate = found[1] if (found := _DEFLATE.search(head)) else None
        self.websocket = {side: WebSocketReader(side is Side.CLIENT, deflate) for side in Side}
        self.has_switched = True
        return _DEFLATE.sub(b"", head, 1)


class Demultiplexer(Switch):
    """For the traffic of both sides."""

    def __init__(self) -> None:
        super().__init__()
        self._finished: dict[int, Side] = {}
        """The streams that one side has ended."""
        self._over: set[int] = set()
        self.owed: set[int] = set()
        """The streams whose requests have ended, and have had no data since."""

    def feed(self, side: Side, data: bytes) -> list[Chunk]:
        """For what does not pass. Gives one chunk for each stream, and then its end."""
        chunks: list[Chunk] = []
        for sender, piece, is_frames in self.sort(side, data):
            chunks += self._chunks(sender, piece) if is_frames else [(0, sender, piece)]
        return chunks

    def finish(self) -> list[Chunk]:
        """What has been held back, or is only part of a frame."""
        if not self.has_switched and not self._holds:
            return []
        return [one for side in Side for one in self.feed(side, b"") if one[2]]

    def _chunks(self, side: Side, data: bytes) -> list[Chunk]:
        streams: dict[int, list[bytes]] = {}
        over = []
        for stream, part in self.read(side, data):
            if stream not in self._over:
                name = 0 if self.upgraded and stream == 1 else stream
                streams.setdefault(name, []).append(bytes(part))
                if side is Side.CLIENT and part.kind is Kind.END:
                    self.owed.add(stream)
                elif part.is_last or part.kind is Kind.DATA:
                    self.owed.discard(stream)
                if name and part.is_last and self._ends(stream, side, part):
                    over.append(stream)
        chunks = [(stream, side, b"".join(parts)) for stream, parts in streams.items()]
        return chunks + [(stream, side, b"") for stream in (over if data else [*over, 0])]

    def _ends(self, stream: int, side: Side, last: Part) -> bool:
        """A client's reset does not: what the server had sent by then depends on timing."""
        is_refused = side is Side.SERVER and last.kind is Kind.RESET
        if self._finished.setdefault(stream, side) is side and not is_refused:
            return False
        del self._finished[stream]
        self._over.add(stream)
        self.owed.discard(stream)
        return True

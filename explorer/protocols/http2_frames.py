"""Reads one direction of an HTTP/2 connection into the parts of its streams.

What belongs to no stream goes to stream 0: a GOAWAY with an error, frames after a stream's end,
and all from the first byte that does not parse.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import hpack
from hyperframe import frame as frames
from hyperframe.exceptions import HyperframeError
from hyperframe.frame import Frame, SettingsFrame

from overdub.explorer.protocols.fields import Expansion, Undecodable
from overdub.explorer.protocols.http import MAX_HEAD
from overdub.explorer.protocols.http2 import PREFACE
from overdub.explorer.protocols.parts import END, Kind, Part, headers_part

MAX_TABLE = 1 << 20
DEFAULTS = {
    SettingsFrame.HEADER_TABLE_SIZE: 4096,
    SettingsFrame.INITIAL_WINDOW_SIZE: 65535,
    SettingsFrame.MAX_FRAME_SIZE: 16384,
}
CONNECTION_WINDOW = 65535
ERRORS = (
    b"NO_ERROR PROTOCOL_ERROR INTERNAL_ERROR FLOW_CONTROL_ERROR SETTINGS_TIMEOUT STREAM_CLOSED "
    b"FRAME_SIZE_ERROR REFUSED_STREAM CANCEL COMPRESSION_ERROR CONNECT_ERROR ENHANCE_YOUR_CALM "
    b"INADEQUATE_SECURITY HTTP_1_1_REQUIRED"
).split()

_HEADER = 9
_OVER_A_LIMIT = {
    b"FLOW_CONTROL_ERROR",
    b"FRAME_SIZE_ERROR",
    b"REFUSED_STREAM",
    b"COMPRESSION_ERROR",
}


@dataclass
class Usage:
    """What one side has allowed and used, in totals that do not depend on timing."""

    settings: Counter[int] = field(default_factory=lambda: Counter(DEFAULTS))
    """The highest value that each has had."""
    granted: Counter[int] = field(default_factory=Counter)
    """By stream, as `sent` is. Stream 0 has the connection's."""
    sent: Counter[int] = field(default_factory=Counter)
    longest_frame: int = 0
    largest_table: int = 0
    announced: int = 0
    acknowledged: int = 0
    complaint: bytes | None = None
    """An error by which it says that the other side has passed a limit."""

    def excess(self, other: "Usage") -> str | None:
        """How it has used more than `other` allowed."""
        window = other.settings[SettingsFrame.INITIAL_WINDOW_SIZE]
        for stream, size in self.sent.items():
            if size > (window if stream else CONNECTION_WINDOW) + other.granted[stream]:
                return "more data than flow control allows"
        if self.longest_frame > other.settings[SettingsFrame.MAX_FRAME_SIZE]:
            return "a longer frame than the settings allow"
        if self.largest_table > other.settings[SettingsFrame.HEADER_TABLE_SIZE]:
            return "headers for a larger table than the settings allow"
        if self.acknowledged > other.announced:
            return "an acknowledgement of settings that were not announced"
        return None


class Http2Reader:
    def __init__(self, from_client: bool) -> None:
        self.usage = Usage()
        self.on_frame: Callable[[Frame], None] = lambda frame: None
        self._from_client = from_client
        self._preface = PREFACE if from_client else b""
        self._data = bytearray()
        self._at = 0
        """The frames before it are the start of a header block."""
        self._block: tuple[frames.HeadersFrame, bytearray] | None = None
        self._hpack = hpack.Decoder(MAX_HEAD)
        self._hpack.max_allowed_table_size = MAX_TABLE
        self._expansion = Expansion()
        self._ended: set[int] = set()
        self._broken = False

    def feed(self, data: bytes) -> list[tuple[int, Part]]:
        """No data ends the connection."""
        self._data += data
        self._expansion.read(len(data))
        found: list[tuple[int, Part]] = []
        try:
            while not self._broken and (frame := self._next_frame()):
                found += self._parts(frame)
                if not self._block:
                    del self._data[: self._at]
                    self._at = 0
        except (Undecodable, HyperframeError, hpack.HPACKError):
            self._broken = True
        if self._data and (self._broken or not data):
            found.append((0, Part(Kind.RAW, bytes(self._data))))
            self._data.clear()
            self._broken = True
        return found

    def _next_frame(self) -> Frame | None:
        data = self._data
        if self._preface:
            if not self._preface.startswith(data[: len(self._preface)]):
                raise Undecodable
            if len(data) < len(self._preface):
                return None
            del data[: len(self._preface)]
            self._preface = b""
        start = self._at + _HEADER
        if len(data) < (end := start + int.from_bytes(data[self._at : self._at + 3])):
            return None
        frame, size = Frame.parse_frame_header(memoryview(data[self._at : start]))
        frame.parse_body(memoryview(data[start:end]))
        self._at, self.usage.longest_frame = end, max(self.usage.longest_frame, size)
        return frame

    def _parts(self, frame: Frame) -> Iterator[tuple[int, Part]]:
        stream, usage = frame.stream_id, self.usage
        is_first = not usage.announced
        if is_first and (not isinstance(frame, SettingsFrame) or "ACK" in frame.flags):
            raise Undecodable
        if bool(self._block) != isinstance(frame, frames.ContinuationFrame):
            raise Undecodable
        self.on_frame(frame)
        match frame:
            case frames.DataFrame():
                usage.sent.update(dict.fromkeys((0, stream), frame.flow_controlled_length))
                yield from self._content(frame, Part(Kind.DATA, frame.data))
            case frames.HeadersFrame():
                self._block = frame, bytearray()
                yield from self._headers(frame)
            case frames.ContinuationFrame():
                yield from self._headers(frame)
            case frames.RstStreamFrame():
                yield from self._reset(stream, self._error(frame.error_code))
            case frames.GoAwayFrame() if frame.error_code:
                yield 0, Part(Kind.GOAWAY, self._error(frame.error_code))
            case SettingsFrame() if "ACK" in frame.flags:
                usage.acknowledged += 1
            case SettingsFrame():
                usage.announced += 1
                usage.settings |= Counter(frame.settings)
            case frames.WindowUpdateFrame():
                usage.granted[stream] += frame.window_increment
            case frames.PushPromiseFrame():
                raise Undecodable
            case frames.AltSvcFrame() | frames.ExtensionFrame() if not self._from_client:
                yield 0, Part(Kind.RAW, bytes(self._data[: self._at]))

    def _headers(
        self, frame: frames.HeadersFrame | frames.ContinuationFrame
    ) -> Iterator[tuple[int, Part]]:
        assert self._block
        first, block = self._block
        block += frame.data
        if frame.stream_id != first.stream_id or self._at > MAX_HEAD:
            raise Undecodable
        if "END_HEADERS" in frame.flags:
            part = headers_part(self._hpack.decode(bytes(block), raw=True))
            self._expansion.made(len(part.data))
            self.usage.largest_table = max(self.usage.largest_table, self._hpack.header_table_size)
            self._block = None
            yield from self._content(first, part)

    def _content(self, frame: Frame, part: Part) -> Iterator[tuple[int, Part]]:
        stream = 0 if frame.stream_id in self._ended else frame.stream_id
        if part.data or part.kind is Kind.HEADERS:
            yield stream, part
        if "END_STREAM" in frame.flags:
            self._ended.add(stream)
            yield stream, END

    def _reset(self, stream: int, error: bytes) -> Iterator[tuple[int, Part]]:
        """After a whole answer, a reset only declines the rest of the request."""
        if self._from_client or stream not in self._ended:
            self._ended.add(stream)
            yield stream, Part(Kind.RESET, error)

    def _error(self, code: int) -> bytes:
        name = ERRORS[code] if code < len(ERRORS) else b"%d" % code
        if name in _OVER_A_LIMIT:
            self.usage.complaint = name
        return name

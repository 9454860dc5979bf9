"""Writes the parts of streams as HTTP/2, and keeps one end's side of the protocol."""

from collections import deque
from dataclasses import dataclass, field

import hpack
from hyperframe import frame as frames
from hyperframe.frame import Frame, SettingsFrame

from overdub.explorer.protocols.http2 import PREFACE
from overdub.explorer.protocols.http2_frames import CONNECTION_WINDOW, DEFAULTS, ERRORS
from overdub.explorer.protocols.parts import Kind, Part

_FRAME = DEFAULTS[SettingsFrame.MAX_FRAME_SIZE]
_WINDOW = 1 << 24
"""What the other end may send ahead. It is topped up whenever half is used."""


@dataclass(slots=True)
class _Stream:
    number: int = 0
    """On the wire. A client's gets one when it is opened."""
    queue: deque[Part] = field(default_factory=deque)
    credit: int = 0
    """What may be sent beyond the initial window."""
    unacknowledged: int = 0
    sent_all: bool = False
    heard_all: bool = False


class Http2Writer:
    """A client's streams have names of its user's choice, and a server's their numbers.

    `output` receives the bytes. After an upgrade, stream 1 has the name 0.
    """

    def __init__(self, is_client: bool, upgraded: bool, output: bytearray) -> None:
        self._is_client, self._output = is_client, output
        self._hpack = hpack.Encoder()
        self._settings = dict(DEFAULTS)
        self._is_greeted = False
        self._connection = _Stream(credit=CONNECTION_WINDOW)
        self._streams: dict[int, _Stream] = {}
        self._waiting: dict[int, _Stream] = {}
        """Those with something to send."""
        self._names: dict[int, int] = {}
        """Of the open streams, by number."""
        self._latest = -1
        if upgraded:
            self._streams[0] = _Stream(1, sent_all=is_client, heard_all=not is_client)
            self._names[1], self._latest = 0, 1

        settings = {SettingsFrame.INITIAL_WINDOW_SIZE: _WINDOW}
        if is_client:
            self._output += PREFACE
            settings[SettingsFrame.ENABLE_PUSH] = 0
        self._write(SettingsFrame(settings=settings))
        self._write(frames.WindowUpdateFrame(0, _WINDOW - CONNECTION_WINDOW))

    def name(self, number: int) -> int | None:
        """None if that stream has been closed, and 0 if there has been none such."""
        return self._names.get(number, None if number % 2 and number <= self._latest else 0)

    def send(self, name: int, parts: list[Part]) -> None:
        if self._is_client and name and parts and parts[0].data.startswith(b":"):
            self._streams.setdefault(name, _Stream())
        for part in parts:
            if part.kind is Kind.RAW:
                self._output += part.data
            elif part.kind is Kind.GOAWAY:
                last = 0 if self._is_client else max(self._latest, 0)
                self._write(frames.GoAwayFrame(0, last, _code(part.data)))
            elif stream := self._streams.get(name):
                stream.queue.append(part)
                self._waiting[name] = stream
        self.flush()

    def is_unfinished(self, name: int) -> bool:
        """Whether a server has yet to end its answer, or a client to get it."""
        if not (stream := self._streams.get(name)):
            return False
        if self._is_client:
            return not stream.heard_all
        return not (stream.sent_all or (stream.queue and stream.queue[-1].is_last))

    def hear(self, frame: Frame) -> None:
        """Every frame of the other end's goes here. Then call `flush`."""
        number = frame.stream_id
        if isinstance(frame, frames.HeadersFrame) and not self._is_client and number > self._latest:
            self._streams[number], self._names[number] = _Stream(number), number
            self._latest = number
        stream = self._streams[self._names[number]] if number in self._names else None
        match frame:
            case SettingsFrame() if "ACK" not in frame.flags:
                self._settings |= frame.settings
                self._is_greeted = True
                if (
                    size := self._settings[frame.HEADER_TABLE_SIZE]
                ) < self._hpack.header_table_size:
                    self._hpack.header_table_size = size
                self._write(SettingsFrame(flags=["ACK"]))
            case frames.PingFrame() if "ACK" not in frame.flags:
                self._write(frames.PingFrame(0, frame.opaque_data, flags=["ACK"]))
            case frames.WindowUpdateFrame() if owner := (stream if number else self._connection):
                owner.credit += frame.window_increment
            case frames.DataFrame():
                for owner in filter(None, (self._connection, stream)):
                    self._acknowledge(owner, frame.flow_controlled_length)

    def heard_last(self, name: int, part: Part) -> None:
        if (stream := self._streams.get(name)) and stream.number:
            stream.heard_all = True
            stream.sent_all |= part.kind is Kind.RESET
            self._forget_if_closed(name, stream)

    def flush(self) -> None:
        """Send what the other end's limits allow."""
        for name, stream in list(self._waiting.items()) if self._is_greeted else ():
            while stream.queue and self._send_next(name, stream):
                pass
            if not stream.queue:
                del self._waiting[name]
                self._forget_if_closed(name, stream)

    def _acknowledge(self, stream: _Stream, size: int) -> None:
        stream.unacknowledged += size
        if stream.unacknowledged >= _WINDOW // 2:
            self._write(frames.WindowUpdateFrame(stream.number, stream.unacknowledged))
            stream.unacknowledged = 0

    def _forget_if_closed(self, name: int, stream: _Stream) -> None:
        if stream.sent_all and stream.heard_all:
            del self._streams[name], self._names[stream.number]
            self._waiting.pop(name, None)

    def _send_next(self, name: int, stream: _Stream) -> bool:
        if not stream.number:
            if len(self._names) >= self._settings.get(
                SettingsFrame.MAX_CONCURRENT_STREAMS, 1 << 31
            ):
                return False
            stream.number = self._latest = self._latest + 2
            self._names[stream.number] = name
        kind, data = stream.queue[0]
        if kind is Kind.DATA:
            return self._send_data(stream, data)
        part = stream.queue.popleft()
        if kind is Kind.HEADERS:
            self._send_headers(stream, self._hpack.encode(part.headers, huffman=False))
        elif kind is Kind.RESET:
            self._write(frames.RstStreamFrame(stream.number, _code(data)))
            stream.sent_all = stream.heard_all = True
            stream.queue.clear()
        else:
            self._write(frames.DataFrame(stream.number, flags=["END_STREAM"]))
            stream.sent_all = True
        return True

    def _send_data(self, stream: _Stream, data: bytes) -> bool:
        window = self._settings[SettingsFrame.INITIAL_WINDOW_SIZE] + stream.credit
        if (size := min(len(data), window, self._connection.credit)) <= 0:
            return False
        stream.credit -= size
        self._connection.credit -= size
        if size < len(data):
            stream.queue[0] = Part(Kind.DATA, data[size:])
        else:
            stream.queue.popleft()
        for at in range(0, size, _FRAME):
            end = min(at + _FRAME, size)
            flags = self._ending(stream) if end == size else []
            self._write(frames.DataFrame(stream.number, data[at:end], flags=flags))
        return True

    def _send_headers(self, stream: _Stream, block: bytes) -> None:
        run: list[Frame] = [
            frames.HeadersFrame(stream.number, block[:_FRAME], flags=self._ending(stream))
        ]
        for at in range(_FRAME, len(block), _FRAME):
            run.append(frames.ContinuationFrame(stream.number, block[at : at + _FRAME]))
        run[-1].flags.add("END_HEADERS")
        for frame in run:
            self._write(frame)

    def _ending(self, stream: _Stream) -> list[str]:
        """The flags of a frame. An END that comes next goes with it, as trailers require."""
        if not stream.queue or stream.queue[0].kind is not Kind.END:
            return []
        stream.queue.popleft()
        stream.sent_all = True
        return ["END_STREAM"]

    def _write(self, frame: Frame) -> None:
        self._output += frame.serialize()


def _code(error: bytes) -> int:
    return ERRORS.index(error) if error in ERRORS else int(error)

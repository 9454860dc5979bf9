"""The canonical form of an HTTP/2 stream and of a WebSocket: their parts, one after another.

It keeps what the application says and drops how the connection carries that. Unlike frames, a part
means the same on any connection, and words can be found and replaced in it.

    HEADERS\\r\\n:status: 200\\r\\n\\r\\nDATA 5\\r\\nhello\\r\\nEND 0\\r\\n\\r\\n
"""

import re
from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from overdub.explorer.protocols.fields import Undecodable

Header = tuple[bytes, bytes]


class Kind(bytes, Enum):
    HEADERS = b"HEADERS"
    DATA = b"DATA"
    END = b"END"
    RESET = b"RST_STREAM"
    GOAWAY = b"GOAWAY"
    TEXT = b"TEXT"
    BINARY = b"BINARY"
    PING = b"PING"
    PONG = b"PONG"
    CLOSE = b"CLOSE"
    RAW = b"RAW"
    """Bytes that do not parse, as they were sent."""
    AWAIT_END = b"AWAIT_END"
    """In a stand-in's answer: the rest came only after the client's END."""


HEADERS_BEGIN = Kind.HEADERS + b"\r\n"
_SIZED = b"|".join(kind for kind in Kind if kind is not Kind.HEADERS)
_START = re.compile(
    rb"%s((?>(?:[^\r\n]++\r\n)*))\r\n|(%s) (\d{1,12})\r\n" % (HEADERS_BEGIN, _SIZED)
)


class Part(NamedTuple):
    kind: Kind
    data: bytes = b""

    @property
    def headers(self) -> list[Header]:
        return [line.partition(b": ")[::2] for line in self.data.split(b"\r\n")[:-1]]

    @property
    def is_last(self) -> bool:
        """Whether it ends one direction of a stream."""
        return self.kind is Kind.END or self.kind is Kind.RESET

    def __bytes__(self) -> bytes:
        if self.kind is Kind.HEADERS:
            return b"%s%s\r\n" % (HEADERS_BEGIN, self.data)
        return b"%s %d\r\n%s\r\n" % (self.kind, len(self.data), self.data)


END = Part(Kind.END)


def headers_part(headers: Iterable[Header]) -> Part:
    """Refuses names and values that HTTP forbids, and that would read as others."""
    lines = []
    for name, value in headers:
        line = b"%s: %s" % (name, value)
        if not name or b" " in name or b"\r" in line or b"\n" in line:
            raise Undecodable
        lines.append(line + b"\r\n")
    return Part(Kind.HEADERS, b"".join(lines))


def joined(parts: Iterable[Part]) -> bytes:
    return b"".join(map(bytes, parts))


def part_at(data: bytes | bytearray, at: int) -> tuple[Part, int] | None:
    """The part that begins there, and its end. None if no whole one does."""
    if not (start := _START.match(data, at)):
        return None
    if start[2] is None:
        return Part(Kind.HEADERS, bytes(start[1])), start.end()
    end = start.end() + int(start[3])
    if data[end : end + 2] != b"\r\n":
        return None
    return Part(Kind(bytes(start[2])), bytes(data[start.end() : end])), end + 2


def take_parts(data: bytearray) -> list[Part]:
    """Remove the whole parts from the start of `data`."""
    parts, at = [], 0
    while found := part_at(data, at):
        part, at = found
        parts.append(part)
    del data[:at]
    return parts


def parts_of(data: bytes) -> list[Part]:
    parts = take_parts(rest := bytearray(data))
    if rest:
        raise Undecodable
    return parts


def message_path(index: int) -> str:
    """Names the messages of a stream or a turn. Most have only one."""
    return f"message[{index}]" if index else "body"

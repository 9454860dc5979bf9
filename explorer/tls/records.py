"""The record layer's framing, and where it begins in a stream."""

import re
from typing import NamedTuple

from overdub.explorer.protocols.decoder import Side

CHANGE_CIPHER_SPEC, ALERT, HANDSHAKE, APPLICATION_DATA = 20, 21, 22, 23
HEADER_SIZE = 5
MAX_PRELUDE = 4096
"""How many bytes a side may send in the clear before its hello."""
NO_KEY = "its key was not found in the program's memory"
ANOTHER_HANDSHAKE = "its handshake went another way"

_MAX_BODY = (1 << 14) + 2048
_HELLO_SIZE = 11
_HELLOS = [
    re.compile(rb"\x16\x03[\0-\4][\0-\x40].%c\0..\x03[\0-\3]" % kind, re.DOTALL) for kind in (1, 2)
]


class Unreadable(Exception):
    """The text says why there is no plaintext."""


class Record(NamedTuple):
    header: bytes
    body: bytes
    end: int
    """Its offset in the stream."""

    @property
    def kind(self) -> int:
        return self.header[0]


def hello_offset(data: bytes | bytearray, side: Side) -> int | None:
    """Where that side's first hello begins, if it does in these first bytes of its stream."""
    found = _HELLOS[side.value].search(data, 0, MAX_PRELUDE + _HELLO_SIZE)
    return found.start() if found else None


def is_past_prelude(data: bytes | bytearray) -> bool:
    """Whether more bytes could not change what `hello_offset` says."""
    return len(data) >= MAX_PRELUDE + _HELLO_SIZE


class Records:
    """Cuts one direction into records. The first begins at `offset` in the stream."""

    def __init__(self, offset: int = 0) -> None:
        self._offset = offset
        self.pending = bytearray()
        """The start of a record that is not yet whole."""

    def feed(self, data: bytes | bytearray) -> list[Record]:
        pending, at, found = self.pending, 0, []
        pending += data
        while (body := at + HEADER_SIZE) <= len(pending):
            header = bytes(pending[at:body])
            size = header[3] << 8 | header[4]
            known = CHANGE_CIPHER_SPEC <= header[0] <= APPLICATION_DATA
            if not known or header[1] != 3 or size > _MAX_BODY:
                raise Unreadable("it has bytes that are no TLS record")
            if body + size > len(pending):
                break
            at = body + size
            found.append(Record(header, bytes(pending[body:at]), self._offset + at))
        del pending[:at]
        self._offset += at
        return found

"""PostgreSQL's protocol, version 3.

A request runs up to the message after which the client may wait: a Query, Sync or Flush, a step
of the login, or the end of the data of a COPY. Where TLS is agreed on, its plaintext may follow.
"""

import re
import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from overdub.explorer.protocols import sql
from overdub.explorer.protocols.exchange import Exchange, Framer, Reading, Stream
from overdub.explorer.protocols.fields import MAX_FIELDS, Fields, Undecodable, named, text_of

ENCRYPTION_REQUESTS = (b"\x04\xd2\x16\x2f", b"\x04\xd2\x16\x30")
CANCEL_REQUEST = b"\x04\xd2\x16\x2e"
STARTUP = b""
"""Stands for the type of the first messages, which have none."""

_FIRST = re.compile(rb"\0\0..(?:\0\x03\0.|\x04\xd2\x16[\x2e-\x30])", re.DOTALL)
_FROM_CLIENT, _FROM_SERVER = b"BCDEFHPQSXcdfp", b"123ACDEGHIKNRSTVWZcdnstv"
_LAST_REPLIES = b"123CITns"
"""Each ends the reply to one message of the extended protocol."""
_LOGIN_GOES_ON = (b"\0\0\0\0", b"\0\0\0\x0c")
"""AuthenticationOk and AuthenticationSASLFinal ask nothing of the client."""
_NAMES = {
    b"1": "parsed", b"2": "bound", b"3": "closed", b"A": "notification", b"C": "tag",
    b"E": "error", b"K": "cancel-key", b"N": "notice", b"R": "authentication", b"S": "setting",
    b"T": "columns", b"Z": "transaction", b"d": "copy", b"t": "parameter-types",
}  # fmt: skip
_REQUEST_NAMES = {
    b"B": "bind", b"C": "close", b"D": "describe", b"E": "execute", b"H": "flush", b"P": "parse",
    b"Q": "query", b"S": "sync", b"X": "terminate", b"d": "copy", b"p": "password",
}  # fmt: skip

Message = tuple[bytes, bytes]
"""Its type and its body."""


@dataclass(frozen=True, slots=True)
class Note:
    first: bytes | None
    """The type of the request's first message."""
    statement: bytes | None = None


class PostgresExchange(Exchange):
    __slots__ = ()
    protocol = "postgres"

    def _title(self) -> str:
        if self.note.statement is not None:
            return sql.title_of(self.note.statement)
        if self.note.first != STARTUP:
            return f"({_REQUEST_NAMES.get(self.note.first, 'request')})"
        if self.request[4:8] in ENCRYPTION_REQUESTS:
            return "(ask for encryption)"
        return "(cancel)" if self.request[4:8] == CANCEL_REQUEST else "(login)"

    def _route(self) -> str:
        return sql.route_of(self.title)

    def _request_fields(self) -> Fields:
        if self.note.first == STARTUP:
            raise Undecodable
        return _fields(self.request, _REQUEST_NAMES)

    def _answer_fields(self) -> Fields:
        return _fields(self.answer, _NAMES)


def _fields(data: bytes, names: dict[bytes, str]) -> Fields:
    fields: Fields = {}
    counts: Counter[bytes] = Counter()
    for kind, body in messages(data):
        index = counts[kind]
        counts[kind] += 1
        if kind == b"D" and names is _NAMES and (row := cells(body)):
            for column, cell in enumerate(row):
                fields[f"row[{index}][{column}]"] = "null" if cell is None else cell
        else:
            path = names.get(kind, f"message-{text_of(kind)}") + (f"[{index}]" if index else "")
            if kind in b"EN" and names is _NAMES and body.endswith(b"\0\0"):
                fields |= named(path, ((part[:1], part[1:]) for part in body[:-2].split(b"\0")))
            else:
                fields[path] = body
        if len(fields) > MAX_FIELDS:
            raise Undecodable
    return fields


def messages(data: bytes) -> Iterator[Message]:
    at = 0
    while at < len(data):
        end = at + 1 + int.from_bytes(data[at + 1 : at + 5])
        if not at + 5 <= end <= len(data):
            raise Undecodable
        yield data[at : at + 1], data[at + 5 : end]
        at = end


def message(kind: bytes, body: bytes = b"") -> bytes:
    return kind + (len(body) + 4).to_bytes(4) + body


class Cursor:
    """Reads the body of a message."""

    def __init__(self, body: bytes) -> None:
        self.body, self.at = body, 0

    def take(self, size: int) -> bytes:
        if not 0 <= size <= len(self.body) - self.at:
            raise Undecodable
        self.at += size
        return self.body[self.at - size : self.at]

    def string(self) -> bytes:
        return self.take(self.body.find(0, self.at) + 1 - self.at or -1)[:-1]

    def count(self) -> int:
        return int.from_bytes(self.take(2))

    def numbers(self, code: str) -> tuple[int, ...]:
        layout = f">{self.count()}{code}"
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def values(self) -> list[bytes | None]:
        sizes = (int.from_bytes(self.take(4), signed=True) for _ in range(self.count()))
        return [None if size == -1 else self.take(size) for size in sizes]


def cells(row: bytes) -> list[bytes | None]:
    cursor = Cursor(row)
    values = cursor.values()
    if cursor.at < len(row):
        raise Undecodable
    return values


def read_message(stream: Stream, kinds: bytes = _FROM_CLIENT) -> Reading[Message]:
    head = yield from stream.read(5)
    if head[0] not in kinds or (size := int.from_bytes(head[1:], signed=True)) < 4:
        raise Undecodable
    return head[:1], (yield from stream.read(size - 4))


def read_startup(stream: Stream) -> Reading[bytes]:
    head = yield from stream.read(8)
    if not _FIRST.match(head) or (size := int.from_bytes(head[:4])) < 8:
        raise Undecodable
    return head[4:] + (yield from stream.read(size - 8))


class PostgresFramer(Framer):
    exchange = PostgresExchange

    def __init__(self) -> None:
        self._started = False
        self._statements: dict[bytes, bytes] = {}
        self._code = b""
        """Of the first message that waits for its answer."""
        self._last = b""
        self._replies = 0
        """How many messages of the extended protocol wait for theirs."""
        self._extended = False
        self._failed = False
        """The server skips all up to the next Sync."""

    @staticmethod
    def detect(client: bytearray, server: bytearray) -> bool | None:
        if 0 < len(client) < 8 and not any(client[:2]):
            return None
        return bool(_FIRST.match(client))

    def request(self, client: Stream) -> Reading[None]:
        self._replies, self._code = 0, b""
        if not self._started:
            self._code, self._last = (yield from read_startup(client))[:4], STARTUP
            self._started = self._code not in ENCRYPTION_REQUESTS
            self.note = Note(STARTUP)
            return
        first = statement = None
        while True:
            kind, body = yield from read_message(client)
            first, text = first or kind, self._text(kind, body)
            statement = text if statement is None else statement
            self._replies += kind in b"BCDEP"
            if kind in b"EQ":
                self._extended = kind == b"E"
            if kind in b"FHQSXp" or (kind in b"cf" and not self._extended):
                break
        self._last, self.note = kind, Note(first, statement)

    def _text(self, kind: bytes, body: bytes) -> bytes | None:
        cursor = Cursor(body)
        match kind:
            case b"Q":
                return cursor.string()
            case b"P":
                name = cursor.string()
                self._statements[name] = cursor.string()
                return self._statements[name]
            case b"B":
                cursor.string()
                return self._statements.get(cursor.string())
            case b"C" if body.startswith(b"S"):
                self._statements.pop(body[1:-1], None)
        return None

    def answer(self, server: Stream) -> Reading[None]:
        if self._code in ENCRYPTION_REQUESTS:
            self.switched = (yield from server.read(1)) not in (b"N", b"S")
            return
        if self._code == CANCEL_REQUEST or self._last == b"X":
            return
        while self._last != b"H" or (self._replies and not self._failed):
            kind, body = yield from read_message(server, _FROM_SERVER)
            self._replies -= kind in _LAST_REPLIES
            self._failed = kind == b"E" or (self._failed and kind != b"Z")
            self.switched = kind == b"W"
            if kind in b"GWZ" or (kind == b"R" and body[:4] not in _LOGIN_GOES_ON):
                return
            if kind == b"E" and (self._last in (STARTUP, b"p") or body.startswith(b"SFATAL")):
                return

    def unasked(self, server: Stream) -> Reading[None]:
        self.note = Note(None)
        yield from read_message(server, _FROM_SERVER)

"""The protocol of MySQL and MariaDB, version 10."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum

from overdub.explorer.protocols import sql
from overdub.explorer.protocols.exchange import Exchange, Framer, Reading, Stream, at_once
from overdub.explorer.protocols.fields import MAX_FIELDS, Fields, Undecodable

MAX_PACKET = 0xFFFFFF
OK, MORE_DATA, LOCAL_FILE, EOF, ERROR = b"\0", b"\1", b"\xfb", b"\xfe", b"\xff"
MORE_RESULTS, CURSOR_EXISTS = 0x8, 0x40

FAST_LOGIN = b"\1\3"
_PROGRESS = b"\xff\xff\xff"


class Capability(IntEnum):
    MYSQL = 1
    WITH_DATABASE = 1 << 3
    COMPRESS = 1 << 5
    PROTOCOL_41 = 1 << 9
    SSL = 1 << 11
    DEPRECATE_EOF = 1 << 24
    OPTIONAL_METADATA = 1 << 25
    ZSTD = 1 << 26
    QUERY_ATTRIBUTES = 1 << 27
    CACHE_METADATA = 1 << 36


class Command(IntEnum):
    LOGIN = -1
    FILE_DATA = -2
    UNASKED = -3
    QUIT = 0x01
    INIT_DB = 0x02
    QUERY = 0x03
    FIELD_LIST = 0x04
    PING = 0x0E
    CHANGE_USER = 0x11
    BINLOG_DUMP = 0x12
    PREPARE = 0x16
    EXECUTE = 0x17
    LONG_DATA = 0x18
    CLOSE = 0x19
    RESET = 0x1A
    SET_OPTION = 0x1B
    FETCH = 0x1C
    BINLOG_DUMP_GTID = 0x1E
    RESET_CONNECTION = 0x1F
    BULK_EXECUTE = 0xFA


UNANSWERED = (Command.QUIT, Command.LONG_DATA, Command.CLOSE)
LAST_PREPARED = b"\xff\xff\xff\xff"
"""MariaDB's id for the statement that was prepared last."""
_COMMAND_NAMES = {command.value: command.name.lower().replace("_", " ") for command in Command}


@dataclass(slots=True)
class Note:
    command: int
    capabilities: int
    statement: bytes | None = None
    labels: list[str] = field(default_factory=list)
    """What each packet of the answer is."""


class MysqlExchange(Exchange):
    __slots__ = ()
    protocol = "mysql"

    def _title(self) -> str:
        if self.note.statement is not None:
            return sql.title_of(self.note.statement)
        return command_title(self.note.command)

    def _route(self) -> str:
        return sql.route_of(self.title)

    def _request_fields(self) -> Fields:
        secret = self.note.command in (Command.LOGIN, Command.CHANGE_USER)
        return {"password" if secret else "bytes": self.request}

    def _answer_fields(self) -> Fields:
        if len(self.note.labels) > MAX_FIELDS:
            raise Undecodable
        fields: Fields = {"sequence": str(self.answer[3])}
        if b"".join(packed(payloads(self.answer), self.answer[3])) != self.answer:
            raise Undecodable
        counts: Counter[str] = Counter()
        for label, payload in zip(self.note.labels, payloads(self.answer), strict=True):
            index = counts[label]
            counts[label] += 1
            fields[f"{label}[{index}]" if index or label in ("row", "column") else label] = payload
        return fields


def command_title(command: int) -> str:
    return f"({_COMMAND_NAMES.get(command, f'command {command}')})"


def read_packet(stream: Stream) -> Reading[tuple[int, bytes]]:
    """Returns the last sequence number and the payload, joined if it was split."""
    parts: list[bytes] = []
    while not parts or len(parts[-1]) == MAX_PACKET:
        head = yield from stream.read(4)
        parts.append((yield from stream.read(int.from_bytes(head[:3], "little"))))
    return head[3], b"".join(parts)


def payloads(data: bytes) -> list[bytes]:
    stream, found = Stream(data), []
    while stream.at < len(data):
        found.append(at_once(read_packet(stream))[1])
    return found


def packed(parts: list[bytes], sequence: int) -> Iterator[bytes]:
    for payload in parts:
        for at in range(0, len(payload) + 1, MAX_PACKET):
            piece = payload[at : at + MAX_PACKET]
            yield len(piece).to_bytes(3, "little") + bytes([sequence % 256]) + piece
            sequence += 1


def integer(payload: bytes, at: int) -> tuple[int, int]:
    """A length-encoded integer, and where it ends."""
    if at >= len(payload):
        raise Undecodable
    if not (size := {0xFC: 2, 0xFD: 3, 0xFE: 8}.get(payload[at])):
        return payload[at], at + 1
    return int.from_bytes(payload[at + 1 : at + 1 + size], "little"), at + 1 + size


def status_of(payload: bytes) -> int:
    """The server's status flags in an OK or EOF packet."""
    at = 3 if len(payload) == 5 else integer(payload, integer(payload, 1)[1])[1]
    return int.from_bytes(payload[at : at + 2], "little")


def offered(greeting: bytes) -> int:
    at = greeting.find(0) + 14
    flags = greeting[at : at + 2] + greeting[at + 5 : at + 7] + greeting[at + 14 : at + 18]
    return _capabilities(flags)


def requested(login: bytes) -> int:
    return _capabilities(login[:4] + login[28:32])


def _capabilities(flags: bytes) -> int:
    """The upper half is MariaDB's, which does not set the lowest bit."""
    number = int.from_bytes(flags, "little")
    return number & 0xFFFFFFFF if number & Capability.MYSQL else number


def query_text(payload: bytes, capabilities: int) -> bytes:
    """Attributes, where a query has any, stay in front of the text."""
    if capabilities & Capability.QUERY_ATTRIBUTES and payload[1:3] == b"\0\1":
        return payload[3:]
    return payload[1:]


class MysqlFramer(Framer):
    exchange = MysqlExchange
    note: Note

    def __init__(self) -> None:
        self._offered = self._capabilities = 0
        self._expected: int | None = Command.LOGIN
        """What the client sends next, unless it is a command."""
        self._asks_for_tls = False
        """The login follows that request, if TLS has been taken off."""
        self._statements: dict[bytes, bytes] = {}

    @staticmethod
    def detect(client: bytearray, server: bytearray) -> bool | None:
        if not server or not b"\0\0\0\x0a".startswith(server[1:5]) or server[0] < 32:
            return False
        return server[5:6].isdigit() if len(server) > 5 else None

    def request(self, client: Stream) -> Reading[None]:
        if self._asks_for_tls and (yield from client.begins_tls()):
            raise Undecodable
        _, payload = yield from read_packet(client)
        self._asks_for_tls = False
        if not self._capabilities:
            self._capabilities = requested(payload) & self._offered
            if not self._has(Capability.PROTOCOL_41) or self._has(Capability.OPTIONAL_METADATA):
                raise Undecodable
            self._asks_for_tls = self._has(Capability.SSL) and len(payload) == 32
        if self._expected is None and not payload:
            raise Undecodable
        self.note = Note(self._expected or payload[0], self._capabilities)
        match self.note.command:
            case Command.FILE_DATA:
                while payload:
                    _, payload = yield from read_packet(client)
            case Command.QUERY:
                self.note.statement = query_text(payload, self._capabilities)
            case Command.PREPARE:
                self.note.statement = payload[1:]
            case Command.EXECUTE | Command.BULK_EXECUTE | Command.FETCH:
                self.note.statement = self._statements.get(payload[1:5])
            case Command.CLOSE:
                self._statements.pop(payload[1:5], None)
            case Command.BINLOG_DUMP | Command.BINLOG_DUMP_GTID:
                raise Undecodable

    def answer(self, server: Stream) -> Reading[None]:
        if self._asks_for_tls:
            return
        self._expected = None
        if self.note.command in UNANSWERED:
            return
        match self.note.command:
            case Command.LOGIN | Command.CHANGE_USER:
                yield from self._login(server)
            case Command.QUERY | Command.EXECUTE | Command.BULK_EXECUTE | Command.FILE_DATA:
                while (yield from self._result(server)) & MORE_RESULTS:
                    pass
            case Command.PREPARE:
                yield from self._prepared(server)
            case Command.FETCH | Command.FIELD_LIST:
                yield from self._rows(server)
            case _:
                yield from self._packet(server, "reply")

    def unasked(self, server: Stream) -> Reading[None]:
        self.note = Note(Command.UNASKED, self._capabilities)
        payload = yield from self._packet(server, "greeting")
        self._offered = self._offered or offered(payload)

    def _has(self, capability: int) -> bool:
        return bool(self._capabilities & capability)

    def _packet(self, server: Stream, label: str) -> Reading[bytes]:
        while (payload := (yield from read_packet(server))[1]).startswith(_PROGRESS):
            self.note.labels.append("progress")
        self.note.labels.append("error" if payload.startswith(ERROR) else label)
        return payload

    def _login(self, server: Stream) -> Reading[None]:
        while (payload := (yield from self._packet(server, "authentication"))) == FAST_LOGIN:
            pass
        if payload.startswith(OK):
            self.switched = self._has(Capability.COMPRESS | Capability.ZSTD)
        else:
            self._expected = Command.LOGIN

    def _result(self, server: Stream) -> Reading[int]:
        """Returns the status flags."""
        first = yield from self._packet(server, "columns")
        if first.startswith(ERROR):
            return 0
        if first.startswith(OK):
            self.note.labels[-1] = "ok"
            return status_of(first)
        if first.startswith(LOCAL_FILE):
            self.note.labels[-1], self._expected = "file", Command.FILE_DATA
            return 0
        count, end = integer(first, 0)
        cached = self._has(Capability.CACHE_METADATA) and first[end:] == b"\0"
        status = yield from self._definitions(server, "column", 0 if cached else count)
        return status if status & CURSOR_EXISTS else (yield from self._rows(server))

    def _definitions(self, server: Stream, label: str, count: int) -> Reading[int]:
        for _ in range(count):
            yield from self._packet(server, label)
        if self._has(Capability.DEPRECATE_EOF):
            return 0
        return status_of((yield from self._packet(server, f"{label}s-end")))

    def _rows(self, server: Stream) -> Reading[int]:
        while not (payload := (yield from self._packet(server, "row"))).startswith(ERROR):
            if payload.startswith(EOF) and len(payload) < MAX_PACKET:
                self.note.labels[-1] = "end"
                return status_of(payload)
        return 0

    def _prepared(self, server: Stream) -> Reading[None]:
        first = yield from self._packet(server, "prepared")
        if first.startswith(OK):
            text = self.note.statement or b""
            self._statements[first[1:5]] = self._statements[LAST_PREPARED] = text
            for label, count in (("parameter", first[7:9]), ("column", first[5:7])):
                if any(count):
                    yield from self._definitions(server, label, int.from_bytes(count, "little"))

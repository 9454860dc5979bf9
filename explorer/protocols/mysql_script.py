"""Plays a MySQL or MariaDB server.

An answer is the server's packets. A login is checked by repeating a recorded challenge, to which
the same password gives the same response.
"""

from collections.abc import Hashable, Iterator
from itertools import count
from typing import NamedTuple

from overdub.explorer.protocols import mysql, sql
from overdub.explorer.protocols.exchange import Exchange, Reading
from overdub.explorer.protocols.fields import Undecodable
from overdub.explorer.protocols.mysql import EOF, ERROR, OK, Capability, Command, packed, payloads
from overdub.explorer.protocols.mysql_session import Credentials, Session
from overdub.explorer.protocols.question import NO_ANSWER, Line, Pair, Question, Reader, Script

_UNRECORDED = ERROR + (1105).to_bytes(2, "little") + b"#HY000" + NO_ANSWER
_NO_LOGIN = ERROR + (1045).to_bytes(2, "little") + b"#28000" + NO_ANSWER
_NO_STATEMENT = ERROR + (1243).to_bytes(2, "little") + b"#HY000Unknown prepared statement handler"
_CACHING_PLUGIN = b"caching_sha2_password"


class _Login(NamedTuple):
    challenge: bytes
    """A request to switch to the plugin and the salt that were recorded."""
    response: bytes


class MysqlScript(Script):
    def __init__(self) -> None:
        self.greeting = b""
        self.logins: dict[bytes, _Login] = {}
        self.prepared: dict[Hashable, list[bytes]] = {}

    def reader(self) -> Reader:
        return _Reader(self)

    def serve(self, line: Line) -> Reading[None]:
        return _Server(self, line).serve()


def _joined(answer: list[bytes], sequence: int = 1) -> bytes:
    return b"".join(packed(answer, sequence))


class _Reader:
    def __init__(self, script: MysqlScript) -> None:
        self._script, self._session = script, Session()
        self._greeting = self._text = b""
        self._opening: tuple[Question, Credentials] | None = None
        self._login = _Login(b"", b"")
        self._switching = False

    def __call__(self, exchange: Exchange) -> Iterator[Pair]:
        session, command = self._session, exchange.note.command
        requests, answer = payloads(exchange.request), payloads(exchange.answer)
        if command == Command.UNASKED:
            self._greeting = self._greeting or b"".join(answer)
            self._script.greeting = self._script.greeting or self._greeting
        elif command == Command.LOGIN:
            yield from self._log_in(requests[0], answer)
        elif command == Command.FILE_DATA:
            yield session.file_question(self._text, b"".join(requests)), _joined(answer)
            session.answered(b"", b"".join(answer[-1:]))
        elif command == Command.PREPARE and answer:
            self._prepare(requests[0][1:], answer)
        elif command != Command.QUIT and (question := session.question(requests[0])):
            if command == Command.EXECUTE and session.capabilities & Capability.CACHE_METADATA:
                self._restore_columns(requests[0], answer, exchange.note.labels)
            self._text = session.text(requests[0])
            session.answered(requests[0], b"".join(answer[-1:]))
            yield question, _joined(answer)

    def _log_in(self, request: bytes, answer: list[bytes]) -> Iterator[Pair]:
        if not self._opening:
            if len(request) == 32:
                return  # TLS follows.
            self._opening = self._session.log_in(request, mysql.offered(self._greeting))
            at = self._greeting.find(0) + 5
            salt = self._greeting[at : at + 8] + self._greeting[at + 27 : at + 39]
            given = self._opening[1]
            self._login = _Login(EOF + given.plugin + b"\0" + salt + b"\0", given.response)
        elif self._switching:
            self._login = self._login._replace(response=request)
        last = b"".join(answer[-1:])
        self._switching = last.startswith(EOF)
        if self._switching:
            self._login = _Login(last, b"")
        elif not last.startswith(mysql.MORE_DATA):
            if last.startswith(OK):
                self._script.logins.setdefault(self._opening[1].user, self._login)
            self._session.answered(b"", last)
            yield self._opening[0], _joined([last])

    def _prepare(self, text: bytes, answer: list[bytes]) -> None:
        keys = self._session.described_as(text)
        if answer[0].startswith(OK):
            self._session.prepared(text, answer)
            self._script.prepared |= dict.fromkeys(keys, answer)
        else:
            self._session.statements.pop(mysql.LAST_PREPARED, None)
            self._script.prepared.setdefault(keys[0], answer)

    def _restore_columns(self, request: bytes, answer: list[bytes], labels: list[str]) -> None:
        """MariaDB leaves out the columns that this connection has seen, and another has not."""
        if not answer or labels[0] != "columns":
            return
        statement = self._session.statements[request[1:5]]
        number, end = mysql.integer(answer[0], 0)
        if answer[0][end:] == b"\0":
            answer[:1] = answer[0][:end] + b"\1", *statement.columns
        else:
            statement.columns = answer[1 : 1 + number]


class _Server:
    def __init__(self, script: MysqlScript, line: Line) -> None:
        self._script, self._line, self._session = script, line, Session()
        self._sequence = 0
        self._ids = count(1)

    def serve(self) -> Reading[None]:
        self._send([self._script.greeting])
        if len(login := (yield from self._next())) == 32:
            self._line.client.take()
            if (yield from self._line.client.begins_tls()):
                return
            login = yield from self._next()
        if (yield from self._log_in(login)):
            if self._session.capabilities & (Capability.COMPRESS | Capability.ZSTD):
                self._line.client.take()
                return
            while (payload := (yield from self._next())) and payload[0] != Command.QUIT:
                yield from self._handle(payload)
        yield from self._line.hang_up()

    def _next(self) -> Reading[bytes]:
        self._line.client.take()
        sequence, payload = yield from mysql.read_packet(self._line.client)
        self._sequence = sequence + 1
        return payload

    def _send(self, answer: list[bytes]) -> None:
        for packet in packed(answer, self._sequence):
            self._line.send(packet)
            self._sequence += 1

    def _ok(self, status: int) -> bytes:
        return OK + bytes([0, 0, status, 0, 0, 0])

    def _log_in(self, payload: bytes) -> Reading[bool]:
        question, given = self._session.log_in(payload, mysql.offered(self._script.greeting))
        if login := self._script.logins.get(given.user):
            if given.response != login.response:
                self._send([login.challenge])
                if (yield from self._next()) != login.response:
                    self._line.missed.append(question)
                    self._send([_NO_LOGIN])
                    return False
            if login.response and login.challenge.startswith(EOF + _CACHING_PLUGIN):
                self._send([mysql.FAST_LOGIN])
        recorded = yield from self._line.ask(question)
        self._send(answer := payloads(recorded) if recorded else [_NO_LOGIN])
        self._session.answered(b"", answer[-1])
        return answer[-1].startswith(OK)

    def _handle(self, payload: bytes) -> Reading[None]:
        session, command = self._session, payload[0]
        if command in (Command.BINLOG_DUMP, Command.BINLOG_DUMP_GTID):
            raise Undecodable
        if not (question := session.question(payload)):
            if command not in mysql.UNANSWERED:
                self._send(
                    [self._ok(session.status) if command == Command.RESET else _NO_STATEMENT]
                )
            return
        if command == Command.PREPARE:
            self._prepare(payload[1:], question)
            return
        default = _joined([self._ok(session.status)]) if command == Command.PING else None
        text = session.text(payload)
        if recorded := (yield from self._line.ask(question, default)):
            answer = payloads(recorded)
        elif (statement := sql.analysed(text)).rolls_back:
            # After an error of ours, the pool must get its connection back as it was.
            answer = [self._ok(session.status if statement.to_savepoint else session.status & ~1)]
        else:
            answer = [_UNRECORDED]
        self._send(answer)
        if answer[0].startswith(mysql.LOCAL_FILE) and len(answer) == 1:
            answer = yield from self._receive_file(text)
        session.answered(payload, answer[-1])

    def _prepare(self, text: bytes, question: Question) -> None:
        exact, alike = map(self._script.prepared.get, self._session.described_as(text))
        if not (answer := exact or alike):
            self._line.missed.append(question)
            answer = [_UNRECORDED]
        if answer[0].startswith(OK):
            answer = [OK + next(self._ids).to_bytes(4, "little") + answer[0][5:], *answer[1:]]
            self._session.prepared(text, answer)
        else:
            self._session.statements.pop(mysql.LAST_PREPARED, None)
        self._send(answer)

    def _receive_file(self, text: bytes) -> Reading[list[bytes]]:
        data = []
        while part := (yield from self._next()):
            data.append(part)
        recorded = yield from self._line.ask(self._session.file_question(text, b"".join(data)))
        self._send(answer := payloads(recorded) if recorded else [_UNRECORDED])
        return answer

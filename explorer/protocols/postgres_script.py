"""Plays a PostgreSQL server."""

import struct
from collections.abc import Hashable
from contextlib import suppress
from typing import TypeVar

from overdub.explorer.protocols import sql
from overdub.explorer.protocols.exchange import Reading
from overdub.explorer.protocols.fields import Undecodable
from overdub.explorer.protocols.postgres import (
    CANCEL_REQUEST,
    ENCRYPTION_REQUESTS,
    Cursor,
    Message,
    message,
    messages,
    read_message,
    read_startup,
)
from overdub.explorer.protocols.postgres_reader import Learned, PostgresReader
from overdub.explorer.protocols.postgres_rows import converted, described
from overdub.explorer.protocols.postgres_session import FAILED, FORMATS, Portal, Prepared, Session
from overdub.explorer.protocols.question import NO_ANSWER, Line, Question, Reader, Script

T = TypeVar("T")


def _error(code: bytes, text: bytes, severity: bytes = b"ERROR") -> Message:
    return b"E", b"S%s\0V%s\0C%s\0M%s\0\0" % (severity, severity, code, text)


_UNRECORDED = _error(b"P0001", NO_ANSWER)
"""Pools drop a connection after the classes of error that might fit better."""
_NO_LOGIN = _error(b"28000", NO_ANSWER, b"FATAL")
_ABORTED = _error(b"25P02", b"current transaction is aborted")
_NO_STATEMENT = _error(b"26000", b"prepared statement does not exist")
_ROLLED_BACK = b"C", b"ROLLBACK\0"


class PostgresScript(Script):
    def __init__(self) -> None:
        self._learned = Learned()

    @property
    def pushed(self) -> int:  # type: ignore[override]
        return self._learned.notifications

    def reader(self) -> Reader:
        return PostgresReader(self._learned)

    def serve(self, line: Line) -> Reading[None]:
        return _Server(self._learned, line).serve()


class _Server:
    def __init__(self, learned: Learned, line: Line) -> None:
        self._learned, self._line, self._session = learned, line, Session()
        self._skipping = False
        self._spoiled = False
        """An error of ours has aborted the transaction, so the recording knows nothing of it."""

    def serve(self) -> Reading[None]:
        line = self._line
        while (startup := (yield from read_startup(line.client))) in ENCRYPTION_REQUESTS:
            line.client.take()
            line.send(reply := self._learned.encryption.get(startup, b"N"))
            if reply not in (b"N", b"S") or (yield from line.client.begins_tls()):
                return
        if not startup.startswith(CANCEL_REQUEST) and (yield from self._log_in(startup)):
            while (request := (yield from self._next()))[0] != b"X":
                if not self._skipping or request[0] == b"S":
                    yield from self._handle(*request)
        yield from line.hang_up()

    def _next(self) -> Reading[Message]:
        self._line.client.take()
        return read_message(self._line.client)

    def _send(self, *replies: Message) -> None:
        self._line.send(b"".join(message(*reply) for reply in replies))

    def _log_in(self, startup: bytes) -> Reading[bool]:
        question = self._session.log_in(startup)
        login = self._learned.logins.get(self._session.user)
        if login and login.challenge:
            self._send((b"R", login.challenge))
            if not login.accepts((yield from self._next())[1]):
                self._line.missed.append(question)
                self._send(_NO_LOGIN)
                return False
        answer = list(messages((yield from self._line.ask(question)) or message(*_NO_LOGIN)))
        accepted = answer[-1][0] == b"Z"
        self._send(*[(b"R", bytes(4))] * accepted, *answer)
        return accepted

    def _handle(self, kind: bytes, body: bytes) -> Reading[None]:
        session = self._session
        match kind:
            case b"Q":
                yield from self._execute(Portal(Prepared(body[:-1])), simple=True)
                self._sync()
            case b"F":
                yield from self._execute(Portal(Prepared(b"(call)"), [body], b"\1"), simple=True)
                self._sync()
            case b"P":
                refusal = self._learned.refusals.get(session.described_as(session.parse(body))[0])
                self._reply((b"E", refusal) if refusal and self._is_alone() else (b"1", b""))
            case b"B":
                self._reply((b"2", b"") if session.bind(body) else _NO_STATEMENT)
            case b"D" if body.startswith(b"S"):
                self._describe_statement(session.statements.get(body[1:-1]))
            case b"D":
                yield from self._describe_portal(session.portal(body[1:-1]))
            case b"E":
                cursor = Cursor(body)
                portal = session.portal(cursor.string())
                yield from self._execute(portal, limit=int.from_bytes(cursor.take(4), signed=True))
            case b"C":
                session.close(body)
                self._reply((b"3", b""))
            case b"S":
                self._sync()

    def _is_alone(self) -> bool:
        """Whether no Bind follows the Parse. If one does, its Execute gets the recorded error."""
        client = self._line.client
        return client.data[client.at : client.at + 1] != b"B"

    def _reply(self, reply: Message) -> None:
        self._send(reply)
        if reply[0] == b"E":
            self._skipping = True
            self._session.fail()

    def _sync(self) -> None:
        self._skipping = False
        self._spoiled &= self._session.status == FAILED
        self._session.synced()
        self._send((b"Z", self._session.status))

    def _miss(self, question: Question) -> Message:
        self._line.missed.append(question)
        self._spoiled = True
        return _UNRECORDED

    def _known(self, table: dict[Hashable, T], statement: Prepared) -> T | None:
        exact, alike = self._session.described_as(statement)
        return table.get(exact, table.get(alike))

    def _describe_statement(self, statement: Prepared | None) -> None:
        if not statement:
            self._reply(_NO_STATEMENT)
            return
        types, text = statement.types, statement.text
        parameters = self._known(self._learned.parameters, statement)
        if parameters is None and all(types) and b"$%d" % (len(types) + 1) not in text:
            parameters = struct.pack(f">H{len(types)}I", len(types), *types)
        statement.columns = self._known(self._learned.columns, statement)
        if statement.columns is None and (sql.is_empty(text) or sql.analysed(text).rolls_back):
            statement.columns = b""
        if parameters is None or statement.columns is None:
            self._reply(self._miss(self._session.question(Portal(statement))))
        else:
            self._send((b"t", parameters), (b"T" if statement.columns else b"n", statement.columns))

    def _describe_portal(self, portal: Portal) -> Reading[None]:
        columns = self._known(self._learned.columns, portal.statement)
        # A portal that is only described must not use an answer up.
        client = self._line.client
        executes = client.data[client.at : client.at + 1] == b"E"
        if (executes or columns is None) and not portal.fetches:
            portal.answer = portal.answer or (yield from self._look_up(portal))
            columns = dict(portal.answer).get(b"T")
            if not columns and b"D" in dict(portal.answer):
                portal.answer = [self._miss(self._session.question(portal))]
        portal.statement.columns = columns or None
        self._send((b"T", described(columns, portal.formats)) if columns else (b"n", b""))

    def _look_up(self, portal: Portal) -> Reading[list[Message]]:
        session, text = self._session, portal.statement.text
        if answer := session.housekeeping(text):
            return answer
        statement = sql.analysed(text)
        if self._spoiled and session.status == FAILED:
            return [_ROLLED_BACK if statement.rolls_back or statement.commits else _ABORTED]
        if recorded := (yield from self._line.ask(session.question(portal))):
            return list(messages(recorded))
        self._spoiled = not statement.rolls_back
        return [_UNRECORDED if self._spoiled else _ROLLED_BACK]

    def _execute(self, portal: Portal, simple: bool = False, limit: int = 0) -> Reading[None]:
        session, text = self._session, portal.statement.text
        answer = portal.answer or (yield from self._look_up(portal))
        answer = self._fitted(answer, portal, simple, limit) or [
            self._miss(session.question(portal))
        ]
        portal.answer = None
        portal.fetches += 1
        while True:
            self._send(*(one for one in answer if one[0] not in (b"Z" if simple else b"TZ")))
            session.ran(text, answer)
            if answer[-1][0] != b"G":
                break
            answer = yield from self._copy_in(text)
        self._skipping = any(kind == b"E" for kind, _ in answer)

    def _fitted(
        self, answer: list[Message], portal: Portal, simple: bool, limit: int
    ) -> list[Message] | None:
        """The answer in the portal's formats. None if the real server's would be another."""
        last = dict(answer)
        formats, columns = last.get(FORMATS, b""), last.get(b"T")
        rows = sum(kind == b"D" for kind, _ in answer)
        if (limit != rows) if b"s" in last else (0 < limit <= rows):
            return None
        if columns and portal.statement.columns not in (None, columns):
            return None
        answer = [one for one in answer if one[0] != FORMATS]
        if not rows or (formats == portal.formats and (columns or not simple)):
            return answer
        if columns:
            with suppress(Undecodable):
                return [
                    (
                        kind,
                        converted(body, columns, formats, portal.formats) if kind == b"D" else body,
                    )
                    for kind, body in answer
                ]
        return None

    def _copy_in(self, text: bytes) -> Reading[list[Message]]:
        data = []
        while (request := (yield from self._next()))[0] not in b"cf":
            if request[0] == b"d":
                data.append(request[1])
        question = self._session.copy_question(text, b"".join(data), request[0] == b"f")
        recorded = yield from self._line.ask(question)
        self._spoiled |= not recorded
        return list(messages(recorded)) if recorded else [_UNRECORDED]

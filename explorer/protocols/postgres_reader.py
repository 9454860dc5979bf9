"""Finds the questions in a connection to a real PostgreSQL server, and learns its statements."""

from collections import deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from overdub.explorer.protocols.exchange import Exchange
from overdub.explorer.protocols.postgres import (
    CANCEL_REQUEST,
    ENCRYPTION_REQUESTS,
    STARTUP,
    Cursor,
    Message,
    message,
    messages,
)
from overdub.explorer.protocols.postgres_login import Login
from overdub.explorer.protocols.postgres_rows import described
from overdub.explorer.protocols.postgres_session import FORMATS, Portal, Prepared, Session
from overdub.explorer.protocols.question import Pair, Question

_NOT_CHALLENGES = (b"\0\0\0\0", b"\0\0\0\x0c")


@dataclass
class Learned:
    """The keys of statements are those of `Session.described_as`."""

    encryption: dict[bytes, bytes] = field(default_factory=dict)
    logins: dict[bytes, Login] = field(default_factory=dict)
    parameters: dict[Hashable, bytes] = field(default_factory=dict)
    columns: dict[Hashable, bytes] = field(default_factory=dict)
    """Empty for a statement that gives no rows."""
    refusals: dict[Hashable, bytes | None] = field(default_factory=dict)
    """The error of a statement that was never parsed with success."""
    notifications: int = 0


class PostgresReader:
    def __init__(self, learned: Learned) -> None:
        self._learned, self._session = learned, Session()
        self._login: Question | None = None
        self._steps: list[bytes] = []
        self._replies: deque[Message] = deque()
        self._found: list[tuple[Question, list[Message]]] = []
        self._skipping = False
        self._error: Message | None = None
        """Of a Parse, Bind or Describe. It answers the Execute that they lead up to."""
        self._copying = b""

    def __call__(self, exchange: Exchange) -> Iterator[Pair]:
        self._found, self._error = [], None
        if exchange.note.first == STARTUP:
            self._start(exchange.request[4:], exchange.answer)
        else:
            self._replies = deque(messages(exchange.answer))
            self._learned.notifications += sum(kind == b"A" for kind, _ in self._replies)
            self._requests(list(messages(exchange.request)))
        for question, answer in self._found:
            yield question, b"".join(message(*one) for one in answer)

    def _start(self, startup: bytes, answer: bytes) -> None:
        if startup in ENCRYPTION_REQUESTS:
            self._learned.encryption[startup] = answer
        elif not startup.startswith(CANCEL_REQUEST):
            self._login, self._replies = self._session.log_in(startup), deque(messages(answer))
            self._go_on_with_login()

    def _go_on_with_login(self) -> None:
        steps = [body for kind, body in self._replies if kind == b"R"]
        if steps and steps[-1][:4] not in _NOT_CHALLENGES:
            self._steps.append(steps[-1])
        elif self._login:
            if steps:
                self._learned.logins.setdefault(self._session.user, Login(self._steps))
            self._found.append((self._login, [one for one in self._replies if one[0] != b"R"]))

    def _requests(self, requests: list[Message]) -> None:
        session, data = self._session, []
        for kind, body in requests:
            if self._skipping and kind != b"S":
                continue
            match kind:
                case b"p":
                    self._steps.append(body)
                    self._go_on_with_login()
                case b"Q":
                    self._ran(Portal(Prepared(body[:-1])), self._until(b"GW"))
                    self._sync()
                case b"F":
                    self._ran(Portal(Prepared(b"(call)"), [body], b"\1"), self._until(b""))
                    self._sync()
                case b"P":
                    self._parse(session.parse(body))
                case b"B":
                    session.bind(body)
                    self._reply()
                case b"D":
                    self._describe(body)
                case b"E":
                    self._execute(session.portal(Cursor(body).string()))
                case b"C":
                    session.close(body)
                    self._reply()
                case b"S":
                    self._sync()
                case b"d":
                    data.append(body)
                case b"c" | b"f":
                    question = session.copy_question(self._copying, b"".join(data), kind == b"f")
                    self._found.append((question, answer := self._until(b"CE")))
                    session.ran(self._copying, answer)
                    self._sync()
        self._skipping |= bool(self._error)

    def _until(self, kinds: bytes) -> list[Message]:
        """The replies up to one of those kinds, and short of ReadyForQuery."""
        taken = []
        while self._replies and self._replies[0][0] != b"Z":
            taken.append(self._replies.popleft())
            if taken[-1][0] in kinds:
                break
        return [one for one in taken if one[0] != b"A"]

    def _reply(self) -> Message | None:
        if self._error or not (taken := self._until(b"123ETnt")):
            return None
        if taken[-1][0] == b"E":
            self._error = taken[-1]
            return None
        return taken[-1]

    def _parse(self, statement: Prepared) -> None:
        key, failed = self._session.described_as(statement)[0], self._error
        if self._reply():
            self._learned.refusals[key] = None
        elif self._error and not failed:
            self._learned.refusals.setdefault(key, self._error[1])

    def _describe(self, body: bytes) -> None:
        session, name = self._session, body[1:-1]
        if body.startswith(b"S"):
            statement = session.statements.get(name) or Prepared(b"")
            if reply := self._reply():
                self._learned.parameters |= dict.fromkeys(session.described_as(statement), reply[1])
        else:
            statement = session.portal(name).statement
        if reply := self._reply():
            statement.columns = reply[1] and described(reply[1])
            keys = session.described_as(statement)
            self._learned.columns |= dict.fromkeys(keys, statement.columns)

    def _execute(self, portal: Portal) -> None:
        answer = [self._error] if self._error else self._until(b"CEGIWs")
        self._error, self._skipping = None, bool(answer) and answer[-1][0] == b"E"
        statement = portal.statement
        if not self._skipping:
            key = self._session.described_as(statement)[0]
            if columns := statement.columns or self._learned.columns.get(key):
                answer.insert(0, (b"T", columns))
            if portal.formats and any(kind == b"D" for kind, _ in answer):
                answer.insert(0, (FORMATS, portal.formats))
        self._ran(portal, answer)

    def _ran(self, portal: Portal, answer: list[Message]) -> None:
        session, text = self._session, portal.statement.text
        if session.housekeeping(text) is None:
            self._found.append((session.question(portal), answer))
        portal.fetches += 1
        self._copying = text
        session.ran(text, answer)

    def _sync(self) -> None:
        # A deferred constraint fails only when Sync commits.
        session, late = self._session, self._until(b"")
        if self._error:
            session.fail()
        if self._replies:
            ready = self._replies.popleft()
            if self._found:
                self._found[-1][1].extend(late + [ready] * (ready[1] != session.status))
            session.status = ready[1]
            session.synced()
        self._skipping, self._error = False, None

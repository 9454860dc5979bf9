"""The state of a PostgreSQL connection, which turns its messages into questions.

A question is one execution of a statement, whether by Query or by Bind and Execute. Its answer is
a run of the server's messages. It begins with the rows' description if that is known, and with a
message of our own, FORMATS, if any column is binary. It ends with ReadyForQuery only if the
command tags do not tell the transaction's state.
"""

import re
from collections.abc import Hashable
from dataclasses import dataclass, field, replace

from overdub.explorer.protocols import sql
from overdub.explorer.protocols.fields import Undecodable, text_of
from overdub.explorer.protocols.postgres import Cursor, Message
from overdub.explorer.protocols.question import Question

FORMATS = b"f"
IDLE, IN_TRANSACTION, FAILED = b"I", b"T", b"E"

_IDLE_SETTING = re.compile(
    rb"(?:fallback_)?application_name(?:\s*=\s*|\s+to\s+)(?:'(?:[^'\\]|'')*'|[^';]*)"
    rb"|extra_float_digits(?:\s*=\s*|\s+to\s+)'?[123]'?",
    re.IGNORECASE,
)
"""Drivers move these between the login and a SET, and they change no query's rows.

Since PostgreSQL 12, every positive number of digits gives what the default does.
"""
_SET = re.compile(rb"\s*set\s+(?:session\s+)?", re.IGNORECASE)
_INTEGERS = (20, 21, 23)
_DEALLOCATE = re.compile(rb'deallocate\s+(?:prepare\s+)?"?([^";\s]+)"?[\s;]*', re.IGNORECASE)


@dataclass(slots=True)
class Prepared:
    text: bytes
    types: tuple[int, ...] = ()
    columns: bytes | None = None
    """The body of the RowDescription that the client has seen, with every format as text."""


@dataclass(slots=True)
class Portal:
    statement: Prepared
    parameters: list[bytes | None] = field(default_factory=list)
    binary: bytes = b""
    """For each parameter, whether it is."""
    formats: bytes = b""
    """Of the columns: none for all text, one for all alike, or one each."""
    fetches: int = 0
    answer: list[Message] | None = None
    """Looked up to describe the portal, and kept for Execute."""


class Session:
    def __init__(self) -> None:
        self.settings = sql.Settings()
        self.status = IDLE
        self.statements: dict[bytes, Prepared] = {}
        self.portals: dict[bytes, Portal] = {}
        self.user = b""

    def log_in(self, startup: bytes) -> Question:
        words = startup[4:].split(b"\0")
        pairs = zip(words[::2], words[1::2], strict=False)
        options = dict(pair for pair in pairs if not _IDLE_SETTING.fullmatch(b"=".join(pair)))
        login = "postgres", startup[:4], tuple(sorted(options.items()))
        self.settings, self.user = sql.Settings(login), options.get(b"user", b"")
        title = f"(login of {text_of(self.user)} to {text_of(options.get(b'database', self.user))})"
        return Question(login, (), title, writes=False, session=True)

    def parse(self, body: bytes) -> Prepared:
        cursor = Cursor(body)
        name = cursor.string()
        self.statements[name] = Prepared(cursor.string(), cursor.numbers("I"))
        return self.statements[name]

    def bind(self, body: bytes) -> Portal | None:
        cursor = Cursor(body)
        name, statement = cursor.string(), self.statements.get(cursor.string())
        binary, parameters, formats = cursor.numbers("H"), cursor.values(), cursor.numbers("H")
        if len(binary) < 2:
            binary = (binary or (0,)) * len(parameters)
        if len(binary) != len(parameters) or not {0, 1}.issuperset(binary + formats):
            raise Undecodable
        if not statement:
            return None
        formats = formats[:1] if all(formats) else formats if any(formats) else ()
        self.portals[name] = Portal(statement, parameters, bytes(binary), bytes(formats))
        return self.portals[name]

    def portal(self, name: bytes) -> Portal:
        """One that was not bound is a cursor, which DECLARE made."""
        return self.portals.get(name) or Portal(Prepared(b"(cursor %s)" % name))

    def close(self, body: bytes) -> None:
        (self.statements if body.startswith(b"S") else self.portals).pop(body[1:-1], None)

    def housekeeping(self, text: bytes) -> list[Message] | None:
        """The answer to a statement that asks the database nothing."""
        if sql.is_empty(text):
            return [(b"I", b"")]
        if self.status != FAILED and (found := _DEALLOCATE.fullmatch(text)):
            if found[1].lower() == b"all":
                return [(b"C", b"DEALLOCATE ALL\0")]
            self.statements.pop(found[1], None)
            return [(b"C", b"DEALLOCATE\0")]
        if self.status != FAILED and _sets_nothing(text):
            return [(b"C", b"SET\0")]
        return None

    def question(self, portal: Portal) -> Question:
        """A limit on the rows is no part of it: the answer to each fetch says how many it has."""
        types, parameters = portal.statement.types, portal.parameters
        values = [value or b"" for value in parameters]
        if parameters:
            nulls = bytes(value is None for value in parameters)
            values.append(repr((types if any(types) else (), portal.binary, nulls)).encode())
        shown = [
            str(int.from_bytes(value, signed=True))
            if value and len(value) <= 8 and binary and kind in _INTEGERS
            else sql.shown(value)
            for value, binary, kind in zip(
                parameters[:50], portal.binary, types + (0,) * 50, strict=False
            )
        ]
        state = self.status, portal.fetches
        return self.settings.question(portal.statement.text, state, values, shown)

    def copy_question(self, text: bytes, data: bytes, failed: bool) -> Question:
        question = self.settings.question(text, (self.status, "data", failed), [data])
        return replace(question, title=f"{question.title} [{sql.shown(data.rstrip())}]")

    def described_as(self, statement: Prepared) -> tuple[Hashable, Hashable]:
        """Keys for a statement's description: the exact one, and one for any literals."""
        context = self.settings.key, statement.types
        return (context, statement.text), (context, sql.analysed(statement.text).shape)

    def ran(self, text: bytes, answer: list[Message]) -> None:
        for kind, body in answer:
            if kind == b"E":
                self.fail(text)
            elif kind == b"Z":
                self.status = body
            elif kind == b"C":
                self.settings.ran(text)
                if body.startswith((b"BEGIN", b"START")):
                    self.status = IN_TRANSACTION
                elif body.startswith((b"COMMIT", b"ROLLBACK", b"PREPARE TRANSACTION")):
                    self.status = IN_TRANSACTION if sql.analysed(text).to_savepoint else IDLE

    def fail(self, text: bytes = b"") -> None:
        self.status = IDLE if self.status == IDLE or sql.analysed(text).commits else FAILED

    def synced(self) -> None:
        if self.status == IDLE:
            self.portals.clear()


def _sets_nothing(text: bytes) -> bool:
    found = _SET.match(text)
    return bool(found and _IDLE_SETTING.fullmatch(text[found.end() :].rstrip(b"; \n")))

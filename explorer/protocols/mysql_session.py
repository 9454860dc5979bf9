"""The state of a MySQL connection, which turns its commands into questions."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace

from overdub.explorer.protocols import mysql, sql
from overdub.explorer.protocols.fields import Undecodable, text_of
from overdub.explorer.protocols.mysql import Capability, Command, integer
from overdub.explorer.protocols.question import Question

_TRANSACTION_FLAGS = 0x3
"""Of the server's status: a transaction is open, and statements commit by themselves."""
_COUNT_FOLLOWS = 0x8
_INTEGER_SIZES = {1: 1, 2: 2, 3: 4, 8: 8, 9: 4, 13: 2}
_FIXED_SIZES = _INTEGER_SIZES | {4: 4, 5: 8, 6: 0}
"""By type. Any other value follows its length."""


@dataclass(slots=True)
class Prepared:
    text: bytes
    count: int
    """Of its parameters."""
    columns: list[bytes] = field(default_factory=list)
    types: list[bytes] = field(default_factory=list)
    """A client sends them only when they change."""
    long_data: dict[int, bytearray] = field(default_factory=dict)
    executed: Question | None = None
    fetches: int = 0


@dataclass(frozen=True)
class Credentials:
    user: bytes
    response: bytes
    plugin: bytes


class Session:
    def __init__(self) -> None:
        self.capabilities = self.status = 0
        self.settings = sql.Settings()
        self.statements: dict[bytes, Prepared] = {}
        self._login: Hashable = None
        self._database = b""

    def log_in(self, payload: bytes, offered: int) -> tuple[Question, Credentials]:
        self.capabilities = mysql.requested(payload) & offered
        user, _, rest = payload[32:].partition(b"\0")
        size, at = integer(rest, 0)
        response, rest = rest[at : at + size], rest[at + size :]
        if self.capabilities & Capability.WITH_DATABASE:
            self._database, _, rest = rest.partition(b"\0")
        # The capabilities decide how answers are laid out.
        self._login = "mysql", user, payload[8:9], self.capabilities
        self.settings = sql.Settings(self._login, self._database)
        title = f"(login of {text_of(user)} to {text_of(self._database) or 'no database'})"
        question = Question(self.settings.key, (), title, writes=False, session=True)
        return question, Credentials(user, response, rest.partition(b"\0")[0])

    def prepared(self, text: bytes, answer: list[bytes]) -> None:
        first = answer[0]
        columns, count = (int.from_bytes(first[at : at + 2], "little") for at in (5, 7))
        definitions = [one for one in answer[1:] if not one.startswith(mysql.EOF)]
        statement = Prepared(text, count, definitions[count : count + columns])
        self.statements[first[1:5]] = self.statements[mysql.LAST_PREPARED] = statement

    def described_as(self, text: bytes) -> tuple[Hashable, Hashable]:
        """Keys for a statement's description: the exact one, and one for any literals."""
        return (self.settings.key, text), (self.settings.key, sql.analysed(text).shape)

    def question(self, payload: bytes) -> Question | None:
        """None for a command that only concerns a prepared statement, or names an unknown one."""
        command, statement = payload[0], self.statements.get(payload[1:5])
        state = command, self.status
        match command:
            case Command.QUERY | Command.PREPARE | Command.INIT_DB:
                return self.settings.question(self.text(payload), state)
            case Command.EXECUTE if statement:
                statement.executed, statement.fetches = self._execution(statement, payload), 0
                return statement.executed
            case Command.BULK_EXECUTE if statement:
                return self.settings.question(statement.text, state, [payload[5:]])
            case Command.FETCH if statement and statement.executed:
                statement.fetches += 1
                shape = statement.executed.shape, statement.fetches, payload[5:]
                return replace(statement.executed, shape=shape)
            case Command.LONG_DATA if statement:
                index = int.from_bytes(payload[5:7], "little")
                statement.long_data.setdefault(index, bytearray()).extend(payload[7:])
            case Command.RESET if statement:
                statement.long_data.clear()
            case Command.CLOSE:
                self.statements.pop(payload[1:5], None)
            case _ if command not in _OF_STATEMENTS:
                upkeep, title = command in _UPKEEP, mysql.command_title(command)
                return Question((self._login, self.status, payload), (), title, not upkeep, upkeep)
        return None

    def text(self, payload: bytes) -> bytes:
        match payload[0]:
            case Command.QUERY:
                return mysql.query_text(payload, self.capabilities)
            case Command.PREPARE:
                return payload[1:]
            case Command.INIT_DB:
                return b"use " + payload[1:]
            case Command.EXECUTE if statement := self.statements.get(payload[1:5]):
                return statement.text
        return b""

    def file_question(self, text: bytes, data: bytes) -> Question:
        return self.settings.question(text, ("data", self.status), [data], [sql.shown(data)])

    def answered(self, payload: bytes, last: bytes) -> None:
        """`last` is the answer's last packet."""
        if not last.startswith((mysql.OK, mysql.EOF)) or len(last) < 5:
            return
        self.status = mysql.status_of(last) & _TRANSACTION_FLAGS
        if payload[:1] == bytes([Command.RESET_CONNECTION]):
            self.settings = sql.Settings(self._login, self._database)
        elif payload:
            self.settings.ran(self.text(payload))

    def _execution(self, statement: Prepared, payload: bytes) -> Question:
        if len(payload) < 10:
            raise Undecodable
        named = bool(self.capabilities & Capability.QUERY_ATTRIBUTES)
        count, at = statement.count, 10
        if named and (count or payload[5] & _COUNT_FOLLOWS) and at < len(payload):
            count, at = integer(payload, at)
        if count > 8 * len(payload):
            raise Undecodable
        nulls, at = payload[at : at + (count + 7) // 8], at + (count + 7) // 8
        if count and payload[at : (at := at + 1)] == b"\1":
            statement.types = []
            for _ in range(count):
                size, end = integer(payload, at + 2) if named else (0, at + 2)
                statement.types.append(payload[at : (at := end + size)])
        if at > len(payload) or len(statement.types) < count:
            raise Undecodable
        values, shown = [], []
        for index, kind in enumerate(statement.types[:count]):
            value = None
            if index in statement.long_data:
                value = bytes(statement.long_data.pop(index))
            elif not nulls[index // 8] >> index % 8 & 1:
                size = _FIXED_SIZES.get(kind[0], -1)
                if size < 0:
                    size, at = integer(payload, at)
                value = payload[at : (at := at + size)]
            values.append(value or b"")
            if value and kind[0] in _INTEGER_SIZES and len(value) <= 8:
                shown.append(str(int.from_bytes(value, "little", signed=not kind[1])))
            else:
                shown.append(sql.shown(value))
        values.append(nulls + b"".join(statement.types[:count]) + payload[at:])
        state = Command.EXECUTE.value, self.status, payload[5] & ~_COUNT_FOLLOWS
        return self.settings.question(statement.text, state, values, shown)


_OF_STATEMENTS = (
    Command.EXECUTE,
    Command.BULK_EXECUTE,
    Command.FETCH,
    Command.LONG_DATA,
    Command.RESET,
)
_UPKEEP = (Command.PING, Command.SET_OPTION, Command.RESET_CONNECTION)

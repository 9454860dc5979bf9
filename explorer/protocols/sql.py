"""What the two database protocols need to know of a statement's text."""

import re
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

from overdub.explorer.protocols.exchange import MAX_TITLE, shortened
from overdub.explorer.protocols.fields import text_of
from overdub.explorer.protocols.question import Question
from overdub.explorer.protocols.sql_names import LocalNames

_LITERAL = re.compile(rb"('(?>(?:[^'\\]++|\\.|'')*)'|(?<![\w$.\"`])\d+(?:\.\d+)?(?![\w\"`]))", re.S)
_COMMENTS = rb"(?>(?:\s|/\*(?![!M])(?>(?:[^*]++|\*(?!/))*)\*/|--[^\n]*+)*)"
"""MySQL runs a comment that begins with ! or M!."""
_LEADING = re.compile(_COMMENTS)
_EMPTY = re.compile(rb"(?>(?:%s;)*)%s" % (_COMMENTS, _COMMENTS))
_READ = re.compile(rb"[(\s]*+(?:select|show|values|table|with|describe)\b")
_WRITE = re.compile(rb"\b(?:insert|update|delete|merge|into|share|next\s+value)\b|:=|;\s*+\S")
_CALL = re.compile(rb"(?<![\w\"`])([\w\"`]++)\s*+\(")
_HARMLESS_CALLS = frozenset(
    b"""abs all and any array array_agg as avg between bool_and bool_or by case cast ceil char
    coalesce concat count current_database current_schema current_setting database date date_trunc
    decimal dense_rank distinct else except exists extract filter floor format_type from greatest
    group_concat having if ifnull in intersect join json_agg json_build_object jsonb_agg
    jsonb_build_object lateral least length like limit lower max min not now nullif numeric offset
    on or over rank round row row_number row_to_json select string_agg substr substring sum then
    to_char to_json to_jsonb trim union unnest upper using values varchar version when
    where""".split()
)
"""Keywords that a parenthesis may follow, and functions that change nothing."""
_SET = re.compile(
    rb"set\s++(?!local\b|transaction\b|constraints\b|global\b|persist|password\b|default\b"
    rb"|statement\b|@(?!@)|@@global|@@persist)(?:session\s+|@@session\.|@@)?([\w.]+)"
)
_MEANINGFUL = re.compile(
    rb"search_path|schema|role|authorization|time_?zone|time|names|client_encoding|datestyle"
    rb"|character\w*|collation\w*|sql_mode|\w+\.[\w.]+"
)
"""Settings that change what a statement gives. Pools turn the others on and off as they go."""
_RESET = re.compile(rb"(?:reset|discard)\s+([\w.]+)[\s;]*")
_USE = re.compile(rb"use\s+`?([^`;\s]+)`?[\s;]*", re.IGNORECASE)
_PROBE = re.compile(
    rb"(?:show\s+(?:session\s+)?(?:variables|warnings|collation|transaction|standard_|server_)[^;]*"
    rb"|select\s+@@[^;(]*|select\s+(?:pg_catalog\.)?(?:version|current_schema|database)\(\))[\s;]*"
)
"""What drivers ask of each new connection."""
_ROLLBACK = re.compile(rb"(?:rollback|abort)\b(?:\s+(?:work|transaction))?(\s+to\b)?")
_COMMIT = re.compile(rb"(?:commit|end)\b")


def title_of(statement: bytes) -> str:
    return text_of(b" ".join(statement[: 16 * MAX_TITLE].split())) or "(empty statement)"


def route_of(title: str) -> str:
    return text_of(_LITERAL.sub(b"?", title.encode(errors="surrogateescape")))


def is_empty(statement: bytes) -> bool:
    return bool(_EMPTY.fullmatch(statement))


class Statement(NamedTuple):
    shape: tuple[bytes, ...]
    """The text between the literals."""
    literals: tuple[bytes, ...]
    title: str
    writes: bool
    session: bool
    words: bytes
    """From the first keyword on, in lower case, and with the literals left out."""

    @property
    def rolls_back(self) -> bool:
        return bool(_ROLLBACK.match(self.words))

    @property
    def to_savepoint(self) -> bool:
        return bool((rollback := _ROLLBACK.match(self.words)) and rollback[1])

    @property
    def commits(self) -> bool:
        return bool(_COMMIT.match(self.words))


def analysed(text: bytes) -> Statement:
    return _cached(text) if len(text) < 1 << 14 else _analysed(text)


def _analysed(text: bytes) -> Statement:
    parts = _LITERAL.split(text)
    words = _without_comment(b"?".join(parts[::2])).lower()
    # A quote in a comment or after a backslash may have hidden words from that split.
    seen = text.lower() if any(mark in text for mark in (b"\\", b"--", b"/*", b"$$")) else words
    reads = (
        _READ.match(words)
        and not _WRITE.search(seen)
        and _HARMLESS_CALLS.issuperset(_CALL.findall(seen))
    )
    sets = all(_SET.match(part.strip()) for part in words.rstrip(b"; \n").split(b";"))
    session = sets or any(kind.fullmatch(words) for kind in (_RESET, _USE, _PROBE))
    shape, literals = tuple(parts[::2]), tuple(parts[1::2])
    return Statement(shape, literals, title_of(text), not reads and not session, session, words)


_cached = lru_cache(maxsize=1024)(_analysed)


def _without_comment(text: bytes) -> bytes:
    return _LEADING.sub(b"", text, count=1)


class Settings:
    """The state of a connection that decides what its statements mean."""

    def __init__(self, login: Hashable = None, database: bytes = b"") -> None:
        self._login, self._database = login, database
        self._set: dict[bytes, bytes] = {}
        self._names = LocalNames()
        self.key: Hashable = login, database, ()

    def question(
        self,
        text: bytes,
        state: Hashable,
        parameters: Sequence[bytes] = (),
        shown: Sequence[str] = (),
    ) -> Question:
        """`state` is the rest of its meaning, such as whether a transaction is open."""
        statement = analysed(self._names.resolved(text))
        title = shortened(analysed(text).title)
        if shown:
            title += f" [{shortened(', '.join(shown))}]"
        values = *statement.literals, *parameters
        if statement.session:
            context = self.key if _PROBE.fullmatch(statement.words) else self._login
            return Question((context, state, statement.shape, values), (), title, False, True)
        return Question((self.key, state, statement.shape), values, title, statement.writes)

    def ran(self, text: bytes) -> None:
        statement = analysed(text)
        if not statement.session:
            self._names.ran(text)
            if statement.commits or (statement.rolls_back and not statement.to_savepoint):
                self._names.end_transaction()
            return
        if use := _USE.fullmatch(_without_comment(text)):
            self._database = use[1]
        elif reset := _RESET.fullmatch(statement.words):
            self._set = {n: t for n, t in self._set.items() if reset[1] not in (n, b"all")}
        for name in _SET.findall(statement.words):
            if _MEANINGFUL.fullmatch(name):
                self._set[name] = text
        self.key = self._login, self._database, tuple(sorted(self._set.items()))


def shown(value: bytes | None) -> str:
    """A parameter, for a title."""
    if value is None:
        return "null"
    text = text_of(value[:MAX_TITLE])
    return text if text.isprintable() else "0x" + value[:MAX_TITLE].hex()

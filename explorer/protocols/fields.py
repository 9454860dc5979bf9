"""A message as named values, and how two messages differ.

Invariant: two messages have equal fields, in the same order, only if they mean the same to any
peer. A decoder that cannot promise this for some part gives that part as bytes.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

Value = str | bytes
"""Bytes as they were sent, or the text of something decoded, such as a JSON number or string."""
Fields = dict[str, Value]

MAX_DECODED = 16 << 20
"""The most bytes that a body may have, or expand to, and be decoded."""
MAX_DEPTH = 64
MAX_FIELDS = 100_000

KEY_ORDER = "key-order"
"""Stands for the order of the fields, which a program that walks a JSON object can see."""
PROTOBUF_ORDER = "protobuf-order"
"""The order of what may be a map's entries, or an inner message's fields, if no schema tells."""

_MAX_RATIO = 256


class Undecodable(Exception):
    """The bytes break their format's rules, or one of the limits."""


class Expansion:
    """Bounds what all the compressed messages of a connection expand to."""

    def __init__(self) -> None:
        self._room = MAX_DECODED

    def read(self, size: int) -> None:
        self._room += _MAX_RATIO * size

    def made(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise Undecodable


class FieldChange(NamedTuple):
    path: str
    recorded: Value | None
    """None where the message has no such field."""
    replayed: Value | None


def differences(recorded: Fields, replayed: Fields) -> list[FieldChange]:
    changes = [
        FieldChange(path, value, replayed.get(path))
        for path, value in recorded.items()
        if not _equal(value, replayed.get(path))
    ]
    if list(recorded) == list(replayed):
        return changes
    changes += [
        FieldChange(path, None, value) for path, value in replayed.items() if path not in recorded
    ]
    before = (path for path in recorded if path in replayed)
    after = (path for path in replayed if path in recorded)
    if moved := next((pair for pair in zip(before, after, strict=True) if pair[0] != pair[1]), ()):
        changes.append(FieldChange(KEY_ORDER, *(f"{path} first" for path in moved)))
    return changes


def _equal(one: Value, other: Value | None) -> bool:
    return type(one) is type(other) and one == other


_PLAIN_NAME = re.compile(r"[\w$@:+-]+")


def member(path: str, name: str) -> str:
    """The path of a named part. No two names give the same path."""
    if _PLAIN_NAME.fullmatch(name):
        return f"{path}.{name}"
    escaped = name.replace("\\", "\\\\").replace('"', '\\"')
    return f'{path}["{escaped}"]'


def named(path: str, pairs: Iterable[tuple[bytes, bytes]]) -> Fields:
    """Fields for names that may repeat: `header.via`, then `header.via[1]`."""
    fields: Fields = {}
    seen: dict[bytes, int] = {}
    for name, value in pairs:
        count = seen[name] = seen.get(name, -1) + 1
        fields[member(path, text_of(name)) + (f"[{count}]" if count else "")] = value
        if len(fields) > MAX_FIELDS:
            raise Undecodable
    return fields


def text_of(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def bytes_of(value: Value) -> bytes:
    return value if isinstance(value, bytes) else value.encode(errors="surrogatepass")

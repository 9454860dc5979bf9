"""Decodes a protobuf message with no schema, so its fields are named by number.

Nothing then tells an inner message from bytes that parse as one, nor a map from a list of pairs.
Both are put in a canonical order, and the order that they came in is a field of its own.
"""

import struct
from itertools import groupby
from operator import itemgetter

from overdub.explorer.protocols.fields import (
    MAX_DECODED,
    MAX_DEPTH,
    MAX_FIELDS,
    PROTOBUF_ORDER,
    Fields,
    Undecodable,
    Value,
    text_of,
)

_VARINT, _SIZED = 0, 2
_FLOATS = {1: struct.Struct("<d"), 5: struct.Struct("<f")}
_MAX_NUMBER = (1 << 29) - 1

_Record = tuple[int, Value]
"""A field's number and value. Only a value with a length is bytes."""


class Collector:
    """The fields of the messages of one body, within the limits."""

    def __init__(self) -> None:
        self._fields: Fields = {}
        self._orders: list[str] = []
        self._room = MAX_DECODED

    @property
    def fields(self) -> Fields:
        return self._fields | ({PROTOBUF_ORDER: "; ".join(self._orders)} if self._orders else {})

    def add(self, path: str, value: Value) -> None:
        self._room -= len(path)
        if self._room < 0 or len(self._fields) >= MAX_FIELDS:
            raise Undecodable
        self._fields[path] = value

    def add_message(self, path: str, message: bytes) -> None:
        """For what is known to be a message, whose fields may come in any order."""
        if records := _records(message):
            self._add_records(path, records, 0)
        else:
            self.add(path, message or "{}")

    def _add_records(self, path: str, records: list[_Record], depth: int) -> None:
        for number, group in groupby(sorted(records, key=itemgetter(0)), itemgetter(0)):
            values = [(value, _inner(value, depth)) for _, value in group]
            order = _map_order([inner for _, inner in values])
            if order:
                self._note_order(f"{path}.{number}", order)
            for index, at in enumerate(order or range(len(values))):
                value, inner = values[at]
                place = f"{path}.{number}" + (f"[{index}]" if index else "")
                if not inner:
                    self.add(place, value)
                    continue
                if (numbers := [number for number, _ in inner]) != sorted(numbers):
                    self._note_order(place, numbers)
                self._add_records(place, inner, depth + 1)

    def _note_order(self, path: str, order: list[int]) -> None:
        self._orders.append(" ".join((path, *map(str, order))))
        self._room -= len(path)


def _inner(value: Value, depth: int) -> list[_Record] | None:
    if isinstance(value, str) or depth >= MAX_DEPTH or text_of(value).isprintable():
        return None
    return _records(value)


def _map_order(entries: list[list[_Record] | None]) -> list[int] | None:
    """Their indexes in the order of their keys, if they may be a map's."""
    keys = []
    for entry in entries if len(entries) > 1 else ():
        if not entry or sorted(number for number, _ in entry) not in ([1, 2], [1], [2]):
            return None
        key = dict(entry).get(1, "")
        keys.append((isinstance(key, str), len(key), key))
    return sorted(range(len(keys)), key=keys.__getitem__) if len(set(keys)) == len(keys) else None


def _records(data: bytes) -> list[_Record] | None:
    """None if it is no message, or not in its shortest form: two inputs never give one result."""
    records: list[_Record] = []
    at = 0
    try:
        while at < len(data) and len(records) < MAX_FIELDS:
            tag, at = _varint(data, at)
            number, kind = divmod(tag, 8)
            value: Value
            if kind == _VARINT:
                bits, at = _varint(data, at)
                value = str(bits - (bits >> 63 << 64))
            elif kind == _SIZED:
                size, at = _varint(data, at)
                value, at = data[at : at + size], at + size
            else:
                layout = _FLOATS[kind]
                digits = data[at : at + layout.size][::-1].hex()
                value, at = f"{layout.unpack_from(data, at)[0]!r} (0x{digits})", at + layout.size
            if not 0 < number <= _MAX_NUMBER:
                return None
            records.append((number, value))
    except (LookupError, struct.error, Undecodable):
        return None
    return records if at == len(data) else None


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 64, 7):
        byte, at = data[at], at + 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            if (shift and not byte) or value >> 64:
                break
            return value, at
    raise Undecodable

"""Puts PostgreSQL's rows into the formats that a client asks for.

JDBC turns to binary once a connection has run a statement five times. Which request that is
depends on the pool.
"""

import struct
import uuid
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from overdub.explorer.protocols.fields import Undecodable
from overdub.explorer.protocols.postgres import Cursor, cells

_EPOCH = datetime(2000, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_NEGATIVE = 0x4000


class _Codec(NamedTuple):
    """Indexed by the format that is wanted."""

    to_text: Callable[[bytes], bytes]
    to_binary: Callable[[bytes], bytes]


def _integer(size: int, signed: bool = True) -> _Codec:
    return _Codec(
        lambda data: b"%d" % int.from_bytes(data, signed=signed),
        lambda text: int(text).to_bytes(size, signed=signed),
    )


def _float(layout: str, plain_digits: int) -> _Codec:
    def to_text(data: bytes) -> bytes:
        """The fewest digits that give the same number, as the server writes them."""
        [number] = struct.unpack(layout, data)
        tries = (f"{number:.{digits}e}" for digits in range(17))
        text = next((one for one in tries if struct.pack(layout, float(one)) == data), "nan")
        if -4 <= int(text.partition("e")[2]) < plain_digits:
            return format(Decimal(text), "f").encode()
        return text.encode()

    return _Codec(to_text, lambda text: struct.pack(layout, float(text)))


def _timestamp(zone: bytes) -> _Codec:
    def to_text(data: bytes) -> bytes:
        moment = _EPOCH + int.from_bytes(data, signed=True) * _MICROSECOND
        return moment.isoformat(" ", "microseconds").rstrip("0").rstrip(".").encode() + zone

    def to_binary(text: bytes) -> bytes:
        moment = datetime.fromisoformat(text.decode())
        since = moment - _EPOCH.replace(tzinfo=moment.tzinfo and UTC)
        return (since // _MICROSECOND).to_bytes(8, signed=True)

    return _Codec(to_text, to_binary)


def _numeric_text(data: bytes) -> bytes:
    count, weight, sign, scale = struct.unpack_from(">HhHH", data)
    if sign not in (0, _NEGATIVE):
        raise ValueError
    digits = "".join(f"{group:04}" for group in struct.unpack_from(f">{count}H", data, 8))
    number = Decimal(f"{'-' if sign else ''}{digits or 0}e{4 * (weight + 1 - count)}")
    return f"{number:.{scale}f}".encode()


def _numeric_binary(text: bytes) -> bytes:
    whole, _, fraction = text.lstrip(b"-").partition(b".")
    digits = b"0" * (-len(whole) % 4) + whole + fraction + b"0" * (-len(fraction) % 4)
    groups = [int(digits[at : at + 4]) for at in range(0, len(digits), 4)]
    used = [index for index, group in enumerate(groups) if group]
    weight = (len(whole) + 3) // 4 - 1 - used[0] if used else 0
    groups = groups[used[0] : used[-1] + 1] if used else []
    sign = _NEGATIVE if text.startswith(b"-") else 0
    return struct.pack(f">HhHH{len(groups)}H", len(groups), weight, sign, len(fraction), *groups)


def _date_text(data: bytes) -> bytes:
    return (_EPOCH.date() + timedelta(int.from_bytes(data, signed=True))).isoformat().encode()


def _date_binary(text: bytes) -> bytes:
    return (date.fromisoformat(text.decode()) - _EPOCH.date()).days.to_bytes(4, signed=True)


def _bytes_binary(text: bytes) -> bytes:
    if not text.startswith(b"\\x"):
        raise ValueError
    return bytes.fromhex(text[2:].decode())


_CODECS = dict.fromkeys((19, 25, 114, 1042, 1043), _Codec(bytes, bytes)) | {
    16: _Codec(lambda data: b"t" if any(data) else b"f", lambda text: bytes([text == b"t"])),
    17: _Codec(lambda data: b"\\x" + data.hex().encode(), _bytes_binary),
    20: _integer(8),
    21: _integer(2),
    23: _integer(4),
    26: _integer(4, signed=False),
    700: _float(">f", 6),
    701: _float(">d", 15),
    1082: _Codec(_date_text, _date_binary),
    1114: _timestamp(b""),
    1184: _timestamp(b"+00"),
    1700: _Codec(_numeric_text, _numeric_binary),
    2950: _Codec(
        lambda data: str(uuid.UUID(bytes=data)).encode(),
        lambda text: uuid.UUID(text.decode()).bytes,
    ),
    3802: _Codec(lambda data: data[1:], lambda text: b"\1" + text),
}
"""By the type's oid."""


def _columns(description: bytes) -> list[tuple[bytes, bytes]]:
    """Each column's name, and the rest but its format."""
    cursor = Cursor(description)
    return [(cursor.string(), cursor.take(18)[:16]) for _ in range(cursor.count())]


def _each(formats: bytes, count: int) -> bytes:
    if len(formats) not in (0, 1, count):
        raise Undecodable
    return formats if len(formats) == count else (formats or b"\0") * count


def described(description: bytes, formats: bytes = b"") -> bytes:
    """The body of a RowDescription, with other formats."""
    columns = _columns(description)
    return description[:2] + b"".join(
        name + b"\0" + rest + bytes([0, code])
        for (name, rest), code in zip(columns, _each(formats, len(columns)), strict=True)
    )


def converted(row: bytes, description: bytes, formats: bytes, wanted: bytes) -> bytes:
    """The body of a DataRow. Raises Undecodable for a type or a value that is not known here."""
    columns, parts = _columns(description), [row[:2]]
    changes = zip(_each(formats, len(columns)), _each(wanted, len(columns)), strict=True)
    try:
        for cell, (_, rest), (old, new) in zip(cells(row), columns, changes, strict=True):
            if cell is not None and old != new:
                cell = _CODECS[int.from_bytes(rest[6:10])][new](cell)
            parts.append(b"\xff\xff\xff\xff" if cell is None else len(cell).to_bytes(4) + cell)
    except (KeyError, ValueError, ArithmeticError, struct.error):
        raise Undecodable from None
    return b"".join(parts)

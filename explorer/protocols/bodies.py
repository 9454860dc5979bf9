"""Expands and decodes the bodies of HTTP messages, within the limits of `fields`."""

import json
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import NoReturn
from urllib.parse import unquote_to_bytes

from overdub.explorer.protocols.fields import (
    MAX_DECODED,
    MAX_DEPTH,
    MAX_FIELDS,
    Fields,
    Undecodable,
    member,
    named,
)

LAYOUT = "layout"
"""The spacing and escapes of a body that reads as JSON, but is not declared to be."""

_SMALL = 1 << 16
_MAX_CODINGS = 4
_ZSTD_WINDOW = 8 << 20
"""What RFC 9659 allows in HTTP."""
_ZSTD_STEP = 128
"""Four bytes can stand for a block of 128 kB, so this much input gives at most 4 MB."""


def body_fields(body: bytes, media_type: bytes, codings: bytes) -> Fields:
    """`media_type` and `codings` are the values of Content-Type and Content-Encoding."""
    if not body:
        return {}
    # The two answers that are compared often have one body, and other headers.
    decode = _decode_small if len(body) <= _SMALL and not codings else _decode
    return decode(body, media_type, codings).copy()


def _decode(body: bytes, media_type: bytes, codings: bytes) -> Fields:
    try:
        body = expanded(body, codings)
    except Undecodable:
        return {"encoded-body": body}
    media_type = media_type.partition(b";")[0].strip().lower()
    if len(body) <= MAX_DECODED:
        with suppress(Undecodable):
            if media_type.endswith((b"/json", b"+json")):
                return _json_fields(body)
            if media_type == b"application/x-www-form-urlencoded":
                return form_fields("body", body)
            if body.startswith((b"{", b"[")):
                return _json_fields(body) | {LAYOUT: _SCALAR.sub(_unless_escaped, body)}
    return {"body": body}


_decode_small = lru_cache(maxsize=1)(_decode)

_FORM_PAIR = re.compile(rb"([^=;]+)=([^;]*)")
_BAD_ESCAPE = re.compile(rb"%(?![0-9A-Fa-f]{2})")


def form_fields(path: str, form: bytes) -> Fields:
    """Refuses what parsers disagree on: semicolons, names alone and broken escapes."""
    if form.count(b"&") > MAX_FIELDS or _BAD_ESCAPE.search(form):
        raise Undecodable
    pairs = []
    for part in form.replace(b"+", b" ").split(b"&"):
        if not (pair := _FORM_PAIR.fullmatch(part)):
            raise Undecodable
        pairs.append((unquote_to_bytes(pair[1]), unquote_to_bytes(pair[2])))
    return named(path, pairs)


def target_fields(method: bytes, target: bytes, version: bytes) -> Fields:
    path, mark, query = target.partition(b"?")
    fields: Fields = {"method": method, "path": path, "version": version}
    if mark:
        try:
            fields |= form_fields("query", query)
        except Undecodable:
            fields["query"] = query
    return fields


def rooted(root: str, fields: Fields) -> Fields:
    """The fields of a body, under another name."""
    return {root + path.removeprefix("body"): value for path, value in fields.items()}


def expanded(body: bytes, codings: bytes) -> bytes:
    names = [name for name in codings.lower().replace(b",", b" ").split() if name != b"identity"]
    if len(names) > _MAX_CODINGS or not _EXPANDERS.keys() >= set(names):
        raise Undecodable
    for name in reversed(names):
        body = _EXPANDERS[name](body)
    return body


@contextmanager
def _undecodable_on(error: type[Exception]) -> Iterator[None]:
    try:
        yield
    except error:
        raise Undecodable from None


def _inflate(data: bytes, window_bits: int = zlib.MAX_WBITS) -> bytes:
    inflater = zlib.decompressobj(window_bits)
    with _undecodable_on(zlib.error):
        plain = inflater.decompress(data, MAX_DECODED + 1)
    if len(plain) > MAX_DECODED or not inflater.eof or inflater.unused_data:
        raise Undecodable
    return plain


def _gunzip(data: bytes) -> bytes:
    return _inflate(data, 16 + zlib.MAX_WBITS)


def _unbrotli(data: bytes) -> bytes:
    import brotli

    expander = brotli.Decompressor()
    with _undecodable_on(brotli.error):
        plain: bytes = expander.process(data, output_buffer_limit=MAX_DECODED + 1)
    if len(plain) > MAX_DECODED or not expander.is_finished():
        raise Undecodable
    return plain


def _unzstd(data: bytes) -> bytes:
    import zstandard

    expander = zstandard.ZstdDecompressor(max_window_size=_ZSTD_WINDOW).decompressobj()
    plain = bytearray()
    for at in range(0, len(data), _ZSTD_STEP):
        with _undecodable_on(zstandard.ZstdError):
            plain += expander.decompress(data[at : at + _ZSTD_STEP])
        if len(plain) > MAX_DECODED:
            raise Undecodable
    if not expander.eof or expander.unused_data:
        raise Undecodable
    return bytes(plain)


_EXPANDERS: dict[bytes, Callable[[bytes], bytes]] = {
    b"gzip": _gunzip,
    b"x-gzip": _gunzip,
    b"deflate": _inflate,
    b"br": _unbrotli,
    b"zstd": _unzstd,
}

_SCALAR = re.compile(rb'"(?>(?:[^"\\]++|\\.)*)"|[\w.+-]+')


def _unless_escaped(scalar: re.Match[bytes]) -> bytes:
    return scalar[0] if b"\\" in scalar[0] else b"_"


class _Number(str):
    """As it was written: 1 is not 1.0, and no digit is rounded away."""


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise Undecodable  # Parsers disagree on which of two equal keys counts.
    return members


def _refuse(constant: str) -> NoReturn:
    raise Undecodable


_JSON = json.JSONDecoder(
    object_pairs_hook=_object, parse_float=_Number, parse_int=_Number, parse_constant=_refuse
)
_scalar_text = json.JSONEncoder(ensure_ascii=False).encode


def _json_fields(body: bytes) -> Fields:
    # This bounds the memory that the parse takes, before it is taken.
    if sum(map(body.count, (b",", b"[", b"{"))) > 4 * MAX_FIELDS:
        raise Undecodable
    try:
        document = _JSON.decode(body.decode())
    except (ValueError, RecursionError):
        raise Undecodable from None
    fields: Fields = {}
    room = MAX_DECODED

    def add(path: str, value: object, depth: int) -> None:
        nonlocal room
        room -= len(path)
        if room < 0 or depth > MAX_DEPTH or len(fields) >= MAX_FIELDS:
            raise Undecodable
        if value and isinstance(value, dict):
            for name, part in value.items():
                add(member(path, name), part, depth + 1)
        elif value and isinstance(value, list):
            for index, part in enumerate(value):
                add(f"{path}[{index}]", part, depth + 1)
        else:
            fields[path] = str(value) if isinstance(value, _Number) else _scalar_text(value)

    add("body", document, 0)
    return fields

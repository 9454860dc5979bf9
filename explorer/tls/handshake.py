"""Reads handshake messages: RFC 5246, section 7.4, and RFC 8446, section 4."""

import hashlib
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

from overdub.explorer.tls.records import Unreadable

_MAX_MESSAGE = 1 << 18
_NAMED_CURVE = b"\x03"
_RETRY = hashlib.sha256(b"HelloRetryRequest").digest()


class Kind(IntEnum):
    CLIENT_HELLO = 1
    SERVER_HELLO = 2
    NEW_SESSION_TICKET = 4
    ENCRYPTED_EXTENSIONS = 8
    CERTIFICATE = 11
    SERVER_KEY_EXCHANGE = 12
    CERTIFICATE_REQUEST = 13
    SERVER_HELLO_DONE = 14
    FINISHED = 20
    KEY_UPDATE = 24
    COMPRESSED_CERTIFICATE = 25
    MESSAGE_HASH = 254


class Extension(IntEnum):
    SERVER_NAME = 0
    ALPN = 16
    ENCRYPT_THEN_MAC = 22
    SESSION_TICKET = 35
    PRE_SHARED_KEY = 41
    EARLY_DATA = 42
    SUPPORTED_VERSIONS = 43
    KEY_SHARE = 51


class Messages:
    """Joins the contents of handshake records into messages, each with its header."""

    def __init__(self) -> None:
        self._pending = b""

    def feed(self, data: bytes) -> Iterator[bytes]:
        self._pending += data
        while len(self._pending) >= 4:
            if (size := 4 + int.from_bytes(self._pending[1:4])) > _MAX_MESSAGE:
                raise Unreadable("a handshake message is too long")
            if size > len(self._pending):
                return
            message, self._pending = self._pending[:size], self._pending[size:]
            yield message


class _Cursor:
    def __init__(self, data: bytes, at: int = 0) -> None:
        self._data, self._at = data, at

    def __bool__(self) -> bool:
        return self._at < len(self._data)

    def take(self, size: int) -> bytes:
        self._at += size
        if self._at > len(self._data):
            raise Unreadable("a handshake message is malformed")
        return self._data[self._at - size : self._at]

    def vector(self, width: int) -> bytes:
        return self.take(int.from_bytes(self.take(width)))

    def extensions(self) -> dict[int, bytes]:
        found, inner = {}, _Cursor(self.vector(2) if self else b"")
        while inner:
            number = int.from_bytes(inner.take(2))
            found[number] = inner.vector(2)
        return found


@dataclass(frozen=True, slots=True)
class Hello:
    version: int
    """A server's choice, or a client's legacy field."""
    random: bytes
    session_id: bytes
    suites: tuple[int, ...]
    """A server names one."""
    extensions: dict[int, bytes]

    @property
    def is_retry(self) -> bool:
        return self.random == _RETRY

    @property
    def server_name(self) -> str | None:
        names = self.extensions.get(Extension.SERVER_NAME)
        return _Cursor(names, 3).vector(2).decode("latin-1") if names else None


@lru_cache(maxsize=16)
def hello(message: bytes) -> Hello:
    """A ClientHello or a ServerHello."""
    cursor = _Cursor(message, 4)
    version, random, session_id = cursor.take(2), cursor.take(32), cursor.vector(1)
    if message[0] == Kind.CLIENT_HELLO:
        offer = cursor.vector(2)
        suites = struct.unpack_from(f">{len(offer) // 2}H", offer)
        cursor.vector(1)
        return Hello(int.from_bytes(version), random, session_id, suites, cursor.extensions())
    suite = int.from_bytes(cursor.take(3)[:2])
    extensions = cursor.extensions()
    version = extensions.get(Extension.SUPPORTED_VERSIONS, version)
    return Hello(int.from_bytes(version), random, session_id, (suite,), extensions)


def encrypted_extensions(message: bytes) -> dict[int, bytes]:
    return _Cursor(message, 4).extensions()


def group(server: Hello, key_exchange: bytes | None) -> int:
    """The one that the server chose, or 0 if it named none."""
    if key_exchange and key_exchange[4:5] == _NAMED_CURVE:
        return int.from_bytes(key_exchange[5:7])
    return int.from_bytes(server.extensions.get(Extension.KEY_SHARE, b"")[:2])


def protocols(extensions: dict[int, bytes]) -> tuple[str, ...]:
    """Those that ALPN names."""
    cursor, names = _Cursor(extensions.get(Extension.ALPN, b""), 2), []
    while cursor:
        names.append(cursor.vector(1).decode("latin-1"))
    return tuple(names)


@lru_cache(maxsize=64)  # So sessions with one chain share it.
def certificates(message: bytes, is_1_3: bool) -> tuple[bytes, ...]:
    cursor, found = _Cursor(message, 4), []
    if is_1_3:
        cursor.vector(1)
    entries = _Cursor(cursor.vector(3))
    while entries:
        found.append(entries.vector(3))
        if is_1_3:
            entries.vector(2)
    return tuple(found)


def ticket(message: bytes) -> bytes:
    """Of a NewSessionTicket in TLS 1.2."""
    return _Cursor(message, 8).vector(2)

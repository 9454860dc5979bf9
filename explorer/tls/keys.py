"""From a secret to the keys of one direction, which open its records."""

import hashlib
import hmac
from functools import cache
from typing import Protocol, Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from overdub.explorer.protocols.decoder import Side
from overdub.explorer.tls.records import Record
from overdub.explorer.tls.suites import DIGEST_SIZES, Aead, Suite

MASTER = "CLIENT_RANDOM"
"""A key log's label for the master secret of TLS 1.2."""
MASTER_SIZE = 48
HANDSHAKE_TRAFFIC = "CLIENT_HANDSHAKE_TRAFFIC_SECRET", "SERVER_HANDSHAKE_TRAFFIC_SECRET"
APPLICATION_TRAFFIC = "CLIENT_TRAFFIC_SECRET_0", "SERVER_TRAFFIC_SECRET_0"

_NONCE, _TAG, _BLOCK = 12, 16, 16

Content = tuple[int, bytes]
"""A record's true type, and its plaintext."""


class Keys(Protocol):
    def open(self, record: Record, sequence: int) -> Content | None:
        """None unless the record is authentic."""


@cache
def _label(label: bytes, size: int) -> bytes:
    return size.to_bytes(2) + bytes([6 + len(label)]) + b"tls13 " + label


def _expand(suite: Suite, secret: bytes, label: bytes, size: int, context: bytes = b"") -> bytes:
    """RFC 8446's HKDF-Expand-Label. No output here is longer than one HMAC."""
    info = b"%s%c%s\1" % (_label(label, size), len(context), context)
    return hmac.digest(secret, info, suite.hash)[:size]


def handshake_traffic_secret(suite: Suite, secret: bytes, side: Side, transcript: bytes) -> bytes:
    """From the handshake secret, and the hash of the messages up to the server's hello."""
    label = (b"c hs traffic", b"s hs traffic")[side.value]
    return _expand(suite, secret, label, len(secret), transcript)


def application_traffic_secrets(suite: Suite, secret: bytes, transcript: bytes) -> list[bytes]:
    """Both sides', from the handshake secret and the hash up to the server's Finished."""
    size = len(secret)
    salt = _expand(suite, secret, b"derived", size, hashlib.new(suite.hash).digest())
    master = hmac.digest(salt, bytes(size), suite.hash)
    labels = b"c ap traffic", b"s ap traffic"
    return [_expand(suite, master, label, size, transcript) for label in labels]


def _decrypt(aead: Aead, nonce: bytes, data: bytes, associated: bytes) -> bytes | None:
    try:
        return aead.decrypt(nonce, data, associated)
    except InvalidTag:
        return None


def _mixed(iv: bytes, sequence: int) -> bytes:
    return (int.from_bytes(iv) ^ sequence).to_bytes(_NONCE) if sequence else iv


class TrafficKeys:
    """TLS 1.3: RFC 8446, sections 5.2 and 7.3."""

    def __init__(self, suite: Suite, secret: bytes) -> None:
        assert suite.aead
        self._suite, self._secret = suite, secret
        self._aead = suite.aead(_expand(suite, secret, b"key", suite.key_size))
        self._iv = _expand(suite, secret, b"iv", _NONCE)

    def open(self, record: Record, sequence: int) -> Content | None:
        padded = _decrypt(self._aead, _mixed(self._iv, sequence), record.body, record.header)
        inner = padded and padded.rstrip(b"\0")
        return (inner[-1], inner[:-1]) if inner else None

    def updated(self) -> Self:
        suite, secret = self._suite, self._secret
        return type(self)(suite, _expand(suite, secret, b"traffic upd", len(secret)))


def keys_from_master(
    suite: Suite, master: bytes, randoms: bytes, side: Side, encrypts_then_macs: bool
) -> Keys:
    """TLS 1.2: RFC 5246, sections 5 and 6.3. `randoms` is the server's and then the client's."""
    iv_size = _NONCE if suite.aead is ChaCha20Poly1305 else 4 if suite.aead else 0
    sizes = DIGEST_SIZES[suite.mac], suite.key_size, iv_size
    seed = chain = b"key expansion" + randoms
    block = b""
    while len(block) < 2 * sum(sizes):
        chain = hmac.digest(master, chain, suite.hash)
        block += hmac.digest(master, chain + seed, suite.hash)
    parts = []
    for size in sizes:
        parts.append(block[size * side.value :][:size])
        block = block[2 * size :]
    mac_key, key, iv = parts
    if suite.aead:
        return _AeadKeys(suite.aead(key), iv)
    return _BlockKeys(key, mac_key, suite.mac, encrypts_then_macs)


def _associated(record: Record, sequence: int, size: int) -> bytes:
    return sequence.to_bytes(8) + record.header[:3] + size.to_bytes(2)


class _AeadKeys:
    """RFC 5288, or RFC 7905 where the nonce is all in the key block."""

    def __init__(self, aead: Aead, iv: bytes) -> None:
        self._aead, self._iv = aead, iv

    def open(self, record: Record, sequence: int) -> Content | None:
        explicit = _NONCE - len(self._iv)
        nonce = self._iv + record.body[:explicit] if explicit else _mixed(self._iv, sequence)
        if len(sealed := record.body[explicit:]) < _TAG:
            return None
        associated = _associated(record, sequence, len(sealed) - _TAG)
        data = _decrypt(self._aead, nonce, sealed, associated)
        return None if data is None else (record.kind, data)


class _BlockKeys:
    """RFC 5246, section 6.2.3.2, or RFC 7366."""

    def __init__(self, key: bytes, mac_key: bytes, mac: str, encrypts_then_macs: bool) -> None:
        self._key, self._mac_key, self._mac = key, mac_key, mac
        self._encrypts_then_macs = encrypts_then_macs

    def open(self, record: Record, sequence: int) -> Content | None:
        data: bytes | None
        if self._encrypts_then_macs:
            data = self._deciphered(self._verified(record, sequence, record.body))
        else:
            data = self._verified(record, sequence, self._deciphered(record.body))
        return None if data is None else (record.kind, data)

    def _verified(self, record: Record, sequence: int, signed: bytes | None) -> bytes | None:
        if signed is None:
            return None
        data = signed[: -DIGEST_SIZES[self._mac]]
        covered = _associated(record, sequence, len(data)) + data
        return (
            data if signed[len(data) :] == hmac.digest(self._mac_key, covered, self._mac) else None
        )

    def _deciphered(self, data: bytes | None) -> bytes | None:
        if data is None or len(data) < 2 * _BLOCK or len(data) % _BLOCK:
            return None
        cipher = Cipher(algorithms.AES(self._key), modes.CBC(data[:_BLOCK]))
        padded = cipher.decryptor().update(data[_BLOCK:])
        padding = padded[-1:] * (padded[-1] + 1)
        return padded[: -len(padding)] if padded.endswith(padding) else None

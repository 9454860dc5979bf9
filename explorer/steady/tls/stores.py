"""Finds the certificates and keys in a file of any kind, and replaces certificates there.

They lie there as PEM or DER: in a bundle, a string of a program, a keystore. A substitute is as
long as its original, so nothing else in the file has to be understood. Only Java's two kinds of
truststore are sealed with a password.
"""

import base64
import hashlib
import mmap
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import pkcs12
from cryptography.x509 import load_der_x509_certificate

Contents = bytes | mmap.mmap

_BEGIN = b"-----BEGIN "
_PEM = re.compile(_BEGIN + rb"([A-Z0-9 ]{1,40})-----((?>(?:[A-Za-z0-9+/=\s]++|\\[nr])+))-----END")
_BREAK = rb"\\[nr]|\s"
"""In JSON or in source, the ends of lines are escapes."""
_VERSION_3 = bytes.fromhex("a0 03 020102 02")
"""A certificate's version and the tag of its serial number, after the heads of two sequences."""
_HEADS = re.compile(rb"\x30(\x82..|\x81.)\x30(?:\x82..|\x81.)\Z", re.DOTALL)
_JKS = bytes.fromhex("feedfeed"), bytes.fromhex("cececece")
_JKS_SALT, _JKS_SEAL = b"Mighty Aphrodite", 20
_PKCS12 = re.compile(rb"\x30(?:\x80|\x82..|\x83...)\x02\x01\x03\x30", re.DOTALL)
_PASSWORD = re.compile(r"pass\w*=(\S+)", re.IGNORECASE)
_JAVAS_OWN = "changeit"


def passwords_in(settings: Iterable[str]) -> list[str]:
    """Those with which a program of this command and environment may open a truststore."""
    given = (found for text in settings for found in _PASSWORD.findall(text))
    return list(dict.fromkeys(("", _JAVAS_OWN, *given)))


class Store:
    def __init__(self, data: Contents, passwords: Sequence[str]) -> None:
        self.certificates = set(_der_certificates(data))
        self.keys: list[PrivateKeyTypes] = []
        self._passwords = passwords
        for block, der in _pem_blocks(data):
            if block[1].endswith(b"CERTIFICATE"):
                self.certificates.update(list(_der_certificates(der)) or [der])
            elif block[1].endswith(b"PRIVATE KEY"):
                with suppress(ValueError, TypeError, UnsupportedAlgorithm):
                    self.keys.append(
                        serialization.load_der_private_key(
                            der, None, unsafe_skip_rsa_key_validation=True
                        )
                    )
        self._sealed = _open_truststore(data, passwords) if _PKCS12.match(data) else None
        if self._sealed:
            self.certificates.update(map(_der_of, self._sealed[0]))

    def substituted(self, data: bytes, twins: Mapping[bytes, bytes]) -> bytes:
        """`data` is what it was made from."""
        twins = {der: twin for der, twin in twins.items() if der in self.certificates}
        if self._sealed:
            return _truststore(*self._sealed, twins)
        new = bytearray(_replaced(data, twins))
        for block, der in _pem_blocks(data):
            if (other := _replaced(der, twins)) != der:
                new[slice(*block.span(2))] = _laid_out_like(block[2], base64.b64encode(other))
        for password in self._passwords if data.startswith(_JKS) else ():
            if data.endswith(_jks_seal(data, password)):
                new[-_JKS_SEAL:] = _jks_seal(bytes(new), password)
        return bytes(new)


def _places(data: Contents, mark: bytes) -> Iterator[int]:
    """This is many times faster than a pattern's search."""
    at = -1
    while (at := data.find(mark, at + 1)) >= 0:
        yield at


def _der_certificates(data: Contents) -> Iterator[bytes]:
    for at in _places(data, _VERSION_3):
        if heads := _HEADS.search(data, max(at - 8, 0), at):
            yield data[heads.start() : heads.end(1) + int.from_bytes(heads[1][1:])]


def _pem_blocks(data: Contents) -> Iterator[tuple[re.Match[bytes], bytes]]:
    for at in _places(data, _BEGIN):
        if block := _PEM.match(data, at):
            with suppress(ValueError):
                yield block, base64.b64decode(re.sub(_BREAK, b"", block[2]), validate=True)


def _replaced(data: bytes, twins: Mapping[bytes, bytes]) -> bytes:
    for der, twin in twins.items():
        data = data.replace(der, twin)
    return data


def _laid_out_like(text: bytes, letters: bytes) -> bytes:
    rest = iter(letters)
    return re.sub(rb"(%s)|." % _BREAK, lambda found: found[1] or bytes([next(rest)]), text)


def _jks_seal(store: bytes, password: str) -> bytes:
    secret = password.encode("utf-16-be", "replace")
    return hashlib.sha1(secret + _JKS_SALT + store[:-_JKS_SEAL], usedforsecurity=False).digest()


def _open_truststore(
    data: Contents, passwords: Sequence[str]
) -> tuple[list[pkcs12.PKCS12Certificate], bytes] | None:
    """The entries of a PKCS #12 file that holds no key, and its password."""
    for password in (one.encode(errors="replace") for one in passwords):
        with suppress(ValueError, UnsupportedAlgorithm):
            found = pkcs12.load_pkcs12(data[:], password or None)
            return None if found.key else (found.additional_certs, password)
    return None


def _truststore(
    entries: Sequence[pkcs12.PKCS12Certificate], password: bytes, twins: Mapping[bytes, bytes]
) -> bytes:
    renewed = [
        pkcs12.PKCS12Certificate(load_der_x509_certificate(twins[der]), one.friendly_name)
        if (der := _der_of(one)) in twins
        else one
        for one in entries
    ]
    seal = (
        serialization.BestAvailableEncryption(password)
        if password
        else serialization.NoEncryption()
    )
    return pkcs12.serialize_java_truststore(renewed, seal)


def _der_of(entry: pkcs12.PKCS12Certificate) -> bytes:
    return entry.certificate.public_bytes(serialization.Encoding.DER)

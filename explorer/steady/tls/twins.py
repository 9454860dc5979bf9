"""Certificates that are like the recorded peers' in all but their keys, which are ours.

A twin has its original's bytes but for the key and the signature, and is as long. So names, dates
and constraints hold as they did, and it fits wherever the original lay.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes, PublicKeyTypes
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from cryptography.x509 import Certificate, InvalidVersion, load_der_x509_certificate

from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.steady.tls.handshakes import Chain

_UNREADABLE = (ValueError, TypeError, InvalidVersion, UnsupportedAlgorithm)
_SIGNINGS = 100_000
"""An ECDSA signature is drawn again until it has the original's length."""


class Twins:
    """Of `chains`, and of those among the `known` certificates that vouch for them.

    A key among those `held` is kept: the program itself may use it.
    """

    def __init__(
        self, chains: Iterable[Chain], known: Iterable[bytes], held: Iterable[PrivateKeyTypes]
    ) -> None:
        shown = dict.fromkeys(der for chain in chains for der in chain)
        self._keys = {_encoded(key.public_key()): key for key in held}
        self._issuers: dict[bytes, list[bytes]] = {}
        try:
            self._find_issuers(list(shown), [*shown, *sorted(set(known) - shown.keys())])
            self._twins = {der: self._make(der) for der in self._issuers}
        except _UNREADABLE as error:
            raise Inconclusive(f"no stand-in for a peer's certificate: {error}") from None
        self.originals = {twin: der for der, twin in self._twins.items() if twin != der}

    def identity(self, chain: Chain) -> tuple[Sequence[Certificate], PrivateKeyTypes]:
        """What a stand-in shows in place of `chain`, and its key."""
        twins = [load_der_x509_certificate(self._twins[der]) for der in chain]
        return twins, self._key_of(chain[0])

    def substitutes(self, chains: Iterable[Chain]) -> dict[bytes, bytes]:
        """The twin of each certificate for which a program might trust one of `chains`."""
        reached: set[bytes] = set()
        pending = [der for chain in chains for der in chain]
        while pending:
            if (der := pending.pop()) not in reached:
                reached.add(der)
                pending += self._issuers[der]
        return {der: self._twins[der] for der in reached if self._twins[der] != der}

    def original(self, der: bytes) -> bytes:
        return self.originals.get(der, der)

    def _find_issuers(self, pending: list[bytes], known: Collection[bytes]) -> None:
        while pending:
            if (der := pending.pop()) not in self._issuers:
                self._issuers[der] = list(_issuers(load_der_x509_certificate(der), known))
                pending += self._issuers[der]

    def _key_of(self, der: bytes) -> PrivateKeyTypes:
        public = load_der_x509_certificate(der).public_key()
        if (name := _encoded(public)) not in self._keys:
            self._keys[name] = _key_like(public)
        return self._keys[name]

    def _make(self, der: bytes) -> bytes:
        """Where nobody knows the issuer, nobody checks the signature, and it is left wrong."""
        old = load_der_x509_certificate(der)
        was, now = _encoded(old.public_key()), _encoded(self._key_of(der).public_key())
        if len(was) != len(now) or was not in der:
            raise ValueError("its key has an unusual encoding")
        twin = der.replace(was, now)
        if not self._issuers[der]:
            return twin
        signer: Any = self._key_of(self._issuers[der][0])
        new = load_der_x509_certificate(twin)
        if _has_signed(signer.public_key(), new):
            return twin
        for _ in range(_SIGNINGS):
            signature: bytes = signer.sign(
                new.tbs_certificate_bytes, *_scheme(signer.public_key(), new)
            )
            if len(signature) == len(old.signature):
                return twin[: -len(signature)] + signature
        raise ValueError("its signature has an unusual length")


def _issuers(certificate: Certificate, known: Iterable[bytes]) -> Iterator[bytes]:
    name = certificate.issuer.public_bytes()
    for der in known:
        with suppress(*_UNREADABLE):
            if name in der and (other := load_der_x509_certificate(der)).subject == (
                certificate.issuer
            ):
                yield from [der] * _has_signed(other.public_key(), certificate)


def _has_signed(key: Any, certificate: Certificate) -> bool:
    signed = certificate.signature, certificate.tbs_certificate_bytes
    try:
        key.verify(*signed, *_scheme(key, certificate))
    except InvalidSignature:
        return False
    return True


def _scheme(key: PublicKeyTypes, certificate: Certificate) -> tuple[object, ...]:
    """The arguments with which that kind of key signs as the certificate says."""
    if isinstance(key, rsa.RSAPublicKey):
        return certificate.signature_algorithm_parameters, certificate.signature_hash_algorithm
    if isinstance(key, ec.EllipticCurvePublicKey):
        return (certificate.signature_algorithm_parameters,)
    return ()


def _key_like(key: PublicKeyTypes) -> PrivateKeyTypes:
    match key:
        case rsa.RSAPublicKey():
            return rsa.generate_private_key(key.public_numbers().e, key.key_size)
        case ec.EllipticCurvePublicKey():
            return ec.generate_private_key(key.curve)
        case ed25519.Ed25519PublicKey():
            return ed25519.Ed25519PrivateKey.generate()
        case ed448.Ed448PublicKey():
            return ed448.Ed448PrivateKey.generate()
    raise ValueError("its key is neither RSA nor on an elliptic curve")


def _encoded(key: PublicKeyTypes) -> bytes:
    return key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)

"""What a client's hello offers, and how to make OpenSSL offer the same."""

import ssl
import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Self

from OpenSSL import SSL

from overdub.explorer.tls.handshake import Extension, Hello, protocols
from overdub.explorer.tls.session import TLS_1_2, TLS_1_3, Session

_SUPPORTED_GROUPS, _SIGNATURE_ALGORITHMS = 10, 13
_GROUPS = {
    0x0017: "P-256",
    0x0018: "P-384",
    0x0019: "P-521",
    0x001D: "X25519",
    0x001E: "X448",
    **{0x0100 + at: f"ffdhe{bits}" for at, bits in enumerate((2048, 3072, 4096, 6144, 8192))},
    0x11EB: "SecP256r1MLKEM768",
    0x11EC: "X25519MLKEM768",
    0x11ED: "SecP384r1MLKEM1024",
}
_SCHEMES = {
    0x0201: "rsa_pkcs1_sha1",
    0x0203: "ecdsa_sha1",
    0x0807: "ed25519",
    0x0808: "ed448",
    **{
        number: name
        for at, (bits, curve) in enumerate(((256, 256), (384, 384), (512, 521)))
        for number, name in (
            (0x0401 + 0x100 * at, f"rsa_pkcs1_sha{bits}"),
            (0x0403 + 0x100 * at, f"ecdsa_secp{curve}r1_sha{bits}"),
            (0x0804 + at, f"rsa_pss_rsae_sha{bits}"),
            (0x0809 + at, f"rsa_pss_pss_sha{bits}"),
        )
    },
}
_SIGNALLING_SUITES = (0x00FF, 0x5600)


@dataclass(frozen=True)
class Offer:
    """By their numbers in IANA's registries, in the client's order."""

    versions: tuple[int, ...]
    suites: tuple[int, ...]
    groups: tuple[int, ...]
    schemes: tuple[int, ...]
    protocols: tuple[str, ...]

    @classmethod
    def of(cls, hello: Hello) -> Self:
        def listed(extension: int, head: int) -> tuple[int, ...]:
            data = hello.extensions.get(extension, b"")[head:]
            return _meant(struct.unpack_from(f">{len(data) // 2}H", data))

        return cls(
            listed(Extension.SUPPORTED_VERSIONS, 1) or (hello.version,),
            tuple(one for one in _meant(hello.suites) if one not in _SIGNALLING_SUITES),
            listed(_SUPPORTED_GROUPS, 2),
            listed(_SIGNATURE_ALGORITHMS, 2),
            protocols(hello.extensions),
        )

    def covers(self, other: Self) -> bool:
        """Whether a server that finds no cipher or group in this one would find none in that."""
        return {*self.suites} >= {*other.suites} and {*self.groups} >= {*other.groups}

    def lacks(self, session: Session) -> str | None:
        """What the server chose there that is not on offer."""
        if session.version not in self.versions:
            return f"TLS 1.{(session.version & 0xFF) - 1}"
        if session.suite not in self.suites:
            return suite_names(session.version == TLS_1_3).get(session.suite, "its cipher")
        if session.group and session.group not in self.groups:
            return _GROUPS.get(session.group, "its group")
        return None

    def apply(self, context: SSL.Context) -> None:
        """Offer no more than this. Raises SSL.Error if the library has nothing of it."""
        context.set_min_proto_version(min(self.versions))
        context.set_max_proto_version(min(max(self.versions), TLS_1_3))
        set_suites(context, self.suites, obsolete=max(self.versions) < TLS_1_2)
        if self.protocols:
            context.set_alpn_protos([one.encode("latin-1") for one in self.protocols])
        # pyOpenSSL has no methods for these two. If one fails, the library's own list stays.
        library, handle = SSL._lib, context._context  # type: ignore[attr-defined]
        if groups := _names(self.groups, _GROUPS):
            library.SSL_CTX_set1_curves_list(handle, groups)
        if schemes := _names(self.schemes, _SCHEMES):
            library.SSL_CTX_set1_sigalgs_list(handle, schemes)


def set_suites(context: SSL.Context, suites: Iterable[int], obsolete: bool = False) -> None:
    """OpenSSL keeps those of TLS 1.3 apart, and allows the versions before 1.2 at level 0 only."""
    suites = list(suites)
    context.set_tls13_ciphersuites(_names(suites, suite_names(is_1_3=True)))
    older = _names(suites, suite_names(is_1_3=False)) or b"DEFAULT"
    context.set_cipher_list(older + b":@SECLEVEL=%d" % (not obsolete))


@cache
def suite_names(is_1_3: bool) -> Mapping[int, str]:
    """OpenSSL's, for the suites in which the server shows a certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_ciphers("ALL:!aNULL:!PSK:!SRP")
    found = (one for one in context.get_ciphers() if (one["protocol"] == "TLSv1.3") == is_1_3)
    return {one["id"] & 0xFFFF: one["name"] for one in found}


def _names(numbers: Iterable[int], known: Mapping[int, str]) -> bytes:
    return ":".join(known[one] for one in dict.fromkeys(numbers) if one in known).encode()


def _meant(numbers: Iterable[int]) -> tuple[int, ...]:
    """Without the values that RFC 8701 has clients make up."""
    return tuple(one for one in numbers if one & 0x0F0F != 0x0A0A)

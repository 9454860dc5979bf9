"""Compares the candidate's TLS with the control's."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256

from overdub.explorer.model.options import Comparison
from overdub.explorer.protocols.fields import FieldChange
from overdub.explorer.steady.tls.cast import Caller, Cast
from overdub.explorer.steady.tls.handshakes import COMPLETED, Called, Chain, Handshakes, Served

_NOTHING_IN_COMMON = ("alert handshake failure", "alert insufficient security")
_WITHOUT_ALPN = "http/1.1"
_HTTP_2 = "h2"


@dataclass
class Review:
    changes: dict[int, list[FieldChange]] = field(default_factory=dict)
    """By a client's socket. They hold for each of its exchanges."""
    broken: set[int] = field(default_factory=set)
    """Those among them whose answers are lost for that reason."""
    added: list[tuple[str, str]] = field(default_factory=list)
    """What an upstream gets that it did not: its address, and a title."""
    doubts: list[str] = field(default_factory=list)
    """Why the candidate earns no pass."""
    excuses: list[str] = field(default_factory=list)
    """Why it may differ for no fault of its own."""


def review(
    cast: Cast, control: Handshakes, candidate: Handshakes, comparison: Comparison
) -> Review:
    found, certificates = Review(), _Certificates(cast)
    for socket, new in candidate.served.items():
        caller = cast.callers[socket]
        if not (old := control.served.get(socket)):
            continue
        if (old.outcome == COMPLETED) != (new.outcome == COMPLETED):
            changes = [FieldChange("tls.handshake", old.outcome, new.outcome)]
            found.broken.add(socket)
            if new.outcome in _NOTHING_IN_COMMON and not caller.part.offers_as_much:
                found.excuses.append("it refuses our TLS client, which offers less than a real one")
        else:
            changes = certificates.compared(old.chain, new.chain)
            changes += _protocols(caller, old, new, found)
            if new.cut and not old.cut:
                found.doubts.append("it no longer ends TLS with a close_notify")
        if kept := [one for one in changes if not comparison.ignores_field(one.path)]:
            found.changes[socket] = kept
    for address, called in candidate.called.items():
        before = control.called.get(address, Called())
        _upstream(address, before, called, certificates, found)
        for path, doubt in _untried_offers(address, before, called):
            if not comparison.ignores_field(path):
                found.doubts.append(f"{doubt}: if it does not, use --ignore-field {path}")
    return found


def _untried_offers(address: str, old: Called, new: Called) -> Iterator[tuple[str, str]]:
    """The recording does not show how the real server would take them."""
    if new.withdrawn:
        yield "tls.cipher", f"it no longer offers {new.withdrawn}, and {address} may insist on that"
    if _HTTP_2 in new.protocols - old.protocols:
        yield "tls.protocol", f"it now offers HTTP/2, and {address} may choose that"


def _protocols(caller: Caller, old: Served, new: Served, found: Review) -> list[FieldChange]:
    was, now = old.protocol or _WITHOUT_ALPN, new.protocol or _WITHOUT_ALPN
    if was == now:
        return []
    if now not in caller.session.offered:
        return [FieldChange("tls.protocol", old.protocol, new.protocol)]
    reason = f"it agrees on {now} with a client whose recorded requests are in {was}"
    found.doubts.append(reason)
    found.excuses.append(reason)
    return []


def _upstream(
    address: str, old: Called, new: Called, certificates: "_Certificates", found: Review
) -> None:
    if new.unused > old.unused:
        found.excuses.append(leaves("the candidate", address))
    if new.clear > old.clear:
        found.doubts.append(f"it talks to {address} without TLS")
        if not old.clear:
            found.added.append((address, "a connection without TLS"))
    was, now = (certificates.shown(one) for one in (old, new))
    for title in sorted(now - was) if old.used else ():
        found.doubts.append(f"{address} may not accept {title}")
        found.added.append((address, title))


def leaves(who: str, address: str) -> str:
    return (
        f"{who} leaves the stand-in for {address} after the TLS handshake: it would refuse the"
        " real certificate too, or it pins a key, or its trusted certificates cannot be replaced"
    )


class _Certificates:
    """Tells the program's own apart. One that it makes as it starts is another in every run."""

    def __init__(self, cast: Cast) -> None:
        self._cast = cast
        self._known: dict[tuple[Chain, Chain], list[FieldChange]] = {}

    def compared(self, old: Chain, new: Chain) -> list[FieldChange]:
        if old == new:
            return []
        if (key := (old, new)) not in self._known:
            exactly = bool(old) and self._cast.was_shown(old[0])
            was, now = ("; ".join(self._told(der, exactly) for der in one) for one in (old, new))
            self._known[key] = [FieldChange("tls.certificate", was, now)] * (was != now)
        return list(self._known[key])

    def shown(self, called: Called) -> set[str]:
        told = (self._told(der, self._cast.was_shown(der)) for der in called.certificates)
        titles = {f"a login as {one}" for one in told}
        if called.certificates.total() < called.used:
            titles.add("a login with no certificate")
        return titles

    def _told(self, der: bytes, exactly: bool) -> str:
        certificate = x509.load_der_x509_certificate(self._cast.twins.original(der))
        names = ", ".join(sorted(_names(certificate)))
        text = f"{certificate.subject.rfc4514_string()} ({names})"
        if exactly:
            return f"{text} with SHA-256 {certificate.fingerprint(SHA256()).hex()}"
        period = f"{certificate.not_valid_before_utc} to {certificate.not_valid_after_utc}"
        return f"{text} from {certificate.issuer.rfc4514_string()}, {period}"


def _names(certificate: x509.Certificate) -> Iterator[str]:
    for extension in certificate.extensions:
        if isinstance(extension.value, x509.SubjectAlternativeName):
            yield from (str(name.value) for name in extension.value)

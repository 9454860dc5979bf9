"""Our stand-ins for a recorded client's TLS, and for an upstream's."""

from collections.abc import Sequence
from functools import cached_property

from OpenSSL import SSL

from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.steady.tls.handshakes import Chain
from overdub.explorer.steady.tls.link import Link
from overdub.explorer.steady.tls.offers import Offer, set_suites, suite_names
from overdub.explorer.steady.tls.twins import Twins
from overdub.explorer.tls.handshake import Hello, Messages, hello
from overdub.explorer.tls.records import Records
from overdub.explorer.tls.session import TLS_1_2, TLS_1_3, Session

_SIGNATURES_VARY = 2
"""By so many bytes, the length of an ECDSA signature."""
_DRAWS = 64


def first_hello(wire: bytes | bytearray) -> Hello | None:
    """None until all of it is there. Raises Unreadable."""
    messages = Messages()
    found = (one for record in Records().feed(wire) for one in messages.feed(record.body))
    return next(map(hello, found), None)


class ClientPart:
    """Plays the clients that made one offer. It takes any certificate, which is compared later."""

    def __init__(self, offer: Offer, chain: Chain, twins: Twins) -> None:
        self.offer = offer
        self._context = SSL.Context(SSL.TLS_CLIENT_METHOD)
        self._context.set_options(SSL.OP_LEGACY_SERVER_CONNECT)
        try:
            offer.apply(self._context)
            if chain:
                _present(self._context, chain, twins)
        except SSL.Error as error:
            raise Inconclusive(f"a client's TLS cannot be played: {error}") from None

    def call(self, name: str | None, earlier: Link | None = None) -> Link:
        """It asks to resume the session of `earlier`."""
        connection = SSL.Connection(self._context)
        connection.set_connect_state()
        if name:
            connection.set_tlsext_host_name(name.encode("latin-1"))
        if earlier and (session := earlier.connection.get_session()):
            connection.set_session(session)
        return Link(connection)

    @cached_property
    def offers_as_much(self) -> bool:
        link = self.call(None)
        link.receive(b"")
        sent = first_hello(link.flight)
        return bool(sent and Offer.of(sent).covers(self.offer))


class ServerPart:
    """Plays an upstream as it was in `sessions`, which are those for one name."""

    def __init__(self, sessions: Sequence[Session], twins: Twins) -> None:
        model = next(one for one in sessions if one.chain)
        self._terms = {(one.version, one.suite, one.group): one for one in sessions if one.chain}
        self._chosen = {one.chosen.encode("latin-1") for one in sessions if one.chosen}
        self._lengths: set[int] = set()
        context = self._context = SSL.Context(SSL.TLS_SERVER_METHOD)
        # A server that passed a newer version over does not have it.
        offered = max(max(Offer.of(hello(one.hello)).versions) for one in sessions)
        newest = max(one.version for one in sessions)
        context.set_max_proto_version(newest if newest < offered else TLS_1_3)
        context.set_options(SSL.OP_CIPHER_SERVER_PREFERENCE)
        context.set_session_id(b"overdub")
        context.set_alpn_select_callback(self._choose)
        if any(one.asks_certificate for one in sessions):
            context.set_verify(SSL.VERIFY_PEER, lambda *_: True)
        try:
            suites = model.suite, *suite_names(is_1_3=True), *suite_names(is_1_3=False)
            set_suites(context, suites, obsolete=newest < TLS_1_2)
            _present(context, model.chain, twins)
        except SSL.Error as error:
            raise Inconclusive(f"an upstream's TLS cannot be played: {error}") from None

    def misses(self, offered: Hello) -> str | None:
        """What a hello leaves out, unless the real server is known to have something of it."""
        lacking = list(map(Offer.of(offered).lacks, self._terms.values()))
        return lacking[0] if all(lacking) else None

    def answer(self, wire: bytes) -> tuple[Link, bytes]:
        """Answer a hello, and as the same hello was answered before: with as many bytes."""
        for _ in range(_DRAWS):
            connection = SSL.Connection(self._context)
            connection.set_accept_state()
            plain = (link := Link(connection)).receive(wire)
            size = len(link.flight)
            near = range(size - _SIGNATURES_VARY, size + _SIGNATURES_VARY + 1)
            if size in self._lengths or self._lengths.isdisjoint(near):
                break
        self._lengths.add(size)
        return link, plain

    def _choose(
        self, _: SSL.Connection, offered: list[bytes]
    ) -> bytes | SSL._NoOverlappingProtocols:
        return next((one for one in offered if one in self._chosen), SSL.NO_OVERLAPPING_PROTOCOLS)


def _present(context: SSL.Context, chain: Chain, twins: Twins) -> None:
    (own, *issuers), key = twins.identity(chain)
    context.use_certificate(own)
    context.use_privatekey(key)  # type: ignore[arg-type]
    for one in issuers:
        context.add_extra_chain_cert(one)

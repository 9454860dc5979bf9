"""A peer's end of a connection that has TLS, between its plaintext and the program."""

from typing import NamedTuple

from cryptography.hazmat.primitives.serialization import Encoding

from overdub.abi.traffic import TrafficKind
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.protocols.decoder import Side
from overdub.explorer.steady.tls.cast import Caller, Host
from overdub.explorer.steady.tls.handshakes import COMPLETED, Called, Handshakes, Served
from overdub.explorer.steady.tls.link import Link
from overdub.explorer.steady.tls.parts import ClientPart, first_hello
from overdub.explorer.steady.wire import Orders
from overdub.explorer.tls.handshake import protocols
from overdub.explorer.tls.records import ALERT, MAX_PRELUDE, Unreadable, hello_offset

Resumable = dict[tuple[ClientPart, str | None], Link]
"""The latest connection of each kind of client."""
_ALERT_1_3 = 24
"""The size of an alert's record in TLS 1.3, where no type tells it from others."""


class Wires(NamedTuple):
    to_program: Orders
    to_peers: Orders


class End:
    """Until it has a link, bytes pass in the clear."""

    def __init__(self, number: int, wires: Wires, notifies_close: bool) -> None:
        self._number, self._wires, self._notifies_close = number, wires, notifies_close
        self._link: Link | None = None
        self._leaving: TrafficKind | None = None
        """How the peer has ended its side. That waits for the handshake, as its bytes do."""
        self._has_left = False
        self._program_left = False
        self._is_used = False
        """The program has sent plaintext."""

    def from_program(self, data: bytes) -> None:
        raise NotImplementedError

    def from_peer(self, data: bytes) -> None:
        raise NotImplementedError

    def program_leaves(self) -> None:
        if not self._program_left:
            self._program_left = True
            self._wires.to_peers.add(TrafficKind.SHUTDOWN, self._number)

    def peer_shuts_down(self) -> None:
        self._leaving = TrafficKind.SHUTDOWN
        if not self._link or self._link.established or self._link.failure:
            self._leave(TrafficKind.SHUTDOWN)

    def peer_closes(self) -> None:
        self._leave(TrafficKind.CLOSE)
        if self._link:
            self._link.discard()

    def _leave(self, how: TrafficKind) -> None:
        if self._link and self._notifies_close and not self._has_left:
            self._link.notify_close()
            self._flush(self._link)
        self._has_left = True
        self._wires.to_program.add(how, self._number)

    def _pass_on(self, link: Link, plain: bytes) -> None:
        """What follows when the link has received something."""
        self._flush(link)
        self._wires.to_peers.send(self._number, plain)
        if self._leaving and link.established and not self._has_left:
            self._leave(self._leaving)
        if link.notified or link.failure:
            self.program_leaves()

    def _flush(self, link: Link) -> None:
        if not self._has_left:
            self._wires.to_program.send(self._number, bytes(link.flight))
        link.flight.clear()


class ClientEnd(End):
    def __init__(
        self,
        number: int,
        wires: Wires,
        caller: Caller,
        socket: int,
        handshakes: Handshakes,
        resumable: Resumable,
    ) -> None:
        super().__init__(number, wires, caller.session.notifies_close[Side.CLIENT.value])
        self._caller, self._handshakes, self._resumable = caller, handshakes, resumable
        self._served = handshakes.served[socket] = Served()
        self._kind = caller.part, caller.session.server_name
        self._prelude = caller.session.starts[Side.CLIENT.value]
        """How many bytes are still to be sent in the clear."""
        if not any(caller.session.starts):
            self._begin()

    def from_peer(self, data: bytes) -> None:
        clear, secret = data[: self._prelude], data[self._prelude :]
        self._wires.to_program.send(self._number, clear)
        self._prelude -= len(clear)
        if secret:
            link = self._link or self._begin()
            link.send(secret)
            self._flush(link)

    def from_program(self, data: bytes) -> None:
        """A client that has asked for TLS begins when it has its answer."""
        if not (link := self._link):
            self._wires.to_peers.send(self._number, data)
            if not self._prelude:
                self._begin()
            return
        if self._has_left and (data[0] == ALERT or len(data) == _ALERT_1_3):
            return  # A client that has gone reads no alert, which would void its session.
        plain, served = link.receive(data), self._served
        if link.established and not served.chain:
            shown = link.connection.get_peer_cert_chain(as_cryptography=True) or ()
            chain = tuple(one.public_bytes(Encoding.DER) for one in shown)
            served.chain = self._handshakes.chains.setdefault(chain, chain)
            served.protocol = link.connection.get_alpn_proto_negotiated().decode("latin-1") or None
            served.outcome = COMPLETED
        if plain:
            self._is_used, self._resumable[self._kind] = True, link
        # In TLS 1.3 the server has the last word, on the client's certificate.
        if link.failure and not self._is_used and not self._has_left:
            served.outcome = link.failure
        self._pass_on(link, plain)

    def program_leaves(self) -> None:
        if (link := self._link) and not link.failure and not self._program_left:
            self._served.cut = not (link.notified or self._leaving or self._handshakes.is_ending)
            if not link.established:
                self._served.outcome = "closed by the program"
        super().program_leaves()

    def _begin(self) -> Link:
        session = self._caller.session
        earlier = self._resumable.get(self._kind) if session.resumed else None
        link = self._link = self._caller.part.call(session.server_name, earlier)
        link.receive(b"")
        self._flush(link)
        return link


class ServerEnd(End):
    """Raises Inconclusive if the program and the stand-in come to no terms."""

    def __init__(self, number: int, wires: Wires, host: Host, called: Called) -> None:
        super().__init__(number, wires, host.notifies_close)
        self._host, self._called = host, called
        self._clear = 0
        """How many bytes the program has sent in the clear."""
        self._hello = bytearray()
        self._greeting: list[bytes] = []
        """Of a server that speaks first, but not before the handshake."""

    def from_peer(self, data: bytes) -> None:
        if self._link:
            self._link.send(data)
            self._flush(self._link)
        elif self._hello or not (self._clear or self._host.prelude):
            self._greeting.append(data)
        else:
            self._wires.to_program.send(self._number, data)

    def from_program(self, data: bytes) -> None:
        if link := self._link:
            self._hear(link, link.receive(data))
            return
        if not self._hello:
            start = hello_offset(data, Side.CLIENT) if self._clear <= MAX_PRELUDE else None
            self._hear_in_clear(data[:start])
            if start is None:
                return
            data = data[start:]
        self._hello += data
        try:
            hello = first_hello(self._hello)
            name = hello and hello.server_name
        except Unreadable as error:
            raise self._failure(str(error)) from None
        if hello:
            part = self._host.part(name or None)
            link, plain = part.answer(bytes(self._hello))
            self._called.withdrawn = self._called.withdrawn or part.misses(hello)
            self._called.protocols.update(protocols(hello.extensions))
            self._link = link
            self._called.unused += 1
            for greeting in self._greeting:
                link.send(greeting)
            self._hear(link, plain)

    def _hear_in_clear(self, data: bytes) -> None:
        before, self._clear = self._clear, self._clear + len(data)
        self._called.clear += before <= self._host.prelude < self._clear
        self._wires.to_peers.send(self._number, data)

    def _hear(self, link: Link, plain: bytes) -> None:
        if link.failure and not (plain or self._is_used):
            raise self._failure(link.failure)
        if plain and not self._is_used:
            self._is_used = True
            self._called.used += 1
            self._called.unused -= 1
            if shown := link.connection.get_peer_certificate(as_cryptography=True):
                self._called.certificates[shown.public_bytes(Encoding.DER)] += 1
        self._pass_on(link, plain)

    def _failure(self, words: str) -> Inconclusive:
        problem = f"the program's handshake with the stand-in for {self._host.address} fails"
        if "certificate" in words or "unknown ca" in words or "decrypt error" in words:
            words += (
                "; it would refuse the real certificate too, or it pins a key,"
                " or its trusted certificates lie where they cannot be replaced"
            )
        return Inconclusive(f"{problem}: {words}")

"""Who plays each recorded peer that spoke TLS."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from overdub.explorer.compare.connections import connections
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.model.report import Role
from overdub.explorer.plan.plan import Plan
from overdub.explorer.protocols.decoder import Side
from overdub.explorer.sandbox.mutation import Mutation
from overdub.explorer.sandbox.tree import Node
from overdub.explorer.steady.tls.handshakes import Chain
from overdub.explorer.steady.tls.offers import Offer
from overdub.explorer.steady.tls.parts import ClientPart, ServerPart
from overdub.explorer.steady.tls.trust import Trust
from overdub.explorer.steady.tls.twins import Twins
from overdub.explorer.tls.handshake import hello
from overdub.explorer.tls.session import Session


@dataclass(frozen=True, slots=True)
class Caller:
    session: Session
    part: ClientPart


class Host:
    """An upstream's address, with all that was reached there."""

    def __init__(self, address: str, sessions: Sequence[Session], twins: Twins) -> None:
        self.address = address
        self.prelude = max(one.starts[Side.CLIENT.value] for one in sessions)
        """The most that the program sent in the clear before a hello."""
        self.notifies_close = any(one.notifies_close[Side.SERVER.value] for one in sessions)
        self._obstacle = next(filter(None, (one.opaque for one in sessions)), None)
        by_name: defaultdict[str | None, list[Session]] = defaultdict(list)
        for one in sessions:
            if one.hello:
                by_name[one.server_name].append(one)
        self._parts = {
            name: ServerPart(some, twins) if any(one.chain for one in some) else None
            for name, some in by_name.items()
        }

    def part(self, name: str | None) -> ServerPart:
        """A name that the recorded program did not send is taken for the server's default."""
        if name not in self._parts and None not in self._parts:
            asked = f"asks for the name {name!r}" if name else "leaves out the server's name"
            problem = f"the program {asked}, and the recording does not show what that gets"
        elif self._obstacle:
            problem = self._obstacle
        elif part := self._parts.get(name, self._parts.get(None)):
            return part
        else:
            problem = "the recording does not hold its certificate"
        raise Inconclusive(f"TLS to {self.address} cannot be played: {problem}")


class Cast:
    """`sessions` is by recorded socket. `taken` has today's files that the candidate asked for."""

    def __init__(
        self,
        plan: Plan,
        sessions: Mapping[int, Session],
        programs: Sequence[Mutation],
        taken: Mapping[str, Node],
    ) -> None:
        upstreams = connections(plan, Role.UPSTREAM)
        called = {one.number: one.address for one in upstreams if not one.datagram}
        self.sessions, self._called = sessions, called
        chains = set(self._chains())
        self.trust = Trust(chains, programs if chains else (), taken if chains else {})
        self.twins = self.trust.twins
        self.callers: dict[int, Caller] = {}
        """By recorded socket. A client whose plaintext is not known sends its recorded bytes."""
        parts: dict[tuple[Offer, Chain], ClientPart] = {}
        by_address: defaultdict[str, list[Session]] = defaultdict(list)
        latest: dict[Offer, ClientPart] = {}
        for number, session in sorted(sessions.items()):
            if number in called:
                by_address[called[number]].append(session)
            elif session.hello and not session.opaque:
                offer = Offer.of(hello(session.hello))
                # One that resumes a session shows no certificate: it is an earlier client.
                if not (session.resumed and offer in latest):
                    if (kind := (offer, session.client_chain)) not in parts:
                        parts[kind] = ClientPart(*kind, self.twins)
                    latest[offer] = parts[kind]
                self.callers[number] = Caller(session, latest[offer])
        self.hosts = {at: Host(at, some, self.twins) for at, some in by_address.items()}

    def host(self, socket: int) -> Host | None:
        return self.hosts.get(self._called.get(socket, ""))

    def was_shown(self, certificate: bytes) -> bool:
        """Whether the recorded program showed it as its own, or what it showed is not known."""
        chains = (
            one.client_chain if number in self._called else one.chain
            for number, one in self.sessions.items()
        )
        shown = {chain[0] for chain in chains if chain}
        return not shown or self.twins.original(certificate) in shown

    def prepared(
        self, program: Mutation, folder: Path, real: Container[str | None] = ()
    ) -> Mutation:
        """With trust in our stand-ins, but for those at the addresses where `real` servers are."""
        chains = set(self._chains(real))
        return self.trust.extended(program, chains, folder) if chains else program

    def _chains(self, real: Container[str | None] = ()) -> Iterator[Chain]:
        for number, session in self.sessions.items():
            chain = session.chain if number in self._called else session.client_chain
            if chain and self._called.get(number) not in real:
                yield chain

"""Follows the TLS connections of an exact replay, and takes their secrets from its memory."""

from collections.abc import Container, Hashable
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache, cached_property

from overdub.explorer.compare.connections import Connection, wire_pieces
from overdub.explorer.compare.tls_sockets import suspects
from overdub.explorer.engine.spool import Spool
from overdub.explorer.plan.plan import Plan
from overdub.explorer.protocols.decoder import Side
from overdub.explorer.tls.hunt import Goal, Hunter, Scene
from overdub.explorer.tls.memory import Memory
from overdub.explorer.tls.opening import Opening
from overdub.explorer.tls.records import Unreadable
from overdub.explorer.tls.session import Session
from overdub.explorer.tls.stream import Decryptor


class SecretFinder:
    """The inspector of those among the given sockets that may carry TLS."""

    def __init__(self, plan: Plan, numbers: Container[int]) -> None:
        self._plan, self._hellos = plan, suspects(plan, numbers)
        self._connections = {one.number: one for one in self._hellos}
        self.objects = list(self._connections)
        self._hunter = Hunter()
        self._resumable: dict[bytes, bytes] = {}
        self._openings: dict[int, Opening] = {}
        self._sessions: dict[int, Session | None] = {}
        self._written = dict.fromkeys(self.objects, 0)

    def inspect(self, number: int, data: bytes, pid: int, event: int) -> bool:
        if number not in self._connections or number in self._sessions:
            return False
        connection = self._connections[number]
        opening = self._openings.get(number) or self._open(connection)
        with ExitStack() as stack:

            @cache
            def scene() -> Scene:
                hello = self._hellos[connection]
                since = self._plan.event_number(hello.position) if hello else 0
                memory = stack.enter_context(closing(Memory(pid)))
                return Scene(memory, event, since, self._family(connection))

            def search(goal: Goal) -> bytes | None:
                try:
                    return self._hunter.find(scene(), goal)
                except OSError as error:
                    text = f"the program's memory cannot be read: {error.strerror}"
                    raise Unreadable(text) from None

            goes_on = opening.see(data, search)
        self._written[number] += len(data)
        if goes_on and self._written[number] < self._plan.objects[number].output_size:
            return True
        self._sessions[number] = self._openings.pop(number).session()
        return False

    def sessions(self, spool: Spool) -> dict[int, Session]:
        """Once the replay has finished. Plaintext is promised only if every record opens."""
        found = {}
        for number, connection in self._connections.items():
            if number not in self._sessions:
                self._sessions[number] = self._open(connection).session()
            if session := self._sessions[number]:
                found[number] = (
                    session if session.opaque else self._check(connection, session, spool)
                )
        return found

    def _family(self, connection: Connection) -> Hashable:
        """The address that the server listens on."""
        if connection.own_side is Side.SERVER:
            return connection.role, self._local_addresses.get(connection.number)
        return connection.role, connection.address

    @cached_property
    def _local_addresses(self) -> dict[int, bytes]:
        return {number: one.local for number, one in self._plan.openings().items()}

    def _open(self, connection: Connection) -> Opening:
        opening = Opening(connection.own_side, self._resumable)
        for *_, data in self._plan.traffic(connection.number):
            if data and not opening.hear(data):
                break
        self._openings[connection.number] = opening
        return opening

    def _check(self, connection: Connection, session: Session, spool: Spool) -> Session:
        client, server = streams = [Decryptor(session, side) for side in Side]
        try:
            for piece in wire_pieces(self._plan, connection, spool):
                streams[piece.side.value].feed(piece.data)
        except Unreadable as error:
            return replace(session, opaque=str(error))
        return replace(session, notifies_close=(client.closed, server.closed))

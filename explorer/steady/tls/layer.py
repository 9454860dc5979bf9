"""Stands between the replayer and the peers, which then deal in plaintext only.

Handshakes go on in turns of their own, in which no time passes and of which the peers hear
nothing. So they act alike however many round trips a program's TLS takes.
"""

from collections.abc import Mapping, Sequence

from overdub.abi.traffic import Pace, TrafficKind
from overdub.explorer.engine.conversation import Outside
from overdub.explorer.steady.tls.cast import Cast, Host
from overdub.explorer.steady.tls.ends import ClientEnd, End, Resumable, ServerEnd, Wires
from overdub.explorer.steady.tls.handshakes import Called, Handshakes
from overdub.explorer.steady.tls.relays import Relays
from overdub.explorer.steady.wire import Orders, read_traffic


class TlsLayer:
    """For one run. Connections to the addresses in `forward` pass untouched."""

    def __init__(
        self, peers: Outside, cast: Cast, forward: Mapping[str, str], handshakes: Handshakes
    ) -> None:
        self._handshakes = handshakes
        self._peers, self._cast, self._forward = peers, cast, forward
        self._wires = Wires(Orders(), Orders())
        self._ends: dict[int, End] = {}
        self._resumable: Resumable = {}
        self._relays = Relays(self._wires.to_program)
        self._pace = self._idle_until = 0

    def finish(self) -> None:
        self._relays.finish()

    def note_guess(self, text: str) -> None:
        self._peers.note_guess(text)

    def hear(self, traffic: bytes) -> Sequence[bytes | bytearray]:
        for kind, connection, value, data in read_traffic(traffic):
            if kind == TrafficKind.TIME:
                self._take_turn(connection, value)
                return self._wires.to_program.take()
            end = self._ends.get(connection)
            if kind == TrafficKind.IDLE:
                self._idle_until = 0 if self._forward else value  # A relay needs each idle turn.
            elif end and kind == TrafficKind.BYTES:
                end.from_program(data)
            elif end and kind == TrafficKind.SHUTDOWN:
                end.program_leaves()
            elif connection in self._relays and kind == TrafficKind.BYTES:
                self._relays.send(connection, data)
            elif connection in self._relays and kind == TrafficKind.SHUTDOWN:
                self._relays.close(connection)
            elif kind == TrafficKind.CALL and (host := self._cast.host(value)):
                self._accept(connection, value, host)
            else:
                self._wires.to_peers.add(TrafficKind(kind), connection, value, data)
        return ()

    def _take_turn(self, ended: int, now: int) -> None:
        to_program, to_peers = self._wires
        if not to_program and not ended:
            self._relays.deliver(is_idle=not to_peers)
        if to_program and not ended:
            to_program.add(TrafficKind.TIME, self._pace | Pace.AWAITED, now)
            return
        to_peers.add(TrafficKind.IDLE, value=self._idle_until)
        to_peers.add(TrafficKind.TIME, ended, now)
        for news in to_peers.take():
            for orders in self._peers.hear(bytes(news)):
                for order in read_traffic(bytes(orders)):
                    self._obey(*order)

    def _obey(self, kind: int, connection: int, value: int, data: bytes) -> None:
        end = self._ends.get(connection)
        if end and kind == TrafficKind.BYTES:
            end.from_peer(data)
        elif end and kind == TrafficKind.SHUTDOWN:
            end.peer_shuts_down()
        elif end and kind == TrafficKind.CLOSE:
            self._ends.pop(connection).peer_closes()
        else:
            self._wires.to_program.add(TrafficKind(kind), connection, value, data)
            if kind == TrafficKind.CALL:
                self._call(connection, value)
            elif kind == TrafficKind.TIME:
                self._pace = connection
            self._handshakes.is_ending |= kind == TrafficKind.SIGNAL

    def _call(self, connection: int, socket: int) -> None:
        if caller := self._cast.callers.get(socket):
            end = ClientEnd(
                connection, self._wires, caller, socket, self._handshakes, self._resumable
            )
            self._ends[connection] = end

    def _accept(self, connection: int, socket: int, host: Host) -> None:
        if real := self._forward.get(host.address):
            self._relays.open(connection, real)
            return
        called = self._handshakes.called.setdefault(host.address, Called())
        self._ends[connection] = ServerEnd(connection, self._wires, host, called)
        self._wires.to_peers.add(TrafficKind.CALL, connection, socket)

"""The recorded sockets that lead outside, and what went through each, in order."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from overdub.abi.plan import ObjectFlags, ObjectKind
from overdub.explorer.compare.roles import KERNEL, address_of, role_of
from overdub.explorer.engine.spool import Spool
from overdub.explorer.model.report import Role
from overdub.explorer.plan.plan import Plan
from overdub.explorer.protocols.decoder import DatagramDecoder, Decoder, Side
from overdub.explorer.protocols.exchange import Exchange
from overdub.explorer.protocols.grpc import MessageCount
from overdub.explorer.protocols.http2 import stream_exchange
from overdub.explorer.protocols.multiplex import Chunk, Demultiplexer
from overdub.explorer.tls.session import Session
from overdub.explorer.tls.stream import Decryptor

if TYPE_CHECKING:
    from overdub.explorer.compare.baseline import Baseline

_CONNECTION = ObjectFlags.ACCEPTED | ObjectFlags.ESTABLISHED


@dataclass(frozen=True, slots=True)
class Connection:
    number: int
    """Of its plan object."""
    role: Role
    name: str
    datagram: bool

    @property
    def address(self) -> str:
        return address_of(self.name)

    @property
    def own_side(self) -> Side:
        return Side.SERVER if self.role is Role.CLIENT else Side.CLIENT

    @property
    def peer_side(self) -> Side:
        return Side.CLIENT if self.role is Role.CLIENT else Side.SERVER


class Piece(NamedTuple):
    position: int
    """Of its step in the plan."""
    time: int
    task: int
    side: Side
    """Who sent it."""
    data: bytes
    """Empty when that side ends the stream."""


class Placed(NamedTuple):
    exchange: Exchange
    start: int
    """The position of its first piece."""
    end: int
    task: int
    """Of its first piece."""


class Strand(NamedTuple):
    """The traffic of one HTTP/2 stream, in parts."""

    stream: int
    pieces: list[Piece]

    def sent_by(self, side: Side) -> bytes:
        return b"".join(piece.data for piece in self.pieces if piece.side is side)

    def placed(self) -> Placed:
        exchange = stream_exchange(self.stream, *map(self.sent_by, Side))
        if self._takes_turns() and exchange.is_call:
            exchange.note = exchange.note._replace(awaited=tuple(self._awaited(exchange)))
        first, answers = self.pieces[0], [one for one in self.pieces if one.side is Side.SERVER]
        return Placed(exchange, first.position, (answers or self.pieces)[-1].position, first.task)

    def _takes_turns(self) -> bool:
        return (Side.SERVER, Side.CLIENT) in pairwise(piece.side for piece in self.pieces)

    def _awaited(self, exchange: Exchange) -> Iterator[tuple[int, int]]:
        messages, left = MessageCount(), len(exchange.request)
        for piece in self.pieces:
            if piece.side is Side.SERVER:
                messages.feed(piece.data)
                continue
            if messages.count:
                yield left, messages.count
            left -= len(piece.data)


def connections(plan: Plan, wanted: Role | None = None) -> Iterator[Connection]:
    """In the order of their numbers. An inherited one counts as a client's."""
    for item in plan.objects.of_kinds(ObjectKind.SOCKET):
        used = item.output_size or item.flags & _CONNECTION
        if used and not item.peer and address_of(item.name) != KERNEL:
            role, datagram = role_of(plan, item), bool(item.flags & ObjectFlags.DATAGRAM)
            if wanted in (None, role or Role.CLIENT):
                yield Connection(item.number, role or Role.CLIENT, item.name, datagram)


def pieces(plan: Plan, connection: Connection, baseline: "Baseline") -> Iterator[Piece]:
    """The recorded traffic, with the plaintext in the place of TLS where that is known."""
    wire, session = (
        wire_pieces(plan, connection, baseline.spool),
        baseline.tls.get(connection.number),
    )
    return _decrypted(wire, session) if session and not session.opaque else wire


def _decrypted(wire: Iterable[Piece], session: Session) -> Iterator[Piece]:
    """A record's plaintext comes with its last byte, and a close_notify ends its side."""
    streams = {side: Decryptor(session, side) for side in Side}
    for position, time, task, side, data in wire:
        if stream := streams.get(side):
            if plain := stream.feed(data):
                yield Piece(position, time, task, side, plain)
            if stream.closed or not data:
                del streams[side]
                yield Piece(position, time, task, side, b"")


def wire_pieces(plan: Plan, connection: Connection, baseline: Spool) -> Iterator[Piece]:
    """The recorded bytes. `baseline` is an exact replay's, with this output from its start."""
    own, other = connection.own_side, connection.peer_side
    writes = baseline.writes(connection.number, 0, plan.objects[connection.number].output_size)
    for position, time, task, size, data in plan.traffic(connection.number):
        if data is not None:
            yield Piece(position, time, task, other, data)
            continue
        data = next(writes)[1] if size else b""
        if len(data) < size:
            parts = bytearray(data)
            while len(parts) < size:
                parts += next(writes)[1]
            data = bytes(parts)
        yield Piece(position, time, task, own, data)


def split(traffic: Iterable[Piece], switch: Demultiplexer) -> Iterator[Piece | Strand]:
    """The pieces of stream 0, and each other stream once it is over. `switch` is a new one."""
    strands: dict[int, Strand] = {}

    def sort(chunks: list[Chunk], at: Piece) -> Iterator[Piece | Strand]:
        for stream, side, data in chunks:
            piece = Piece(at.position, at.time, at.task, side, data)
            if not stream:
                yield piece
            elif data:
                strands.setdefault(stream, Strand(stream, [])).pieces.append(piece)
            else:
                yield strands.pop(stream)

    piece = None
    for piece in traffic:
        if switch.passes(piece.side, piece.data):
            yield piece
        else:
            yield from sort(switch.feed(piece.side, piece.data), piece)
    if piece:
        yield from sort(switch.finish(), piece)
    yield from strands.values()


def placed(
    traffic: Iterable[Piece], datagrams: bool = False, switch: Demultiplexer | None = None
) -> Iterator[Placed]:
    """Cut a socket's traffic into exchanges. Those of HTTP/2 come in the order of their ends."""
    return cut(traffic if datagrams else split(traffic, switch or Demultiplexer()), datagrams)


def cut(traffic: Iterable[Piece | Strand], datagrams: bool = False) -> Iterator[Placed]:
    """Likewise, for traffic that has been split."""
    decoder = DatagramDecoder() if datagrams else Decoder()
    requests, answers = _Places(), _Places()

    def place(exchange: Exchange) -> Placed:
        ends = requests.span(exchange.request_at, len(exchange.request))
        ends += answers.span(exchange.answer_at, len(exchange.answer))
        return Placed(exchange, ends[0][1], ends[-1][1], ends[0][2])

    for item in traffic:
        if isinstance(item, Strand):
            yield item.placed()
            continue
        position, _, task, side, data = item
        if data:
            (requests if side is Side.CLIENT else answers).add(len(data), position, task)
        if done := decoder.feed(side, data) if data else decoder.close(side):
            yield from (place(one) for one in done if one.request or one.answer)
    yield from (place(one) for one in decoder.finish() if one.request or one.answer)


class _Places:
    """Where each piece of one direction ends, with its position and task."""

    def __init__(self) -> None:
        self._pieces: deque[tuple[int, int, int]] = deque()
        self._size = 0

    def add(self, size: int, position: int, task: int) -> None:
        self._size += size
        self._pieces.append((self._size, position, task))

    def span(self, offset: int, size: int) -> tuple[tuple[int, int, int], ...]:
        """The first and last piece of a message. Those before it are forgotten."""
        if not size:
            return ()
        while self._pieces[0][0] <= offset:
            self._pieces.popleft()
        first = self._pieces[0]
        while self._pieces[0][0] < offset + size:
            self._pieces.popleft()
        return first, self._pieces[0]

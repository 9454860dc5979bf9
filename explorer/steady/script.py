"""What the recorded peers did: the script that every steady replay of a recording follows."""

from array import array
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from ipaddress import IPv6Address
from itertools import accumulate, chain, islice
from typing import TYPE_CHECKING, NamedTuple

from overdub.abi.traffic import TrafficKind
from overdub.explorer.compare.baseline import Baseline
from overdub.explorer.compare.connections import (
    Connection,
    Piece,
    Strand,
    connections,
    cut,
    pieces,
    split,
)
from overdub.explorer.engine.driver import Driver
from overdub.explorer.model.options import Comparison
from overdub.explorer.model.report import Role
from overdub.explorer.plan.plan import Opening, Plan
from overdub.explorer.protocols.decoder import Side
from overdub.explorer.protocols.exchange import Exchange
from overdub.explorer.protocols.multiplex import Demultiplexer
from overdub.explorer.protocols.upstream import Asked, Upstream
from overdub.explorer.steady.aliases import Vocabulary
from overdub.explorer.steady.cues import Cue, Cues
from overdub.explorer.steady.replies import Reply
from overdub.explorer.steady.resumption import Beginning, from_next_request, models
from overdub.explorer.steady.store import Store, Stored, order_of, permuted, zeros
from overdub.explorer.steady.transcript import Answer, Transcript
from overdub.explorer.steady.wire import on_stream, stream_of

if TYPE_CHECKING:
    from overdub.explorer.steady.tls.cast import Cast

NEVER = 1 << 32
"""A position after every step."""


class Span(NamedTuple):
    first: int
    last: int


@dataclass(slots=True)
class Request:
    """A client's exchange. One with no request stands for a greeting."""

    connection: int
    name: str
    span: Span
    took: int
    """Nanoseconds from its first byte to the last of its answer."""
    route: str
    reply: Reply
    heard_at: int = NEVER
    """The position at which its client next got any bytes."""
    number: int = -1

    @property
    def first(self) -> Exchange:
        return self.reply.parts[0]

    @property
    def data(self) -> bytes:
        return self.first.request

    @property
    def is_answered(self) -> bool:
        return bool(self.first.answer) and self.first.whole


class _Requests(Stored[Request]):
    """A request is stored before its place is known."""

    def __getitem__(self, at: int) -> Request:
        request = super().__getitem__(at)
        request.number = at
        return request


@dataclass
class Server:
    """All connections to one upstream."""

    address: str
    datagrams: bool
    upstream: Upstream
    answers: Transcript
    objects: list[int] = field(default_factory=list)
    greets: bool = False
    mute: bool = True
    """It only listens, as a collector of logs or metrics does."""

    def is_at(self, address: str) -> bool:
        """The JVM reaches an IPv4 address through an IPv6 socket."""
        host, _, port = address.rpartition(":")
        with suppress(ValueError):
            address = f"{IPv6Address(host.strip('[]')).ipv4_mapped or host}:{port}"
        return address == self.address

    @property
    def key(self) -> str:
        return self.address + " (datagrams)" * self.datagrams


class Script:
    """`baseline` has every output whole."""

    def __init__(
        self,
        driver: Driver,
        baseline: Baseline,
        comparison: Comparison,
        earlier: Sequence[Beginning] = (),
    ) -> None:
        plan, recording = driver.plan, driver.recording
        self.store = Store()
        """For its runs too."""
        self.status = recording.status
        self.end = recording.facts.monotonic + recording.duration
        self.requests = _Requests(self.store, lambda request: request.reply.size)
        """In the order of their beginnings."""
        self.firsts, self.lasts = array("I"), array("I")
        """The two ends of their spans."""
        self.answered = array("I")
        """Those that got their answers, in the order of their ends."""
        self.cues = Cues()
        self.cue_counts: Counter[int] = Counter()
        """By connection."""
        self.servers: dict[str, Server] = {}
        self.called: dict[int, str] = {}
        """The server of each recorded connection to one."""
        self.played: set[int] = set()
        """The recorded sockets whose peers it has."""
        self.switching: dict[int, bool] = {}
        """The clients that turn to HTTP/2 or WebSocket. True for one that begins with HTTP/2."""
        self.cast: Cast | None = None
        """Who plays the peers' TLS, if any has it."""
        self._plan, self._positions = plan, array("I")

        openings = plan.openings()
        like = models(plan, baseline, openings, earlier) if recording.facts.snapshot else {}
        for beginning in earlier:
            self._learn_earlier(beginning, comparison)
        for one in connections(plan):
            if not (opening := openings.get(one.number)):
                continue
            traffic = pieces(plan, one, baseline)
            if plan.restores(opening.position):
                traffic = from_next_request(traffic)
            if one.role is Role.UPSTREAM:
                self._learn_server(one, like.get(one.number, ()), traffic, comparison)
            else:
                self._learn_client(one, traffic, opening)
            self.played.add(one.number)
        self._sort()

    def span(self, exchange: int) -> Span:
        return Span(self.firsts[exchange], self.lasts[exchange])

    @cached_property
    def sent_words(self) -> Vocabulary:
        """Of what the peers send. Any other fresh value is never sent back."""
        answers = (one.data for server in self.servers.values() for one in server.answers)
        return Vocabulary(chain((request.data for request in self.requests), answers))

    @property
    def overlaps(self) -> bool:
        """Whether the recorded program ever had two requests open."""
        return any(map(int.__lt__, islice(self.firsts, 1, None), accumulate(self.lasts, max)))

    def _learn_client(
        self, connection: Connection, traffic: Iterable[Piece], opening: Opening
    ) -> None:
        number, switch = 2 * len(self.played) + 1, Demultiplexer()
        call = Cue(opening.position, opening.time, TrafficKind.CALL, number, -1, connection.number)

        def without_streams() -> Iterator[Piece]:
            for item in split(traffic, switch):
                if isinstance(item, Piece):
                    yield item
                else:
                    stream = call._replace(connection=on_stream(number, item.stream))
                    self._learn_line(connection, stream, [item])

        self._learn_line(connection, call, without_streams())
        if switch.has_switched:
            self.switching[number] = switch.has_prior_knowledge

    def _learn_line(
        self, connection: Connection, call: Cue, traffic: Iterable[Piece | Strand]
    ) -> None:
        """A connection, or one of its streams."""
        sent, numbers, sizes = Cues(), array("I"), array("I")
        for request in _requests(self._plan, connection, call, traffic, sent):
            if request.is_answered:
                self.answered.append(len(self.requests))
            numbers.append(len(self.requests))
            sizes.append(len(request.data))
            self.requests.append(request)
            self.firsts.append(request.span.first)
            self.lasts.append(request.span.last)
        for cue in _cues(call, sent, numbers, sizes):
            self.cues.append(cue)
            self._positions.append(cue.position)
            self.cue_counts[cue.connection] += 1

    def _server(self, address: str, datagrams: bool, comparison: Comparison) -> Server:
        server = Server(address, datagrams, Upstream(comparison), Transcript(self.store))
        return self.servers.setdefault(server.key, server)

    def _learn_earlier(self, beginning: Beginning, comparison: Comparison) -> None:
        """A pool's first connection logs in and looks around. None of it has a position."""
        server = self._server(beginning.address, False, comparison)
        observer = server.upstream.observer(False)
        server.greets |= any(one.side is Side.SERVER for one in beginning.traffic[:1])
        for piece in beginning.traffic:
            for question, data, _, _ in observer.feed(piece.side, piece.data):
                server.answers.append(Answer(question, data, 0, 0, 0, 0))

    def _learn_server(
        self,
        connection: Connection,
        beginning: Iterable[Piece],
        traffic: Iterable[Piece],
        comparison: Comparison,
    ) -> None:
        """`beginning` only brings the observer to the state in which `traffic` finds it."""
        server = self._server(connection.address, connection.datagram, comparison)
        self.called[connection.number] = server.key
        server.objects.append(connection.number)
        observer = server.upstream.observer(connection.datagram)
        sides, start = {Side.CLIENT: _Offsets(), Side.SERVER: _Offsets()}, 0

        def note(asked: Iterable[Asked]) -> None:
            for question, data, request_end, answer_end in asked:
                put = sides[Side.CLIENT].position_before(request_end) or start
                got = max(sides[Side.SERVER].position_before(answer_end), put)
                when = put, got, self._plan.time_at(got)
                server.answers.append(Answer(question, data, *when, connection.number))

        for piece in beginning:
            sides[piece.side].add(len(piece.data), 0)
            observer.feed(piece.side, piece.data)
        for position, _, _, side, data in traffic:
            start = start or position
            if data and side is Side.SERVER:
                server.greets |= not sides[Side.CLIENT].size
                server.mute = False
            sides[side].add(len(data), position)
            note(observer.feed(side, data) if data else observer.close(side))
        note(observer.finish())

    def _sort(self) -> None:
        """So far, each connection's requests and cues have followed those of the one before."""
        order, numbers = order_of(self.firsts), zeros("I", len(self.requests))
        for number, draft in enumerate(order):
            numbers[draft] = number
        self.requests = self.requests.picked(order)
        self.firsts, self.lasts = permuted(self.firsts, order), permuted(self.lasts, order)
        answered = permuted(numbers, self.answered)
        self.answered = permuted(answered, order_of(permuted(self.lasts, answered)))
        drafts = map(self.cues.__getitem__, order_of(self._positions))
        self.cues = Cues(
            cue if cue.exchange < 0 else Cue(*cue[:4], numbers[cue.exchange], *cue[5:])
            for cue in drafts
        )
        for server in self.servers.values():
            server.answers.sort()


class _Offsets:
    """Where each piece of one direction ends."""

    def __init__(self) -> None:
        self.size = 0
        self._ends, self._positions = array("Q"), array("I")

    def add(self, size: int, position: int) -> None:
        if size:
            self.size += size
            self._ends.append(self.size)
            self._positions.append(position)

    def position_before(self, offset: int) -> int:
        """0 if there is none."""
        at = bisect_left(self._ends, offset)
        return self._positions[at] if at < len(self._positions) else 0


def _noting(
    traffic: Iterable[Piece | Strand], call: Cue, sent: Cues, turns: deque[int]
) -> Iterator[Piece | Strand]:
    """Pass the pieces on. Add the client's to `sent`, and to `turns` where the server follows."""
    side = Side.SERVER
    for item in traffic:
        for piece in item.pieces if isinstance(item, Strand) else (item,):
            if piece.side is Side.CLIENT:
                kind = TrafficKind.BYTES if piece.data else TrafficKind.SHUTDOWN
                sent.append(Cue(*piece[:2], kind, call.connection, size=len(piece.data)))
            elif side is Side.CLIENT:
                turns.append(piece.position)
            side = piece.side
        yield item


def _requests(
    plan: Plan, connection: Connection, call: Cue, traffic: Iterable[Piece | Strand], sent: Cues
) -> Iterator[Request]:
    """A connection on which nothing was said has one too, so that nothing may be.

    The client's pieces are added to `sent`.
    """

    def begun(first: Exchange, start: int, end: int) -> Request:
        span, took = Span(start, end), max(plan.time_at(end) - plan.time_at(start), 0)
        while turns and turns[0] < start:
            turns.popleft()
        heard_at, reply = turns[0] if turns else NEVER, Reply([first])
        return Request(call.connection, connection.name, span, took, first.route, reply, heard_at)

    request, turns = None, deque[int]()
    for exchange, start, end, _ in cut(_noting(traffic, call, sent, turns)):
        if request and not exchange.request:
            request.reply.parts.append(exchange)
            continue
        if request:
            yield request
        request = begun(exchange, start, end)
    yield request or begun(Exchange(b"", b""), call.position, call.position)


def _cues(call: Cue, sent: Cues, numbers: Sequence[int], sizes: Sequence[int]) -> Iterator[Cue]:
    """Each piece that the program read is one, or several where it held several requests.

    `numbers` and `sizes` are those of the requests.
    """
    if not stream_of(call.connection):
        yield call if sizes[0] else call._replace(exchange=numbers[0])
    unsent = (request for request in zip(numbers, sizes, strict=True) if request[1])
    exchange = rest = 0
    for piece in sent:
        if not (size := piece.size):
            yield piece
            return
        while size:
            if not rest:
                exchange, rest = next(unsent)
            part = min(size, rest)
            yield Cue(*piece[:4], exchange, rest, part)
            size, rest = size - part, rest - part

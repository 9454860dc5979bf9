"""What the recorded peers did: the script that every steady replay of a recording follows."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from ipaddress import IPv6Address
from itertools import accumulate, chain
from typing import NamedTuple

from overdub.abi.traffic import TrafficKind
from overdub.explorer.compare.baseline import Baseline
from overdub.explorer.compare.connections import Connection, Piece, connections, pieces, placed
from overdub.explorer.engine.driver import Driver
from overdub.explorer.model.options import Comparison
from overdub.explorer.model.report import Role
from overdub.explorer.protocols.decoder import Side
from overdub.explorer.protocols.exchange import Exchange
from overdub.explorer.protocols.question import Question
from overdub.explorer.protocols.upstream import Upstream
from overdub.explorer.steady.aliases import long_words
from overdub.explorer.steady.replies import Reply

NEVER = 1 << 32
"""A position after every step."""


class Span(NamedTuple):
    first: int
    last: int


class Cue(NamedTuple):
    """Something that a client did, or a signal."""

    position: int
    time: int
    kind: TrafficKind
    connection: int
    exchange: int = -1
    value: int = 0
    """For a call, the recorded object. For bytes, how many of the request were still to come."""
    size: int = 0


@dataclass(slots=True)
class Request:
    """A client's exchange. One with no request stands for a greeting."""

    connection: int
    name: str
    span: Span
    took: int
    """Nanoseconds from its first byte to the last of its answer."""
    reply: Reply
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


class Answer(NamedTuple):
    """An upstream's, with the positions of the question and of itself, and its time."""

    question: Question
    data: bytes
    asked: int
    answered: int
    time: int
    connection: int


@dataclass
class Server:
    """All connections to one upstream."""

    address: str
    datagrams: bool
    upstream: Upstream
    answers: list[Answer] = field(default_factory=list)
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

    def __init__(self, driver: Driver, baseline: Baseline, comparison: Comparison) -> None:
        plan, recording = driver.plan, driver.recording
        self.status = recording.status
        self.end = recording.facts.monotonic + recording.duration
        self.requests: list[Request] = []
        """In the order of their beginnings."""
        self.servers: dict[str, Server] = {}
        self.called: dict[int, str] = {}
        """The server of each recorded connection to one."""
        self.played: set[int] = set()
        """The recorded sockets whose peers it has."""

        openings = plan.openings()
        drafts: list[tuple[Cue, Request | None]] = []
        for one in connections(plan):
            if not (opening := openings.get(one.number)):
                continue
            traffic = list(pieces(plan, one, baseline))
            if one.role is Role.UPSTREAM:
                self._learn_server(one, traffic, comparison)
            else:
                number = 2 * len(self.played) + 1
                call = Cue(opening.position, opening.time, TrafficKind.CALL, number, -1, one.number)
                requests = _requests(one, number, traffic) or [_silence(one, call)]
                drafts += _cues(call, requests, traffic)
                self.requests += requests
            self.played.add(one.number)

        self.requests.sort(key=lambda request: request.span.first)
        for number, request in enumerate(self.requests):
            request.number = number
        self.cues = sorted(cue._replace(exchange=to.number if to else -1) for cue, to in drafts)
        self.cue_counts = Counter(cue.connection for cue in self.cues)
        self.answered = sorted(
            (request.span.last, request.number) for request in self.requests if request.is_answered
        )
        for server in self.servers.values():
            server.answers.sort(key=lambda answer: answer.asked)

    @cached_property
    def sent_words(self) -> set[bytes]:
        """Of what the peers send. Any other fresh value is never sent back."""
        answers = (one.data for server in self.servers.values() for one in server.answers)
        found: set[bytes] = set()
        for data in chain((request.data for request in self.requests), answers):
            found |= long_words(data)
        return found

    @property
    def overlaps(self) -> bool:
        """Whether the recorded program ever had two requests open."""
        ends = accumulate((request.span.last for request in self.requests), max)
        return any(
            later.span.first < end for end, later in zip(ends, self.requests[1:], strict=False)
        )

    def _learn_server(
        self, connection: Connection, traffic: Sequence[Piece], comparison: Comparison
    ) -> None:
        server = Server(connection.address, connection.datagram, Upstream(comparison.ignores_field))
        server = self.servers.setdefault(server.key, server)
        self.called[connection.number] = server.key
        server.objects.append(connection.number)
        said = [piece for piece in traffic if piece.data]
        server.greets |= bool(said) and said[0].side is Side.SERVER
        server.mute &= all(piece.side is Side.CLIENT for piece in said)

        observer, asked = server.upstream.observer(connection.datagram), []
        for piece in traffic:
            side, data = piece.side, piece.data
            asked += observer.feed(side, data) if data else observer.close(side)
        questions, answers = _Offsets(said, Side.CLIENT), _Offsets(said, Side.SERVER)
        for question, data, request_end, answer_end in (*asked, *observer.finish()):
            put = questions.piece_before(request_end) or traffic[0]
            got = max(answers.piece_before(answer_end) or put, put)
            when = put.position, got.position, got.time
            server.answers.append(Answer(question, data, *when, connection.number))


class _Offsets:
    def __init__(self, traffic: Sequence[Piece], side: Side) -> None:
        self._pieces = [piece for piece in traffic if piece.side is side]
        self._ends = list(accumulate(len(piece.data) for piece in self._pieces))

    def piece_before(self, offset: int) -> Piece | None:
        at = bisect_left(self._ends, offset)
        return self._pieces[at] if at < len(self._pieces) else None


def _requests(connection: Connection, number: int, traffic: Sequence[Piece]) -> list[Request]:
    times = {piece.position: piece.time for piece in traffic}
    requests: list[Request] = []
    for exchange, start, end, _ in placed(traffic):
        if exchange.request or not requests:
            span, took = Span(start, end), max(times[end] - times[start], 0)
            requests.append(Request(number, connection.name, span, took, Reply()))
        requests[-1].reply.parts.append(exchange)
    return requests


def _silence(connection: Connection, call: Cue) -> Request:
    """Stands for a connection on which nothing was said, so that nothing may be."""
    span, reply = Span(call.position, call.position), Reply([Exchange(b"", b"")])
    return Request(call.connection, connection.name, span, 0, reply)


def _cues(
    call: Cue, requests: Sequence[Request], traffic: Sequence[Piece]
) -> Iterator[tuple[Cue, Request | None]]:
    """Each piece that the program read is one, or several where it held several requests."""
    yield call, requests[0] if requests and not requests[0].data else None
    unsent = (request for request in requests if request.data)
    request, rest = None, 0
    for position, time, _, side, data in traffic:
        if side is Side.SERVER:
            continue
        cue, size = Cue(position, time, TrafficKind.BYTES, call.connection), len(data)
        if not size:
            yield cue._replace(kind=TrafficKind.SHUTDOWN), None
            return
        while size:
            if not rest:
                request = next(unsent)
                rest = len(request.data)
            part = min(size, rest)
            yield cue._replace(value=rest, size=part), request
            size, rest = size - part, rest - part

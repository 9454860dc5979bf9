"""Compares what was asked of the upstreams, in a replay that kept the recorded order."""

from array import array
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest

from overdub.explorer.compare.answers import compare_fields
from overdub.explorer.compare.connections import Piece, Placed, Strand, placed, split
from overdub.explorer.compare.switched import excess, misfit
from overdub.explorer.compare.tally import MAX_LISTED, Tally
from overdub.explorer.model.options import Comparison
from overdub.explorer.protocols.decoder import Side
from overdub.explorer.protocols.exchange import Exchange
from overdub.explorer.protocols.grpc import TIMEOUT
from overdub.explorer.protocols.http2 import Http2Exchange
from overdub.explorer.protocols.http_script import http_question
from overdub.explorer.protocols.multiplex import Demultiplexer
from overdub.explorer.protocols.question import Question
from overdub.explorer.protocols.upstream import Upstream

_MAX_UNPAIRED = 10 * MAX_LISTED


def asks_the_same(
    recorded: Iterable[Piece], replayed: Iterable[Piece], comparison: Comparison
) -> bool:
    """Whether each HTTP request means what the recorded one in its place, or on its stream, did."""
    before, after = Demultiplexer(), Demultiplexer()
    unpaired: dict[tuple[int, bool], deque[Exchange]] = {}
    for pair in zip_longest(placed(recorded, switch=before), placed(replayed, switch=after)):
        for is_new, one in ((bool(at), one.exchange) for at, one in enumerate(pair) if one):
            stream = one.stream if isinstance(one, Http2Exchange) else 0
            if not (others := unpaired.get((stream, not is_new))):
                unpaired.setdefault((stream, is_new), deque()).append(one)
                continue
            if not _means_the_same(others.popleft(), one, comparison):
                return False
            if not others:
                del unpaired[stream, not is_new]
    faults = ((excess(one, Side.CLIENT), misfit(one, Side.CLIENT)) for one in (before, after))
    return not unpaired and len(set(faults)) == 1


def swaps_streams(
    recorded: Iterable[Piece], replayed: Iterable[Piece], comparison: Comparison
) -> bool:
    """Whether an HTTP/2 request has taken the stream of another, and so has got its answer."""

    def questions(traffic: Iterable[Piece]) -> set[tuple[int, int]]:
        strands = (one for one in split(traffic, Demultiplexer()) if isinstance(one, Strand))
        found = ((one.stream, one.placed().exchange) for one in strands)
        return {
            (stream, hash(http_question(exchange.described(descriptors), comparison)))
            for stream, exchange in found
        }

    descriptors = comparison.descriptor_sets
    old, new = questions(recorded), questions(replayed)
    return not {one for _, one in old - new}.isdisjoint(one for _, one in new - old)


def _means_the_same(one: Exchange, other: Exchange, comparison: Comparison) -> bool:
    if one.request == other.request:
        return True
    if one.protocol != other.protocol or one.protocol not in ("http", "http2", "websocket"):
        return False
    fields = [each.described(comparison.descriptor_sets).request_fields() for each in (one, other)]
    if all(TIMEOUT in some for some in fields):
        fields[0][TIMEOUT] = fields[1][TIMEOUT]
    return "bytes" not in fields[0] and not compare_fields(fields[0], fields[1], comparison).changes


@dataclass(slots=True)
class _Request:
    address: str
    title: str
    added: bool
    position: int
    task: int


class Requests:
    """Keeps the requests that only one of the runs made, on whichever connection."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._unpaired: dict[int, list[_Request]] = {}
        self._held = self._unlisted = 0

    def compare(self, address: str, recorded: Iterable[Piece], replayed: Iterable[Piece]) -> None:
        for pair in zip_longest(self._questions(recorded), self._questions(replayed)):
            for added, found in enumerate(pair):
                if found:
                    question, position, task = found
                    request = _Request(address, question.title, bool(added), position, task)
                    self._note(hash((address, question)), request)

    def __bool__(self) -> bool:
        return bool(self._unpaired)

    def report(self, clients: Iterable[Placed], tally: Tally) -> None:
        requests = [request for alike in self._unpaired.values() for request in alike]
        requests.sort(key=lambda request: request.position)
        for request, during in zip(requests, _causes(requests, clients), strict=True):
            (tally.added if request.added else tally.dropped)(
                request.address, request.title, during
            )
        tally.unlisted(self._unlisted)

    def _questions(self, pieces: Iterable[Piece]) -> Iterator[tuple[Question, int, int]]:
        """Each with the position and the task of the piece in which it ended."""
        observer, sent = Upstream(self._comparison).observer(), 0
        ends, positions, tasks = array("Q"), array("Q"), array("Q")
        for piece in chain(pieces, [None]):
            if not piece:
                found = observer.finish()
            elif not piece.data:
                found = observer.close(piece.side)
            else:
                if piece.side is Side.CLIENT:
                    sent += len(piece.data)
                    ends.append(sent)
                    positions.append(piece.position)
                    tasks.append(piece.task)
                found = observer.feed(piece.side, piece.data)
            for asked in found:
                if (at := bisect_left(ends, asked.request_end)) < len(ends):
                    yield asked.question, positions[at], tasks[at]

    def _note(self, key: int, request: _Request) -> None:
        alike = self._unpaired.get(key)
        if alike and alike[0].added != request.added:
            alike.pop()
            self._held -= 1
            if not alike:
                del self._unpaired[key]
        elif self._held < _MAX_UNPAIRED:
            self._unpaired.setdefault(key, []).append(request)
            self._held += 1
        else:
            self._unlisted += 1


def _causes(requests: list[_Request], clients: Iterable[Placed]) -> Iterator[str | None]:
    """The one client's request that was open, or else the one that the same task had read."""
    positions = [request.position for request in requests]
    found: dict[tuple[int, bool], str | None] = {}
    for client in clients:
        if client.exchange.request:
            first, end = bisect_left(positions, client.start), bisect_right(positions, client.end)
            for index in range(first, end):
                for key in {(index, False), (index, requests[index].task == client.task)}:
                    found[key] = None if key in found else client.exchange.title
    return (found.get((index, True)) or found.get((index, False)) for index in range(len(requests)))

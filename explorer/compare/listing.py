"""Lists the exchanges of a recording."""

import heapq
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, count
from operator import attrgetter

from overdub.explorer.compare.baseline import Baseline, new_baseline
from overdub.explorer.compare.connections import (
    Connection,
    Piece,
    Placed,
    connections,
    pieces,
    placed,
)
from overdub.explorer.compare.streams import as_text
from overdub.explorer.engine.driver import driving
from overdub.explorer.engine.watch import Watch
from overdub.explorer.model.descriptors import read_descriptor_sets
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.model.masking import mask_request, quote_field
from overdub.explorer.model.report import Role
from overdub.explorer.plan.plan import Plan
from overdub.explorer.protocols.exchange import Exchange
from overdub.explorer.protocols.fields import Fields, bytes_of
from overdub.explorer.protocols.multiplex import Demultiplexer
from overdub.explorer.sandbox.tree import recorded_tree
from overdub.explorer.tls.session import Session
from overdub.logfmt import BadInput, OverdubError, Recording


@dataclass(frozen=True)
class RecordedExchange:
    event: int
    """The number of the event with its first byte."""
    time: float
    """Of that event, in seconds since the start."""
    seconds: float
    """From its first byte to its last."""
    task: int
    role: Role
    connection: str
    protocol: str
    request: str
    route: str
    request_fields: dict[str, str]
    answer_fields: dict[str, str]


def exchanges(
    recording: Recording | str | os.PathLike[str],
    search: str | None = None,
    *,
    role: Role | None = None,
    show_secrets: bool = False,
    descriptor_sets: Iterable[str | os.PathLike[str]] = (),
    timeout: float | None = None,
) -> Iterator[RecordedExchange]:
    """Yield the exchanges in the order in which they began. It takes an exact replay.

    `search` is a regular expression, for the request's title or any "field=value" of either side.
    """
    try:
        pattern = None if search is None else re.compile(search)
    except (re.error, OverflowError, RecursionError) as error:
        raise BadInput(f"--search {search!r} is not a regular expression: {error}") from None
    descriptors = read_descriptor_sets(descriptor_sets)
    if not isinstance(recording, Recording):
        recording = Recording(recording)
    start = recording.start
    with driving(recording, recorded_tree(recording), Watch(timeout, None)) as driver:
        plan = driver.plan
        try:
            baseline = new_baseline(driver, {one.number: 0 for one in connections(plan, role)})
        except Inconclusive as error:
            raise OverdubError(str(error)) from None
        for connection, one in in_order(plan, baseline, role):
            began, ended = plan.time_at(one.start), plan.time_at(one.end)
            exchange = one.exchange.described(descriptors)
            found = RecordedExchange(
                plan.event_number(one.start),
                (began - start) / 1e9,
                max(0, ended - began) / 1e9,
                one.task,
                connection.role,
                connection.name,
                exchange.protocol,
                *names_of(exchange, baseline.tls.get(connection.number), show_secrets),
                _texts(exchange.request_fields(), show_secrets),
                _texts(exchange.answer_fields(), show_secrets),
            )
            if not pattern or _matches(found, pattern):
                yield found


def in_order(
    plan: Plan, baseline: Baseline, role: Role | None
) -> Iterator[tuple[Connection, Placed]]:
    """Only the connections that are open at one time are being cut."""
    heap: list[tuple[int, int, Placed, Connection, Iterator[Placed]]] = []
    serials = count()

    def advance(connection: Connection, rest: Iterator[Placed]) -> None:
        if one := next(rest, None):
            heapq.heappush(heap, (one.start, next(serials), one, connection, rest))

    def up_to(position: float) -> Iterator[tuple[Connection, Placed]]:
        while heap and heap[0][0] < position:
            *_, one, connection, rest = heapq.heappop(heap)
            yield connection, one
            advance(connection, rest)

    for connection in connections(plan, role):
        yield from up_to(plan.created(connection.number))
        advance(connection, _by_start(pieces(plan, connection, baseline), connection.datagram))
    yield from up_to(float("inf"))


def _by_start(traffic: Iterator[Piece], datagrams: bool) -> Iterator[Placed]:
    switch = Demultiplexer()
    for one in (found := placed(traffic, datagrams, switch)):
        yield from sorted(chain([one], found), key=attrgetter("start")) if switch.http2 else [one]


def names_of(exchange: Exchange, session: Session | None, show_secrets: bool) -> tuple[str, str]:
    asked = exchange.request_at + len(exchange.request)
    if session and session.opaque and asked > session.starts[0]:
        return f"(TLS with no plaintext: {session.opaque})", "(TLS)"
    return mask_request(exchange.title, show_secrets), mask_request(exchange.route, show_secrets)


def _texts(fields: Fields, show_secrets: bool) -> dict[str, str]:
    values = ((path, bytes_of(value)) for path, value in fields.items())
    return {path: as_text(quote_field(path, v, 0, len(v), show_secrets)) for path, v in values}


def _matches(found: RecordedExchange, pattern: re.Pattern[str]) -> bool:
    fields = *found.request_fields.items(), *found.answer_fields.items()
    return any(map(pattern.search, (found.request, *(f"{path}={text}" for path, text in fields))))

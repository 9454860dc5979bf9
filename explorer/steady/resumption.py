"""The connections that were open at a snapshot, so that the recording lacks their beginnings."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from functools import partial
from itertools import dropwhile
from typing import NamedTuple

from overdub.explorer.compare.baseline import Baseline
from overdub.explorer.compare.connections import Connection, Piece, connections, pieces
from overdub.explorer.model.report import Role
from overdub.explorer.plan.plan import Opening, Plan
from overdub.explorer.protocols.decoder import Side


class Beginning(NamedTuple):
    """Of a connection that was made after the first client, as a lazy pool makes them."""

    address: str
    local: bytes
    traffic: Sequence[Piece]


def from_next_request(traffic: Iterable[Piece]) -> Iterator[Piece]:
    """What its server sends before that answers a request which is not known."""
    return dropwhile(lambda piece: piece.side is Side.SERVER, traffic)


def unbegun(plan: Plan) -> set[str]:
    """The upstreams to which the log holds no connection from its beginning."""
    openings = plan.openings()
    resumed = {
        one.address for one, opening in _calls(plan, openings) if plan.restores(opening.position)
    }
    return resumed - {one.address for one, _ in _whole(plan, openings)}


def beginnings(plan: Plan, baseline: Baseline, addresses: Set[str]) -> list[Beginning]:
    """Of the connections to those upstreams, but for any with TLS."""
    return [
        Beginning(one.address, opening.local, list(up_to_last_answer(pieces(plan, one, baseline))))
        for one, opening in _whole(plan, plan.openings())
        if one.address in addresses and one.number not in baseline.tls
    ]


def models(
    plan: Plan, baseline: Baseline, openings: Mapping[int, Opening], earlier: Iterable[Beginning]
) -> dict[int, Iterable[Piece]]:
    """For each that leads to an upstream, traffic whose greeting and login stand for its own.

    That is its own beginning, if the start-up holds it.
    """
    known: dict[tuple[str, bytes], Callable[[], Iterable[Piece]]] = {}
    for one, opening in _whole(plan, openings):
        for local in (opening.local, b""):
            known.setdefault((one.address, local), partial(pieces, plan, one, baseline))
    for address, own, traffic in earlier:
        for local in (own, b""):
            known.setdefault((address, local), partial(iter, traffic))
    return {
        one.number: up_to_last_answer(model())
        for one, opening in _calls(plan, openings)
        if plan.restores(opening.position)
        and (model := known.get((one.address, opening.local)) or known.get((one.address, b"")))
    }


def _calls(plan: Plan, openings: Mapping[int, Opening]) -> Iterator[tuple[Connection, Opening]]:
    for one in connections(plan, Role.UPSTREAM):
        if (opening := openings.get(one.number)) and not one.datagram:
            yield one, opening


def _whole(plan: Plan, openings: Mapping[int, Opening]) -> Iterator[tuple[Connection, Opening]]:
    for one, opening in _calls(plan, openings):
        if not plan.restores(opening.position) and plan.objects[one.number].output_size:
            yield one, opening


def up_to_last_answer(traffic: Iterable[Piece]) -> Iterator[Piece]:
    held: list[Piece] = []
    for piece in traffic:
        held.append(piece)
        if piece.side is Side.SERVER and piece.data:
            yield from held
            held.clear()

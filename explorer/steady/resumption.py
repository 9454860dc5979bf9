"""The connections that were open at a snapshot, so that the recording lacks their beginnings."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import dropwhile

from overdub.explorer.compare.connections import Connection, Piece, connections
from overdub.explorer.model.report import Role
from overdub.explorer.plan.plan import Opening, Plan
from overdub.explorer.protocols.decoder import Side


def from_next_request(traffic: Iterable[Piece]) -> Iterator[Piece]:
    """What its server sends before that answers a request which is not known."""
    return dropwhile(lambda piece: piece.side is Side.SERVER, traffic)


def models(plan: Plan, openings: Mapping[int, Opening]) -> dict[int, Connection]:
    """For each that leads to an upstream, a whole one whose greeting and login stand for its own.

    That is its own beginning, if the start-up holds it.
    """
    whole: dict[tuple[str, bytes], Connection] = {}
    resumed = []
    for one in connections(plan, Role.UPSTREAM):
        if (opening := openings.get(one.number)) and not one.datagram:
            if plan.restores(opening.position):
                resumed.append((one, opening.local))
            elif plan.objects[one.number].output_size:
                whole.setdefault((one.address, opening.local), one)
                whole.setdefault((one.address, b""), one)
    found = (
        (one, whole.get((one.address, local)) or whole.get((one.address, b"")))
        for one, local in resumed
    )
    return {one.number: model for one, model in found if model}


def up_to_last_answer(traffic: Iterable[Piece]) -> Iterator[Piece]:
    held: list[Piece] = []
    for piece in traffic:
        held.append(piece)
        if piece.side is Side.SERVER and piece.data:
            yield from held
            held.clear()

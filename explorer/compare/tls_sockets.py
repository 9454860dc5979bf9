"""What a plan alone tells of TLS: the peers' hellos are in it."""

from collections.abc import Container, Iterator
from itertools import islice
from typing import NamedTuple

from overdub.explorer.compare.connections import Connection, connections
from overdub.explorer.plan.plan import Plan
from overdub.explorer.protocols.decoder import Side
from overdub.explorer.tls.records import ALERT, hello_offset, is_past_prelude

_MAX_CALLS = 256
"""That a socket may see before its hello."""


class PeerHello(NamedTuple):
    offset: int
    """In the socket's input."""
    position: int
    """Of the step that read its first bytes."""


def peer_hello(plan: Plan, connection: Connection) -> PeerHello | None:
    if connection.datagram:
        return None
    heard = bytearray()
    for position, _, _, _, data in islice(plan.traffic(connection.number), _MAX_CALLS):
        if data:
            heard += data
            if (offset := hello_offset(heard, connection.peer_side)) is not None:
                return PeerHello(offset, position)
            if is_past_prelude(heard):
                break
    return None


def tls_sockets(plan: Plan) -> Iterator[Connection]:
    """Those on which the peer sent a hello."""
    return (one for one in connections(plan) if peer_hello(plan, one))


def suspects(plan: Plan, numbers: Container[int]) -> dict[Connection, PeerHello | None]:
    """Those of the sockets that may carry TLS."""
    hellos = ((one, peer_hello(plan, one)) for one in connections(plan) if one.number in numbers)
    return {one: hello for one, hello in hellos if hello or _may_be_refused(plan, one)}


def _may_be_refused(plan: Plan, connection: Connection) -> bool:
    """Whether an upstream met the program's first write with an alert, or with nothing."""
    if connection.datagram or connection.own_side is Side.SERVER:
        return False
    answers = (data for *_, data in islice(plan.traffic(connection.number), _MAX_CALLS) if data)
    return next(answers, bytes([ALERT]))[0] == ALERT

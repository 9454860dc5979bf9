"""Writes a recording's connections as a packet capture, with the secrets of their TLS."""

import socket
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from heapq import merge
from ipaddress import IPv4Address, IPv6Address, ip_address
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

from overdub.explorer.compare.baseline import new_baseline
from overdub.explorer.compare.connections import Connection, Piece, connections, wire_pieces
from overdub.explorer.compare.streams import join
from overdub.explorer.engine.driver import driving
from overdub.explorer.engine.watch import Watch
from overdub.explorer.host.destinations import check_destinations, check_writable, write_privately
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.model.report import Role
from overdub.explorer.plan.plan import Opening
from overdub.explorer.protocols import pcapng
from overdub.explorer.protocols.decoder import Side
from overdub.explorer.protocols.pcapng import Endpoint, Flow
from overdub.explorer.sandbox.tree import recorded_tree
from overdub.explorer.tls.session import Session
from overdub.logfmt import OverdubError, Recording

_FIRST_FREE_PORT, _FREE_PORTS = 49152, 16384
_HOST_IN_SOCKADDR: dict[int, slice] = {socket.AF_INET: slice(4, 8), socket.AF_INET6: slice(8, 24)}


class Captured(NamedTuple):
    connections: int
    opaque: list[str]
    """For each TLS connection whose plaintext is not known, the reason."""


def write_capture(recording: Recording, path: str, role: Role | None = None) -> Captured:
    """It takes an exact replay. Only the file's owner may read it."""
    check_destinations({"the capture": path})
    check_writable(path)
    with driving(recording, recorded_tree(recording), Watch(None, None)) as driver:
        plan = driver.plan
        chosen, openings = list(connections(plan, role)), plan.openings()
        try:
            baseline = new_baseline(driver, {one.number: 0 for one in chosen})
        except Inconclusive as error:
            raise OverdubError(str(error)) from None
        epoch = recording.facts.realtime - recording.facts.monotonic
        flows = (
            _packets(one, openings.get(one.number), wire_pieces(plan, one, baseline.spool), epoch)
            for one in chosen
        )
        packets = map(itemgetter(1), merge(*flows, key=itemgetter(0)))
        blocks = chain(pcapng.header(_key_log(baseline.tls.values())), packets)
        write_privately(path, join(blocks, sys.maxsize))
    return Captured(len(chosen), [one.opaque for one in baseline.tls.values() if one.opaque])


def _key_log(sessions: Iterable[Session]) -> bytes:
    return "".join(
        f"{label} {session.random.hex()} {secret.hex()}\n"
        for session in sessions
        for label, secret in session.secrets.items()
    ).encode()


def _packets(
    connection: Connection, opening: Opening | None, traffic: Iterable[Piece], epoch: int
) -> Iterator[tuple[int, bytes]]:
    """Each with its position in the plan."""
    flow = Flow(*_endpoints(connection, opening), connection.number, connection.name)
    if opening and not connection.datagram:
        yield from ((opening.position, one) for one in flow.open(epoch + opening.time))
    for position, time, _, side, data in traffic:
        if not connection.datagram:
            yield from ((position, one) for one in flow.send(epoch + time, side, data))
        elif data:
            yield position, flow.datagram(epoch + time, side, data)


def _endpoints(connection: Connection, opening: Opening | None) -> tuple[Endpoint, Endpoint]:
    """The client's and the server's. One that is not known has no host, and a port of its own."""
    if not opening:
        client, server = None, _named(connection.address)
    elif connection.own_side is Side.CLIENT:
        client, server = _endpoint(opening.local), _endpoint(opening.peer)
    else:
        client, server = _endpoint(opening.peer), _endpoint(opening.local)
    known = client or server
    nowhere = type(known.host)(0) if known else IPv4Address(0)
    client = client or Endpoint(nowhere, _FIRST_FREE_PORT + connection.number % _FREE_PORTS)
    server = server or Endpoint(nowhere, _FIRST_FREE_PORT - 1)
    if server.host.version != client.host.version:  # A listener on all addresses of both kinds.
        server = server._replace(host=nowhere)
    return client, server


def _endpoint(sockaddr: bytes) -> Endpoint | None:
    where = _HOST_IN_SOCKADDR.get(int.from_bytes(sockaddr[:2], "little"))
    if not where or len(sockaddr) < where.stop:
        return None
    host = ip_address(sockaddr[where])
    mapped = host.ipv4_mapped if isinstance(host, IPv6Address) else None
    return Endpoint(mapped or host, int.from_bytes(sockaddr[2:4]))


def _named(address: str) -> Endpoint | None:
    host, _, port = address.rpartition(":")
    with suppress(ValueError):
        return Endpoint(ip_address(host.strip("[]")), int(port) & 0xFFFF)
    return None

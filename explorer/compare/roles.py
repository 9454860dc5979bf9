"""Tells a program's clients from its upstreams."""

import re
from collections.abc import Iterator

from overdub.abi.plan import ObjectFlags, ObjectKind
from overdub.explorer.model.report import Role
from overdub.explorer.plan.plan import Plan, PlanObject

KERNEL = "netlink"
_SERIAL = re.compile(r" \(\d+\)$")


def address_of(name: str) -> str:
    return _SERIAL.sub("", name)


def role_of(plan: Plan, item: PlanObject) -> Role | None:
    """None for an inherited connection, whose other end may be either."""
    if item.flags & ObjectFlags.ACCEPTED:
        return Role.CLIENT
    if item.flags & ObjectFlags.CONNECTED or address_of(item.name) == KERNEL:
        return Role.UPSTREAM
    if item.flags & ObjectFlags.DATAGRAM and (first := next(plan.traffic(item.number), None)):
        return Role.UPSTREAM if first[4] is None else Role.CLIENT
    return None


def outside_clients(plan: Plan) -> Iterator[int]:
    """The numbers of the accepted connections whose other end was not recorded."""
    sockets = plan.objects.of_kinds(ObjectKind.SOCKET)
    return (one.number for one in sockets if ObjectFlags.ACCEPTED in one.flags and not one.peer)

"""Tells the netlink requests that change nothing, as getaddrinfo's for the local addresses."""

import re
import struct

NAME = re.compile(r"netlink( \(\d+\))?")
"""What the planner calls such a socket."""

_HEADER = struct.Struct("=IHH8x")
_DUMP = 0x300


def only_asks(requests: bytes) -> bool:
    at = 0
    while at + _HEADER.size <= len(requests):
        size, kind, flags = _HEADER.unpack_from(requests, at)
        # Of the routing messages, every fourth kind only reads.
        if size < _HEADER.size or kind % 4 != 2 or flags & _DUMP != _DUMP:
            return False
        at += (size + 3) & ~3
    return at >= len(requests)

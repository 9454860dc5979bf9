"""Who is at the other end of a connection on loopback."""

import socket
import sys
from contextlib import suppress

_ESTABLISHED = "01"
_TABLES = {"/proc/net/tcp": b"", "/proc/net/tcp6": bytes(10) + b"\xff\xff"}
"""With what each puts before an IPv4 address."""


def peer_user(stream: socket.socket) -> int | None:
    """Return the user who made the other socket, or None if it is gone."""
    for table, prefix in _TABLES.items():
        with suppress(OSError), open(table) as rows:
            ends = [_spelled(prefix, *end) for end in (stream.getpeername(), stream.getsockname())]
            for row in map(str.split, rows):
                if row[1:4] == [*ends, _ESTABLISHED]:
                    return int(row[7])
    return None


def _spelled(prefix: bytes, host: str, port: int) -> str:
    address = prefix + socket.inet_aton(host)
    words = (
        int.from_bytes(address[at : at + 4], sys.byteorder) for at in range(0, len(address), 4)
    )
    return "".join(f"{word:08X}" for word in words) + f":{port:04X}"

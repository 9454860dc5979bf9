"""Gives a live program's sockets their addresses, with the user's rights and the host's paths."""

import ctypes
import errno
import os
import socket
import stat
import struct
from contextlib import suppress
from typing import Self

_LOCAL = struct.pack("<H", socket.AF_UNIX)
_libc = ctypes.CDLL(None, use_errno=True)


class Network:
    """Addresses are raw, in any family. The files of local sockets are removed on exit."""

    def __init__(self) -> None:
        self._made: dict[bytes, os.stat_result] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for path, status in self._made.items():
            with suppress(OSError):
                if os.path.samestat(os.lstat(path), status):
                    os.unlink(path)

    def bind(self, fd: int, address: bytes) -> int:
        """Return 0 or an errno."""
        path = address[2:].partition(b"\0")[0] if address.startswith(_LOCAL) else b""
        if path:
            _remove_if_abandoned(path)
        if _libc.bind(fd, address, len(address)):
            return ctypes.get_errno()
        if path:
            self._made[path] = os.lstat(path)
        return 0

    def connect(self, fd: int, address: bytes) -> int:
        """Return 0 or an errno."""
        return ctypes.get_errno() if _libc.connect(fd, address, len(address)) else 0


def _remove_if_abandoned(path: bytes) -> None:
    """A server that crashed leaves its socket's file, and its own unlink stays in the sandbox."""
    # A datagram probe tells a bound socket of any type from none, and no server sees it.
    with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        if stat.S_ISSOCK(os.lstat(path).st_mode) and probe.connect_ex(path) == errno.ECONNREFUSED:
            os.unlink(path)

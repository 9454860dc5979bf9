"""Makes a live program's sockets and gives them their addresses, with that program's rights."""

import ctypes
import errno
import os
import socket
import stat
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from overdub.explorer.live.actor import Actor
from overdub.explorer.sandbox.layers import opened

_LOCAL = struct.pack("<H", socket.AF_UNIX)
_UNCHANGED = 2**32 - 1
_libc = ctypes.CDLL(None, use_errno=True)


class Network:
    """Addresses are raw, in any family. The files of local sockets are removed on exit.

    A call that fails raises OSError.
    """

    def __init__(self) -> None:
        self._made: dict[bytes, os.stat_result] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for path in list(self._made):
            self.remove(path)

    def open(self, actor: Actor, family: int, kind: int, protocol: int) -> socket.socket:
        made = actor.run(lambda _: socket.socket(family, kind, protocol))
        made.setblocking(False)
        return made

    def bind(self, actor: Actor, fd: int, address: bytes) -> None:
        path = _path_in(address)

        def act(_: bool) -> None:
            if path:
                _remove_if_abandoned(path)
            _call(_libc.bind, fd, address)
            if path:
                self._made[os.path.join(actor.directory, path)] = os.lstat(path)

        actor.run(act)

    def connect(self, actor: Actor, fd: int, address: bytes) -> None:
        path = _path_in(address)

        def act(has_more_rights: bool) -> None:
            if path and has_more_rights and os.path.join(actor.directory, path) not in self._made:
                _require_public(path)
            _call(_libc.connect, fd, address)

        actor.run(act)

    def set_rights(self, path: bytes, mode: int, uid: int, gid: int) -> None:
        """Change the file of a socket that was bound here."""
        with suppress(OSError, KeyError), opened(os.fsdecode(path), os.O_PATH) as fd:
            if not os.path.samestat(os.fstat(fd), self._made[path]):
                return
            link = f"/proc/self/fd/{fd}"
            mode = os.fstat(fd).st_mode if mode == _UNCHANGED else mode
            try:
                os.chown(link, -1, gid)
            except OSError:
                mode &= ~stat.S_IRWXG | mode << 3  # Another group gets what anyone does.
            os.chmod(link, mode & 0o777)
            os.chown(link, uid, -1)

    def remove(self, path: bytes) -> None:
        """Likewise."""
        with suppress(OSError, KeyError):
            if os.path.samestat(self._made.pop(path), os.lstat(path)):
                os.unlink(path)


def _call(function: Callable[[int, bytes, int], int], fd: int, address: bytes) -> None:
    if function(fd, address, len(address)):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _path_in(address: bytes) -> bytes:
    return address[2:].partition(b"\0")[0] if address.startswith(_LOCAL) else b""


def _require_public(path: bytes) -> None:
    if not os.stat(path).st_mode & stat.S_IWOTH:
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))


def _remove_if_abandoned(path: bytes) -> None:
    """A server that crashed leaves its socket's file, and its own unlink stays in the sandbox."""
    # A datagram probe tells a bound socket of any type from none, and no server sees it.
    with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        if stat.S_ISSOCK(os.lstat(path).st_mode) and probe.connect_ex(path) == errno.ECONNREFUSED:
            os.unlink(path)

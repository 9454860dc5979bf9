"""Makes calls on the host as a task of a live program, for the kernel to judge by its rights."""

import ctypes
import errno
import os
import struct
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Self, TypeVar

from overdub.abi import live
from overdub.explorer.model.errors import Inconclusive

_Result = TypeVar("_Result")

_SETGROUPS, _SETRESUID, _SETRESGID, _SETFSUID, _SETFSGID = 116, 117, 119, 122, 123
_CAPGET, _CAPSET, _PRCTL, _UNSHARE = 125, 126, 157, 272
_CLONE_FS, _PR_SET_KEEPCAPS, _CAPABILITY_VERSION = 0x200, 8, 0x20080522
_SETS_GROUPS, _SETS_USERS = 1 << 6, 1 << 7
_EFFECTIVE, _FILE = 1, 3
_libc = ctypes.CDLL(None, use_errno=True)


@dataclass(frozen=True)
class Actor:
    """An od_actor. The ids are the real, effective, saved and file system's."""

    uids: tuple[int, ...]
    gids: tuple[int, ...]
    effective: int
    permitted: int
    umask: int
    is_first: bool
    """It is still the user that the program started as."""
    groups: tuple[int, ...]
    directory: bytes

    @classmethod
    def parse(cls, body: bytes) -> Self:
        try:
            sent = live.Actor.unpack(body)
            groups = struct.unpack_from(f"<{sent.group_count}I", body, sent.SIZE)
        except struct.error:
            raise Inconclusive("the replayer sent malformed credentials") from None
        directory = body[sent.SIZE + 4 * len(groups) :].partition(b"\0")[0]
        rights = sent.uids, sent.gids, sent.effective, sent.permitted
        return cls(*rights, sent.umask, bool(sent.is_first), groups, directory)

    def can_become(self, other: "Actor") -> bool:
        if 0 in self.uids or self.permitted & _SETS_USERS:
            return True
        return (
            set(other.uids) <= set(self.uids)
            and not other.effective & ~self.permitted
            and other.is_first <= self.is_first
            and (
                bool(self.permitted & _SETS_GROUPS)
                or (set(other.gids) <= set(self.gids) and set(other.groups) <= set(self.groups))
            )
        )

    def may_read(self, folder: str, path: str) -> bool:
        """Also true for one that could become someone else, who might."""
        if self.permitted or len({*self.uids}) > 1 or len({*self.gids}) > 1 or 0 in self.uids:
            return True
        inside = replace(self, directory=os.fsencode(folder))
        return inside.run(lambda _: os.access(path, os.R_OK))

    def run(self, action: Callable[[bool], _Result]) -> _Result:
        """Call `action` in a thread of its own: to the kernel, credentials are a thread's.

        It is told whether the thread has more rights than the task, as when only root could shed
        them.
        """
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(lambda: action(not self._enter())).result()

    def _enter(self) -> bool:
        _call(_UNSHARE, _CLONE_FS)
        os.umask(self.umask & 0o777)
        os.chdir(self.directory)
        if os.geteuid() or (self.is_first and not self.uids[_EFFECTIVE]):
            self._limit_capabilities()
            return self.is_first
        try:
            _call(_SETRESGID, *self.gids[:_FILE])
            _call(_SETGROUPS, len(self.groups), (ctypes.c_uint32 * len(self.groups))(*self.groups))
            _call(_SETFSGID, self.gids[_FILE])
            _call(_PRCTL, _PR_SET_KEEPCAPS, 1)
            _call(_SETRESUID, *self.uids[:_FILE])
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
            # This is a user namespace, which lacks those ids.
            self._limit_capabilities()
            return self.is_first
        self._limit_capabilities(_SETS_USERS)
        _call(_SETFSUID, self.uids[_FILE])
        self._limit_capabilities()
        return True

    def _limit_capabilities(self, besides: int = 0) -> None:
        header, sets = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
        _call(_CAPGET, header, sets)
        wanted = self.effective | besides
        sets[0], sets[3] = sets[1] & wanted, sets[4] & wanted >> 32
        _call(_CAPSET, header, sets)


def _call(number: int, *arguments: int | ctypes.Array[ctypes.c_uint32]) -> None:
    """The C library's own functions would change every thread."""
    words = [ctypes.c_long(word) if isinstance(word, int) else word for word in arguments]
    if _libc.syscall(ctypes.c_long(number), *words) == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

"""System calls that not every build of Python has.

conda-forge's and uv's are built for a glibc that is older than these calls, and leave them out.
"""

import ctypes
import fcntl
import os

_SYS_MEMFD_CREATE, _SYS_COPY_FILE_RANGE, _SYS_PIDFD_OPEN = 319, 326, 434
_MFD_CLOEXEC, _MFD_ALLOW_SEALING = 1, 2
_F_ADD_SEALS, _F_SEAL_SHRINK = 1033, 2

_syscall = ctypes.CDLL(None, use_errno=True).syscall
_syscall.restype = ctypes.c_long


def memfd_create(name: str, *, sealable: bool = False) -> int:
    flags = _MFD_CLOEXEC | (_MFD_ALLOW_SEALING if sealable else 0)
    return _call(_SYS_MEMFD_CREATE, name.encode(), flags)


def forbid_shrinking(memfd: int) -> None:
    fcntl.fcntl(memfd, _F_ADD_SEALS, _F_SEAL_SHRINK)


def pidfd_open(pid: int) -> int:
    return _call(_SYS_PIDFD_OPEN, pid, 0)


def copy_file_range(source: int, destination: int, count: int, source_offset: int) -> int:
    """Copy to the position of `destination`, and return how many bytes that was."""
    offset = ctypes.c_int64(source_offset)
    return _call(_SYS_COPY_FILE_RANGE, source, ctypes.byref(offset), destination, None, count, 0)


def _call(*arguments: object) -> int:
    words = [ctypes.c_long(one) if isinstance(one, int) else one for one in arguments]
    result: int = _syscall(*words)
    if result < 0:
        error = ctypes.get_errno()
        raise OSError(error, os.strerror(error))
    return result

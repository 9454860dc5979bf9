"""Reads the files under /sys that describe this machine, for a changed program that asks."""

import ctypes
import os
import stat

from overdub.explorer.sandbox.tree import within

_ACTIVE = frozenset({"/sys/kernel/debug", "/sys/kernel/tracing", "/sys/fs/pstore", "/sys/firmware"})
"""A read there may consume what it gets, or reach the hardware."""
_REGISTERS = ("config", "resource", "rom", "vpd", "eeprom", "nvmem")
"""How the names of a device's own registers and memory begin."""
_MAX_TEXT = 1 << 20
_STATFS_WORDS = 15


def is_plain_sysfs(path: str) -> bool:
    """Say whether the path, with its links followed, lies in a part of /sys that only describes."""
    real = os.path.realpath(path)
    return within(real, {"/sys"}) and not within(real, _ACTIVE) and os.path.isdir("/sys/devices")


def system_type(path: str) -> int:
    """Return the magic number of its file system, which os.statvfs leaves out, or 0."""
    fields = (ctypes.c_long * _STATFS_WORDS)()
    ctypes.CDLL(None).statfs(os.fsencode(path), fields)
    return int(fields[0])


def read_attribute(path: str) -> bytes | None:
    """Return its text, or None unless it is an attribute that anyone may read."""
    mode, name = os.stat(path).st_mode, os.path.basename(os.path.realpath(path))
    if not (stat.S_ISREG(mode) and mode & stat.S_IROTH) or name.startswith(_REGISTERS):
        return None
    fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        return os.read(fd, _MAX_TEXT)
    finally:
        os.close(fd)

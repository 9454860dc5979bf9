"""What a recording does not hold of who may do what, as this machine has it."""

import os
import pwd
from contextlib import suppress
from pathlib import Path

from overdub.abi import pack_array
from overdub.abi.control import Policy

_FREE_PORTS = Path("/proc/sys/net/ipv4/ip_unprivileged_port_start")
_USUAL_FREE_PORT = 1024


def policy_for(uid: int) -> bytes:
    """Return an od_policy for a program whose first process ran as `uid`."""
    port, groups = _USUAL_FREE_PORT, _groups(uid)
    with suppress(OSError, ValueError):
        port = int(_FREE_PORTS.read_text())
    return Policy(os.geteuid(), port, len(groups)).pack() + pack_array("I", tuple(groups))


def access_list(path: str) -> bytes:
    """Return a file's access control list as the kernel stores it; empty if it has none."""
    try:
        return os.getxattr(path, "system.posix_acl_access", follow_symlinks=False)
    except OSError:
        return b""


def _groups(uid: int) -> list[int]:
    if uid == os.geteuid():
        return os.getgroups()
    try:
        user = pwd.getpwuid(uid)
    except (KeyError, OverflowError):
        return []
    return os.getgrouplist(user.pw_name, user.pw_gid)

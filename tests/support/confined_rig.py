"""A folder of files with various owners, and tests/programs/restricted.c to try them."""

import os
import shutil
import struct
from pathlib import Path

import pytest

NOBODY, STAFF = 65534, 4242
GETPPID, SOCKET, CLOSE, SETUID = 110, 41, 3, 105
FIRST_FREE_PORT = int(Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").read_text())

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")

_FILES = {
    "public": (0o644, 0, 0),
    "secret": (0o600, 0, 0),
    "for-staff": (0o640, 0, STAFF),
    "closed/inner": (0o644, 0, 0),
    "home/own": (0o600, NOBODY, NOBODY),
    "home/roots": (0o644, 0, 0),
    "sticky/roots": (0o666, 0, 0),
    "jail/public": (0o644, 0, 0),
}
_FOLDERS = {
    "closed": (0o700, 0),
    "home": (0o755, NOBODY),
    "sticky": (0o1777, 0),
    "jail": (0o755, 0),
}


def furnish(studio, build):
    """Put the files as they first were, and return the command."""
    studio.folder.chmod(0o755)
    for name, (mode, owner) in _FOLDERS.items():
        shutil.rmtree(studio / name, ignore_errors=True)
        (studio / name).mkdir()
        _give(studio / name, mode, owner, owner)
    for name, rights in _FILES.items():
        (studio / name).unlink(missing_ok=True)
        _give(studio.write(name, f"the text of {name}"), *rights)
    (studio / "home/shortcut").symlink_to("../closed/inner")
    (studio / "made").unlink(missing_ok=True)
    if not (studio / "restricted").exists():
        shutil.copy(build("restricted.c"), studio / "restricted")
    return "./restricted"


def list_user(path, uid, permissions):
    """Give a file an access control list with an entry for one user."""
    mode, unused = path.stat().st_mode, 2**32 - 1
    entries = [
        (0x01, mode >> 6 & 7, unused),
        (0x02, permissions, uid),
        (0x04, mode >> 3 & 7, unused),
        (0x10, 6, unused),
        (0x20, mode & 7, unused),
    ]
    listed = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    try:
        os.setxattr(path, "system.posix_acl_access", listed)
    except OSError:
        pytest.skip("this file system has no access control lists")


def _give(path, mode, uid, gid):
    if os.geteuid() == 0:
        os.chown(path, uid, gid)
    path.chmod(mode)

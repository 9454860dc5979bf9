"""The system packages that building and booting a kernel take."""

import os
import shutil
from collections.abc import Mapping

from overdub.logfmt.errors import OverdubError

# Each Debian package, with a program or file that shows that it, or its like, is there.
TO_BOOT = {"qemu-system-x86": "qemu-system-x86_64"}
TO_BUILD = {
    **{name: name for name in ("make", "gcc", "flex", "bison", "bc", "patch", "perl")},
    "libelf-dev": "/usr/include/gelf.h",
    "xz-utils": "xz",
}
TO_PACKAGE = {
    **{name: name for name in ("cpio", "rsync")},
    "debhelper": "dh_builddeb",
    "dpkg-dev": "dpkg-buildpackage",
    "kmod": "kmod",
    "libssl-dev": "/usr/include/openssl/ssl.h",
}
DEBIAN_SOURCE = "/usr/src/linux-source-6.12.tar.xz"
SOURCE = {"linux-source-6.12": DEBIAN_SOURCE}


def missing(packages: Mapping[str, str]) -> list[str]:
    return [name for name, sign in packages.items() if not _exists(sign)]


def require(packages: Mapping[str, str]) -> None:
    if names := missing(packages):
        raise OverdubError(
            "some system packages are missing. On Debian, install them with:\n"
            f"    sudo apt-get install {' '.join(names)}"
        )


def _exists(sign: str) -> bool:
    return os.path.exists(sign) if os.path.isabs(sign) else bool(shutil.which(sign))

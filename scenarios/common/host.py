"""Lets a package run from the cache on a machine where it is not installed."""

import grp
import os
import pwd
import re
import zlib
from pathlib import Path

from scenarios.framework import Stage, fetch

LIBRARIES = "usr/lib/x86_64-linux-gnu"


def library_path(*packages: str) -> dict[str, str]:
    """Return the environment that supplies the libraries which `packages` need and we lack."""
    plan = fetch.call(["apt-get", "install", "--simulate", "--no-install-recommends", *packages])
    missing = sorted(re.findall(r"^Inst (lib\S+) \(", plan, re.MULTILINE))
    return {"LD_LIBRARY_PATH": str(fetch.debian(missing) / LIBRARIES)} if missing else {}


def is_root() -> bool:
    return os.geteuid() == 0


def account() -> pwd.struct_passwd:
    """Whom a server runs as. Started by root, it gives up its rights as it would in service."""
    return pwd.getpwnam("nobody") if is_root() else pwd.getpwuid(os.geteuid())


def group() -> str:
    return grp.getgrgid(account().pw_gid).gr_name


def own_folder(stage: Stage, name: str) -> Path:
    """Make a folder that belongs to `account`."""
    folder = stage.folder / name
    folder.mkdir()
    os.chown(folder, account().pw_uid, account().pw_gid)
    return folder


def compile_library(source: Path, *flags: str) -> Path:
    """Build one C file into a shared library."""

    def make(folder: Path) -> None:
        folder.mkdir()
        fetch.call(["gcc", "-O0", "-g", "-shared", "-fPIC", *flags, source, "-o", "lib.so"], folder)

    recipe = zlib.crc32(source.read_bytes() + repr(flags).encode())
    return fetch.cached(f"library-{source.stem}-{recipe:08x}", make) / "lib.so"

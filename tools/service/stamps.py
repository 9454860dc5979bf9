"""Tells, without reading a recording or a build, whether it has changed."""

import fcntl
import os
from pathlib import Path

from overdub.explorer.sandbox.layers import opened
from overdub.logfmt.recording import LOG_NAME

LIVE = "live"
"""The version of a recording that is still being made."""


def stamp(path: Path) -> str | None:
    """Something that changes whenever the recording does, or None if there is no log."""
    try:
        status = _log(path).stat()
    except OSError:
        return None
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"


def file_stamp(path: Path) -> str | None:
    """The same for a file to swap in, whose other times an archive may have set."""
    try:
        status = path.stat()
    except OSError:
        return None
    return f"{status.st_ino}-{status.st_size}-{status.st_ctime_ns}"


def version(path: Path) -> str | None:
    return LIVE if is_live(path) else stamp(path)


def is_live(path: Path) -> bool:
    """Whether it is being recorded. A recorder keeps the directory locked."""
    try:
        with opened(path, os.O_RDONLY | os.O_DIRECTORY) as directory:
            fcntl.flock(directory, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def is_newer(path: Path, time: float) -> bool:
    try:
        return _log(path).stat().st_mtime > time
    except OSError:
        return False


def _log(path: Path) -> Path:
    return path / LOG_NAME if path.is_dir() else path

"""Tells, without reading a recording, whether it has changed."""

from pathlib import Path

from overdub.logfmt.recording import LOG_NAME


def stamp(path: Path) -> str | None:
    """Something that changes whenever the recording does, or None if there is no log."""
    try:
        status = (path / LOG_NAME if path.is_dir() else path).stat()
    except OSError:
        return None
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"

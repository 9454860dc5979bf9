"""Where recordings go when the user names no place."""

import os
import time
from pathlib import Path

from overdub.logfmt.errors import BadInput


def directory() -> Path:
    base = os.environ.get("XDG_DATA_HOME", "")
    return Path(base if os.path.isabs(base) else os.path.expanduser("~/.local/share"), "overdub")


def new_path(program: str | os.PathLike[str]) -> Path:
    """Return an unused path in the store. The process id sets simultaneous recordings apart."""
    directory().mkdir(mode=0o700, parents=True, exist_ok=True)
    name = os.path.basename(program)[:64]
    return directory() / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"


def recordings() -> list[Path]:
    """Return the stored recordings, with the one written last at the end."""
    logs = sorted(directory().glob("*/log"), key=lambda log: (log.stat().st_mtime_ns, log))
    return [log.parent for log in logs]


def find(name: str | None) -> Path:
    """Resolve a path, the name of a stored recording, or None for the latest."""
    if name is None:
        if not (stored := recordings()):
            raise BadInput(f"no recordings in {directory()}: name one, or run `overdub record`")
        return stored[-1]
    if not name:
        raise BadInput("the recording's name is empty")
    is_stored = os.sep not in name and not os.path.lexists(name) and (directory() / name).is_dir()
    return directory() / name if is_stored else Path(name)

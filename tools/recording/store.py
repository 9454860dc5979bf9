"""Finds the recordings for which the user named no place."""

import os
from pathlib import Path

from overdub.logfmt.errors import BadInput
from overdub.tools.recording import naming


def directory() -> Path:
    return Path(naming.store_directory())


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
    is_stored = os.sep not in name and not os.path.lexists(name) and (directory() / name).exists()
    return directory() / name if is_stored else Path(name)

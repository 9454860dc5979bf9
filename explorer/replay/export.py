"""Copies the files that a replay wrote out of its sandbox."""

import os
from pathlib import Path

from overdub.explorer.sandbox.layers import create, opened
from overdub.explorer.sandbox.tree import parents
from overdub.explorer.sandbox.upper import Written
from overdub.logfmt.errors import BadInput


def check_export(directory: Path) -> None:
    """Refuse a place where an export would overwrite something, or could not be written."""
    try:
        if os.path.lexists(directory) and os.listdir(directory):
            raise BadInput(f"cannot export to {directory}: it is not empty")
    except OSError as error:
        raise BadInput(f"cannot export to {directory}: {error.strerror}") from None
    nearest = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise BadInput(f"cannot export to {directory}: cannot write in {nearest}")


def export_files(written: Written, directory: Path) -> None:
    """Links are copied as links. No path leads through one, as all come from one tree."""
    files = {path: node for path, node in written.items() if node}
    check_export(directory)
    try:
        directory.mkdir(0o700, parents=True, exist_ok=True)
        with opened(directory, os.O_DIRECTORY) as top:
            for folder in sorted({parent for path in files for parent in parents(path)} - {"/"}):
                # The directory may be one that others can enter.
                os.mkdir(folder[1:], 0o777 if "/" in folder[1:] else 0o700, dir_fd=top)
            for path, node in files.items():
                create(top, path[1:], node)
    except OSError as error:
        raise BadInput(f"cannot export to {directory}: {error.strerror}") from None

"""Where recordings go when the user names no place. `record` has no time to import pathlib."""

import os
import time


def store_directory() -> str:
    base = os.environ.get("XDG_DATA_HOME", "")
    base = base if os.path.isabs(base) else os.path.expanduser("~/.local/share")
    return os.path.join(base, "overdub")


def new_path(program: str | os.PathLike[str], folder: str | None = None) -> str:
    """Return an unused path in `folder` or the store. Its process id sets it apart from others."""
    folder = folder or store_directory()
    os.makedirs(folder, mode=0o700, exist_ok=True)
    name = f"{os.path.basename(program)[:48]}-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
    return os.path.join(folder, name)

"""Private temporary directories, which a replay may fill with anything."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from overdub.logfmt.temporary import private_directory

__all__ = ["private_directory", "walk"]


def walk(top: Path, unlock: bool = True) -> Iterator[tuple[str, os.stat_result]]:
    """Yield what is under `top`, parents first, by paths that treat `top` as the root.

    No link is followed. With `unlock`, files and directories are made readable on the way, but come
    with the modes that they had.
    """
    pending = [""]
    while pending:
        directory = pending.pop()
        for name in sorted(os.listdir(f"{top}{directory}")):
            path = f"{directory}/{name}"
            status = os.lstat(f"{top}{path}")
            needed = _NEEDED_RIGHTS.get(stat.S_IFMT(status.st_mode), 0)
            if unlock and ~status.st_mode & needed:
                os.chmod(f"{top}{path}", stat.S_IMODE(status.st_mode) | needed)
            if stat.S_ISDIR(status.st_mode):
                pending.append(path)
            yield path, status


_NEEDED_RIGHTS = {stat.S_IFDIR: stat.S_IRWXU, stat.S_IFREG: stat.S_IRUSR}

"""A directory of uploads, each of which appears whole or not at all, and never changes."""

import os
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from overdub.explorer.host.scratch import private_directory
from overdub.logfmt.errors import BadInput
from overdub.tools.service.errors import Conflict, NotFound

_MOST_CHARACTERS, _MOST_BYTES = 128, 255


class UploadStore:
    def __init__(self, directory: Path, noun: str) -> None:
        self.directory, self._noun = directory, noun
        self._placing = threading.Lock()
        directory.mkdir(mode=0o700, exist_ok=True)

    def paths(self) -> list[Path]:
        return [path for path in self.directory.iterdir() if _is_name(path.name)]

    def find(self, name: str) -> Path:
        if not _is_name(name) or not os.path.lexists(self.directory / name):
            raise NotFound(f"no {self._noun} named {name!r} has been uploaded")
        return self.directory / name

    @contextmanager
    def adding(self, name: str) -> Iterator[Path]:
        """Yield a path in a private directory. What is there after the block gets the name."""
        self._require_free(name)
        with private_directory(self.directory, ".upload-") as stage:
            yield stage / name
            with self._placing:
                self._require_free(name)
                (stage / name).rename(self.directory / name)

    def _require_free(self, name: str) -> None:
        if not _is_name(name):
            rule = "up to 128 letters, digits and _.+~@-, and starts with a letter, a digit or _"
            raise BadInput(f"a name has {rule}, in {_MOST_BYTES} bytes at most; {name!r} does not")
        if os.path.lexists(self.directory / name):
            raise Conflict(f"there is already a {self._noun} named {name!r}: delete it first")


def _is_name(name: str) -> bool:
    """Letters and digits may be of any script, and have marks on them."""
    return (
        (name[:1].isalnum() or name[:1] == "_")
        and all(one in "_.+~@-" or unicodedata.category(one)[0] in "LMN" for one in name)
        and len(name) <= _MOST_CHARACTERS
        and len(name.encode()) <= _MOST_BYTES
    )


def discard(path: Path, scratch: Path) -> None:
    """Remove a file or a tree at one stroke, by way of `scratch` on the same file system."""
    with private_directory(scratch, ".trash-") as trash, suppress(FileNotFoundError):
        path.rename(trash / "discarded")

"""Puts a replay's recording where the user asked, whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from overdub.explorer.scratch import private_directory
from overdub.logfmt import Recording
from overdub.logfmt.errors import BadInput


@contextmanager
def staging(output: Path) -> Iterator[Path]:
    """Yield a temporary directory from which a recording can be renamed to `output`."""
    _require_absent(output)
    with private_directory(output.absolute().parent, prefix=".overdub-") as stage:
        yield stage


def copy_recording(recording: Recording, stage: Path) -> Path:
    copy = stage / "copy"
    copy.mkdir(0o700)
    (copy / "files").mkdir(0o700)
    shutil.copy(recording.path / "log", copy)
    for path in {file.path for file in recording.files.values()}:
        shutil.copy(path, copy / "files")
    return copy


def publish(staged: Path, output: Path) -> None:
    _require_absent(output)
    staged.rename(output)


def _require_absent(output: Path) -> None:
    if os.path.lexists(output):
        raise BadInput(f"cannot save the recording: {output} already exists")

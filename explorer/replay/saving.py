"""Puts a replay's recording where the user asked, whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from overdub.explorer.host.scratch import private_directory
from overdub.logfmt import Recording, unpack
from overdub.logfmt.errors import BadInput


@contextmanager
def staging(output: Path) -> Iterator[Path]:
    """Yield a temporary directory from which a recording can be renamed to `output`."""
    _require_absent(output)
    with private_directory(output.absolute().parent, prefix=".overdub-") as stage:
        yield stage


def copy_recording(recording: Recording, stage: Path) -> Path:
    unpack(recording, stage / "copy")
    return stage / "copy"


def publish(staged: Path, output: Path) -> None:
    _require_absent(output)
    staged.rename(output)


def _require_absent(output: Path) -> None:
    if os.path.lexists(output):
        raise BadInput(f"cannot save the recording: {output} already exists")

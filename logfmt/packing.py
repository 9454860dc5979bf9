"""Turns a recording into one file, and back."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from overdub.logfmt._native import PackWriter
from overdub.logfmt.errors import BadInput, DamagedRecording
from overdub.logfmt.recording import CHUNK_SIZE, FILES_NAME, LOG_NAME, Recording
from overdub.logfmt.temporary import private_directory

COMPRESSION_LEVEL = 3


def pack(recording: Recording, output: str | os.PathLike[str]) -> None:
    """Check `recording`, and write it to the new file `output`, whole or not at all.

    The same recording always gives the same bytes. Only its owner may read the file.
    """
    with _staged(Path(output)) as path, _create(path) as file:
        size = _copy_log(recording, file)
        writer = PackWriter(file.fileno(), COMPRESSION_LEVEL, size)
        for _, chunks in recording.read_files():
            for chunk in chunks:
                writer.contents(chunk)
        writer.finish()


def unpack(recording: Recording, output: str | os.PathLike[str]) -> None:
    """Check `recording`, packed or not, and copy it to the new directory `output`."""
    with _staged(Path(output)) as path:
        path.mkdir(0o700)
        (path / FILES_NAME).mkdir(0o700)
        with _create(path / LOG_NAME) as file:
            _copy_log(recording, file)
        recording.copy_files(path / FILES_NAME)


@contextmanager
def _staged(output: Path) -> Iterator[Path]:
    """Yield an unused path, and rename it to `output` if the block succeeds."""
    _require_absent(output)
    with private_directory(output.absolute().parent, prefix=".overdub-") as stage:
        try:
            yield stage / "new"
            _require_absent(output)
            (stage / "new").rename(output)
        except OSError as error:
            raise BadInput(f"cannot write {output}: {error.strerror}") from None


def _require_absent(output: Path) -> None:
    if os.path.lexists(output):
        raise BadInput(f"cannot write {output}: it already exists")


def _create(path: Path) -> BinaryIO:
    return open(path, "xb", opener=partial(os.open, mode=0o600))


def _copy_log(recording: Recording, file: BinaryIO) -> int:
    """Copy the frames that were checked. A recorder may still be adding more."""
    log = recording.log
    while left := log.whole_size - file.tell():
        if not file.write(os.pread(log.fd, min(left, CHUNK_SIZE), file.tell())):
            raise DamagedRecording(f"{recording.path} is damaged: its log has shrunk")
    file.flush()
    return log.whole_size

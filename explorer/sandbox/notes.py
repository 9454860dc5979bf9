"""Reads what the replayer knew of the files, and the sandbox could not hold.

kernel/user/replay/world/fs/notes.c writes it, in the scratch layer, when a run has finished.
"""

import os
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.model.spans import Spans
from overdub.explorer.sandbox.layers import opened, opened_beneath

FOLDER = "/dev/.overdub"
_NOTE = struct.Struct("<10I")
_ATTRIBUTE = struct.Struct("<Ii")
_SPAN = struct.Struct("<QQ")
_UNSET = 2**32 - 1


@dataclass(frozen=True)
class Note:
    """What a run did to a file beside changing its bytes. None stands for "as it began"."""

    origin: str | None
    """Its path when the run began, or None if the run made it."""
    mode: int | None = None
    uid: int | None = None
    gid: int | None = None
    """For one that the run made, None is its directory's."""
    device: int = 0
    attributes: Mapping[str, bytes | None] = field(default_factory=dict)
    """The extended attributes that were set, or with None removed."""
    written: Spans = ()
    """Of a hollow file, the sandbox holds only these parts."""
    originals: str | None = None
    """A sparse file that has what a hollow one began with, in the parts that are `known`."""
    known: Spans = ()


def read_notes(upper: Path) -> dict[str, Note]:
    try:
        with (
            opened(upper, os.O_DIRECTORY) as layer,
            opened_beneath(layer, f"{FOLDER}/notes", os.O_RDONLY) as fd,
            open(fd, "rb", closefd=False) as file,
        ):
            return dict(_parse(file.read(), upper))
    except FileNotFoundError:
        return {}
    except (OSError, struct.error):
        raise Inconclusive("the replayer's notes on the files are damaged") from None


def _parse(data: bytes, upper: Path) -> Iterator[tuple[str, Note]]:
    read = BytesIO(data).read
    while header := read(_NOTE.size):
        mode, uid, gid, device, number, *sizes = _NOTE.unpack(header)
        path, origin = (os.fsdecode(read(size)) for size in sizes[:2])
        attributes = {}
        for _ in range(sizes[2]):
            name_size, size = _ATTRIBUTE.unpack(read(_ATTRIBUTE.size))
            name = os.fsdecode(read(name_size))
            attributes[name] = None if size < 0 else read(size)
        written, known = (tuple(_SPAN.iter_unpack(read(n * _SPAN.size))) for n in sizes[3:])
        uid, gid = (None if value == _UNSET else value for value in (uid, gid))
        originals = _originals(upper, number) if number else None
        yield (
            path,
            Note(
                origin or None,
                mode or None,
                uid,
                gid,
                device,
                attributes,
                written,
                originals,
                known,
            ),
        )


def _originals(upper: Path, number: int) -> str:
    """The program could have put a link there."""
    path = f"{FOLDER}/{number}"
    with opened(upper, os.O_DIRECTORY) as layer, opened_beneath(layer, path, os.O_RDONLY):
        return f"{upper}{path}"

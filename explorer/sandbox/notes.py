"""Reads what the replayer knew of the files, and the sandbox could not hold.

kernel/abi/notes.h describes the file, which is in the scratch layer once a run has finished.
"""

import os
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

from overdub.abi import notes
from overdub.abi.notes import NOTES_FOLDER, UNCHANGED_ID, NotedAttribute, NotedSpan
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.model.spans import Spans
from overdub.explorer.sandbox.layers import opened, opened_beneath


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
            opened_beneath(layer, f"{NOTES_FOLDER}/notes", os.O_RDONLY) as fd,
            open(fd, "rb", closefd=False) as file,
        ):
            return dict(_parse(file.read(), upper))
    except FileNotFoundError:
        return {}
    except (OSError, struct.error):
        raise Inconclusive("the replayer's notes on the files are damaged") from None


def _parse(data: bytes, upper: Path) -> Iterator[tuple[str, Note]]:
    read = BytesIO(data).read

    def spans(count: int) -> Spans:
        return tuple(
            (one.start, one.end) for one in NotedSpan.unpack_all(read(count * NotedSpan.SIZE))
        )

    while header := read(notes.Note.SIZE):
        note = notes.Note.unpack(header)
        path, origin = os.fsdecode(read(note.path_size)), os.fsdecode(read(note.origin_size))
        attributes = {}
        for _ in range(note.attribute_count):
            attribute = NotedAttribute.unpack(read(NotedAttribute.SIZE))
            name = os.fsdecode(read(attribute.name_size))
            attributes[name] = None if attribute.size < 0 else read(attribute.size)
        written, known = spans(note.written_count), spans(note.known_count)
        uid, gid = (None if value == UNCHANGED_ID else value for value in (note.uid, note.gid))
        originals = _originals(upper, note.originals) if note.originals else None
        access = note.mode or None, uid, gid
        yield path, Note(origin or None, *access, note.rdev, attributes, written, originals, known)


def _originals(upper: Path, number: int) -> str:
    """The program could have put a link there."""
    path = f"{NOTES_FOLDER}/{number}"
    with opened(upper, os.O_DIRECTORY) as layer, opened_beneath(layer, path, os.O_RDONLY):
        return f"{upper}{path}"

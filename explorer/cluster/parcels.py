"""Files and directories on their way between machines, named by the hashes of their contents."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from overdub.explorer.layers import create, opened
from overdub.explorer.tree import Node
from overdub.logfmt.errors import BadInput

BATCH = 8 << 20
"""The most bytes in one message."""


class Entry(NamedTuple):
    suffix: str
    """The part of its path after the parcel's: empty, or starting with a slash."""
    node: Node
    """A file's `source` is the hash of its contents."""


class Span(NamedTuple):
    """A part of the contents that have this hash."""

    digest: str
    offset: int
    size: int


@dataclass(frozen=True)
class Parcel:
    path: Path
    """Where its sender has it."""
    entries: tuple[Entry, ...] = ()
    """Parents first. Empty where the receiver shares the sender's files."""

    @property
    def sizes(self) -> dict[str, int]:
        return {node.source: node.size for _, node in self.entries if node.source}

    @property
    def sources(self) -> dict[str, str]:
        """The sender's path for each hash."""
        return {node.source: f"{self.path}{suffix}" for suffix, node in self.entries if node.source}


def describe(path: Path) -> Parcel:
    """Hash all that is at `path`. Links inside it stay links."""
    entries, pending = [], [""]
    try:
        top = os.path.realpath(path, strict=True)
        while pending:
            suffix = pending.pop()
            node = Node.of(top + suffix, os.lstat(top + suffix))
            if node.is_directory:
                pending += [f"{suffix}/{name}" for name in os.listdir(top + suffix)]
            elif node.source:
                node = replace(node, source=digest_of(node.source))
            entries.append(Entry(suffix, node))
    except OSError as error:
        raise BadInput(f"cannot send {error.filename}: {error.strerror}") from None
    return Parcel(Path(top), tuple(entries))


def digest_of(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def batches(sizes: Mapping[str, int]) -> Iterator[list[Span]]:
    """Cut contents into messages, so that small files share one and a large one takes several."""
    batch: list[Span] = []
    room = BATCH
    for digest, size in sizes.items():
        for offset in range(0, size or 1, BATCH):
            span = Span(digest, offset, min(BATCH, size - offset))
            if span.size > room:
                yield batch
                batch, room = [], BATCH
            batch.append(span)
            room -= span.size
    if batch:
        yield batch


def read_spans(sources: Mapping[str, str], spans: Iterable[Span]) -> list[bytes]:
    pieces = []
    for digest, offset, size in spans:
        with opened(sources[digest], os.O_RDONLY | os.O_NONBLOCK) as file:
            pieces.append(os.pread(file, size, offset))
    return pieces


def write_spans(folder: str | Path, spans: Sequence[Span], pieces: Sequence[bytes]) -> None:
    for span, piece in zip(spans, pieces, strict=True):
        with opened(Path(folder, span.digest), os.O_WRONLY | os.O_CREAT) as file:
            written = 0
            while written < len(piece):
                written += os.pwrite(file, memoryview(piece)[written:], span.offset + written)


def unpack(parcel: Parcel, contents: Path, destination: Path) -> None:
    """Make `destination` a copy of the parcel, from a folder that has a file for each hash."""
    with opened(destination.parent, os.O_DIRECTORY) as parent:
        for suffix, node in parcel.entries:
            source = node.source and str(contents / node.source)
            create(parent, destination.name + suffix, replace(node, source=source))
    for suffix, node in parcel.entries:
        if node.is_directory:
            os.utime(f"{destination}{suffix}", ns=(node.mtime, node.mtime))


def evict(contents: Path, limit: int) -> None:
    """Remove the files that were used longest ago, until the rest take at most `limit` bytes."""
    files = [(entry.stat(), entry.path) for entry in os.scandir(contents)]
    files = [(status, path) for status, path in files if stat.S_ISREG(status.st_mode)]
    excess = sum(status.st_size for status, _ in files) - limit
    for status, path in sorted(files, key=lambda file: file[0].st_mtime_ns):
        if excess <= 0:
            return
        with suppress(FileNotFoundError):
            os.unlink(path)
        excess -= status.st_size

"""Files and directories on their way between machines, named by the hashes of their contents."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from overdub.explorer.sandbox.layers import create, opened
from overdub.explorer.sandbox.tree import Node
from overdub.logfmt import sparse
from overdub.logfmt.errors import BadInput

BATCH = 8 << 20
"""The most bytes in one message."""
_BLOCK = 512


class Entry(NamedTuple):
    suffix: str
    """The part of its path after the blob's: empty, or starting with a slash."""
    node: Node
    """A file's `source` is the hash of its contents."""


class Layout(NamedTuple):
    size: int
    extents: tuple[tuple[int, int], ...]
    """All else is holes, which are not sent."""


class Span(NamedTuple):
    """A part of the contents that have this hash. An empty one is their end."""

    digest: str
    offset: int
    size: int


@dataclass(frozen=True)
class Blob:
    path: Path
    """Where its sender has it."""
    entries: tuple[Entry, ...] = ()
    """Parents first. Empty where the receiver shares the sender's files."""
    layouts: Mapping[str, Layout] = field(default_factory=dict, compare=False)
    """By hash."""

    @property
    def sources(self) -> dict[str, str]:
        """The sender's path for each hash."""
        return {node.source: f"{self.path}{suffix}" for suffix, node in self.entries if node.source}


def describe(path: Path) -> Blob:
    """Hash all that is at `path`. Links inside it stay links."""
    entries, layouts, pending = [], {}, [""]
    try:
        top = os.path.realpath(path, strict=True)
        while pending:
            suffix = pending.pop()
            node = Node.of(top + suffix, os.lstat(top + suffix))
            if node.is_directory:
                pending += [f"{suffix}/{name}" for name in os.listdir(top + suffix)]
            elif node.source:
                digest = digest_of(node.source)
                with opened(node.source, os.O_RDONLY | os.O_NONBLOCK) as file:
                    layouts[digest] = Layout(node.size, tuple(sparse.extents(file, node.size)))
                node = replace(node, source=digest)
            entries.append(Entry(suffix, node))
    except OSError as error:
        raise BadInput(f"cannot send {error.filename}: {error.strerror}") from None
    return Blob(Path(top), tuple(entries), layouts)


def digest_of(path: str | Path) -> str:
    """The same for the same contents, wherever their holes are."""
    with opened(path, os.O_RDONLY | os.O_NONBLOCK) as file:
        size = os.fstat(file).st_size
        digest = hashlib.sha256(size.to_bytes(8))
        for chunk in sparse.encode(file, size):
            digest.update(chunk)
    return digest.hexdigest()


def batches(layouts: Mapping[str, Layout]) -> Iterator[list[Span]]:
    """Cut contents into messages, so that small files share one and a large one takes several."""
    batch: list[Span] = []
    room = BATCH
    for span in _spans(layouts):
        if span.size > room:
            yield batch
            batch, room = [], BATCH
        batch.append(span)
        room -= span.size
    if batch:
        yield batch


def _spans(layouts: Mapping[str, Layout]) -> Iterator[Span]:
    for digest, (size, extents) in layouts.items():
        for start, end in extents:
            for offset in range(start, end, BATCH):
                yield Span(digest, offset, min(BATCH, end - offset))
        if not extents or extents[-1][1] < size:
            yield Span(digest, size, 0)


def read_spans(sources: Mapping[str, str], spans: Iterable[Span]) -> list[bytes]:
    pieces = []
    for digest, offset, size in spans:
        with opened(sources[digest], os.O_RDONLY | os.O_NONBLOCK) as file:
            pieces.append(os.pread(file, size, offset))
    return pieces


def write_spans(folder: str | Path, spans: Sequence[Span], pieces: Sequence[bytes]) -> None:
    for span, piece in zip(spans, pieces, strict=True):
        with opened(Path(folder, span.digest), os.O_WRONLY | os.O_CREAT) as file:
            if not span.size:
                os.ftruncate(file, span.offset)
            written = 0
            while written < len(piece):
                written += os.pwrite(file, memoryview(piece)[written:], span.offset + written)


def unpack(blob: Blob, contents: Path, destination: Path) -> None:
    """Make `destination` a copy of the blob, from a folder that has a file for each hash."""
    with opened(destination.parent, os.O_DIRECTORY) as parent:
        for suffix, node in blob.entries:
            source = node.source and str(contents / node.source)
            create(parent, destination.name + suffix, replace(node, source=source))
    for suffix, node in blob.entries:
        if node.is_directory:
            os.utime(f"{destination}{suffix}", ns=(node.mtime, node.mtime))


def evict(contents: Path, limit: int) -> None:
    """Remove the files that were used longest ago, until the rest take at most `limit` bytes."""
    files = [(entry.stat(), entry.path) for entry in os.scandir(contents)]
    files = [(status, path) for status, path in files if stat.S_ISREG(status.st_mode)]
    excess = sum(_room_of(status) for status, _ in files) - limit
    for status, path in sorted(files, key=lambda file: file[0].st_mtime_ns):
        if excess <= 0:
            return
        with suppress(FileNotFoundError):
            os.unlink(path)
        excess -= _room_of(status)


def _room_of(status: os.stat_result) -> int:
    return min(status.st_size, status.st_blocks * _BLOCK)

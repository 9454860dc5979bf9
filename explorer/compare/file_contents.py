"""Compares the bytes of two files, at the cost of what they hold and not of their size.

A hollow file is one whose first contents the recording does not hold. The sandbox has only what
the run wrote to it. Where just one run wrote, the other's bytes are the original ones.
"""

import os
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import accumulate

from overdub.explorer.compare.streams import join, judge_bytes
from overdub.explorer.engine.spool import mapped
from overdub.explorer.model.options import Comparison
from overdub.explorer.model.report import Output
from overdub.explorer.model.spans import Bytes, Spans, intersection, union, without
from overdub.explorer.sandbox.layers import extents, opened
from overdub.explorer.sandbox.notes import Note
from overdub.explorer.sandbox.tree import Node

_CHUNK = 1 << 20
_MARGIN = 1 << 12
"""So much of a hole is compared too, since a pattern to ignore may reach into it."""


@dataclass(frozen=True)
class Contents:
    node: Node
    note: Note
    hollow_size: int
    """The size that it began with, if it is hollow, or else 0."""

    @property
    def unwritten(self) -> Spans:
        return without([(0, min(self.hollow_size, self.node.size))], self.note.written)


def judge_contents(
    output: Output, old: Contents, new: Contents, comparison: Comparison, truncated: bool
) -> Output:
    """Fill in `output` from the two versions of a regular file."""
    with ExitStack() as stack:

        def part(path: str | None, spans: Spans) -> list[_Part]:
            return [_Part(stack.enter_context(opened(path, os.O_RDONLY)), spans)] if path else []

        sides: list[list[_Part]] = []
        unknown: Spans = ()
        alike = intersection(old.unwritten, new.unwritten) if _are_twins(old, new) else ()
        for side in (old, new):
            lacking = without(side.unwritten, alike)
            known = intersection(lacking, new.note.known) if _are_twins(side, new) else ()
            own = without([(0, side.node.size)], side.unwritten)
            sides.append(part(side.node.source, own) + part(new.note.originals, known))
            unknown = union(unknown, without(lacking, known))
        sizes = old.node.size, new.node.size
        data = (span for parts in sides for part in parts for span in part.data())
        ends = ((size, size) for size in sizes)
        spans = union((max(0, start - _MARGIN), end + _MARGIN) for start, end in (*data, *ends))
        # Beyond the shorter file, that there are bytes is difference enough.
        spans = without(spans, intersection(unknown, [(0, min(sizes))]))
        buffers = [_buffer(parts, spans, size) for parts, size in zip(sides, sizes, strict=True)]
        output, _ = judge_bytes(output, buffers[0], buffers[1], comparison, truncated=truncated)
    if output.difference:
        offset = _offset_in_file(spans, output.difference.offset)
        return replace(output, difference=replace(output.difference, offset=offset))
    if unknown:
        start, end = unknown[0]
        note = f"the recording does not hold its earlier bytes from offset {start} to {end}"
        return replace(output, same=None, note=f"only one run keeps what it began with: {note}")
    return output


@dataclass(frozen=True)
class _Part:
    """A file that gives the bytes of some spans."""

    file: int
    spans: Spans

    def data(self) -> Spans:
        return intersection(list(extents(self.file, os.fstat(self.file).st_size)), self.spans)


def _are_twins(left: Contents, right: Contents) -> bool:
    return bool(left.hollow_size and right.hollow_size and left.note.origin == right.note.origin)


def _buffer(parts: list[_Part], spans: Spans, size: int) -> Bytes:
    """Lay the bytes of `spans` end to end."""
    spans = intersection(spans, [(0, size)])
    if parts and spans == parts[0].spans == [(0, size)]:
        return mapped(parts[0].file)
    pieces = [(*span, part.file) for part in parts for span in intersection(part.spans, spans)]
    pieces += [(*span, -1) for span in without(spans, union(*(part.spans for part in parts)))]
    chunks = (chunk for piece in sorted(pieces) for chunk in _chunks(*piece))
    return join(chunks, sum(end - start for start, end in spans))


def _chunks(start: int, end: int, file: int) -> Iterator[bytes]:
    for at in range(start, end, _CHUNK):
        size = min(_CHUNK, end - at)
        yield (b"" if file < 0 else os.pread(file, size, at)).ljust(size, b"\0")


def _offset_in_file(spans: Spans, offset: int) -> int:
    starts = [0, *accumulate(end - start for start, end in spans[:-1])]
    index = bisect_right(starts, offset) - 1
    return spans[index][0] + offset - starts[index]

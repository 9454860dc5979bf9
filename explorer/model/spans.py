"""The bytes of a file, and sets of offsets in it."""

import mmap
from collections.abc import Iterable, Iterator, Sequence

Bytes = bytes | mmap.mmap
"""The contents of a file or a stream, which may be too large to read into memory."""
Spans = Sequence[tuple[int, int]]
"""Starts and ends, in order, of spans that do not overlap."""

_END = 2**64


def union(*sets: Iterable[tuple[int, int]]) -> Spans:
    joined: list[tuple[int, int]] = []
    for start, end in sorted(span for spans in sets for span in spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        elif start < end:
            joined.append((start, end))
    return joined


def intersection(left: Spans, right: Spans) -> Spans:
    return list(_gaps(union(_gaps(left), _gaps(right))))


def without(spans: Spans, removed: Spans) -> Spans:
    return list(_gaps(union(_gaps(spans), removed)))


def _gaps(spans: Spans) -> Iterator[tuple[int, int]]:
    at = 0
    for start, end in (*spans, (_END, _END)):
        if at < start:
            yield at, start
        at = end

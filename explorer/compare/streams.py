"""Compares two byte streams, leaving out what the user's patterns match."""

import heapq
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from overdub.explorer.engine.spool import mapped
from overdub.explorer.model.masking import is_in_frame, is_secret, quote
from overdub.explorer.model.options import Comparison
from overdub.explorer.model.report import Difference, Output
from overdub.explorer.model.spans import Bytes

CONTEXT = 80
"""How many bytes a Difference shows on each side of the place."""
_CHUNK = 1 << 20


@dataclass(frozen=True)
class Parting:
    """Where two streams first differ, as an offset in each."""

    recorded: int
    replayed: int


def join(pieces: Iterable[bytes], size: int) -> Bytes:
    """Lay out `size` bytes in one buffer, which a file backs if they are many."""
    if size <= _CHUNK:
        return b"".join(pieces)
    with tempfile.TemporaryFile(buffering=_CHUNK) as file:
        file.writelines(pieces)
        file.flush()
        return mapped(file.fileno())


def compare(
    recorded: Bytes, replayed: Bytes, ignore: Sequence[re.Pattern[bytes]] = ()
) -> tuple[Parting | None, int]:
    """Return where the streams part, if they do, and how many bytes of both were ignored."""
    left, right = _Cursor(recorded, ignore), _Cursor(replayed, ignore)
    parting = None
    while not parting and (left.available or right.available):
        size = min(left.available, right.available, _CHUNK)
        common = _common_length(left.peek(size), right.peek(size))
        if common < size or not size:
            parting = Parting(left.at + common, right.at + common)
        left.advance(size)
        right.advance(size)
    return parting, left.count_ignored() + right.count_ignored()


def judge_bytes(
    output: Output,
    recorded: Bytes,
    replayed: Bytes,
    comparison: Comparison,
    base: int = 0,
    truncated: bool = False,
) -> tuple[Output, Parting | None]:
    """Fill in `output` from its two versions, which both start at offset `base` of the whole.

    With `truncated`, nobody knows how the recorded one went on.
    """
    parting, ignored = compare(recorded, replayed, comparison.ignore)
    output = replace(output, same=True, ignored=ignored)
    if parting is None:
        return output, None
    at = parting.recorded
    if truncated and at == len(recorded) and output.recorded_size is not None:
        output = replace(output, note="the recording is cut short, and may have gone on alike")
    there, plain = parting.replayed, comparison.show_secrets
    for hides, what in (is_secret, "credential"), (is_in_frame, "HTTP/2 frame"):
        if not plain and not output.note and (hides(recorded, at) or hides(replayed, there)):
            output = replace(output, note=f"in a masked {what}, which --show-secrets shows")
    difference = Difference(
        offset=base + at,
        before=as_text(quote(recorded, max(0, at - CONTEXT), at, plain)),
        recorded=as_text(quote(recorded, at, at + CONTEXT, plain)),
        replayed=as_text(quote(replayed, there, there + CONTEXT, plain, changed=there)),
    )
    return replace(output, same=False, difference=difference), parting


def as_text(data: bytes) -> str:
    return data.decode(errors="backslashreplace")


class _Cursor:
    """A place in a stream. It stands on a byte that counts, or at the end."""

    def __init__(self, data: Bytes, ignore: Sequence[re.Pattern[bytes]]) -> None:
        self._data = data
        self._ignored = 0
        self._spans = self._kept(ignore)
        self.at = self._end = 0
        self.advance(0)

    @property
    def available(self) -> int:
        return self._end - self.at

    def peek(self, size: int) -> bytes:
        return self._data[self.at : self.at + size]

    def advance(self, size: int) -> None:
        self.at += size
        if not self.available:
            self.at, self._end = next(self._spans, (len(self._data), len(self._data)))

    def count_ignored(self) -> int:
        """Run to the end, and return how many bytes of the whole stream were left out."""
        for _ in self._spans:
            pass
        return self._ignored

    def _kept(self, ignore: Sequence[re.Pattern[bytes]]) -> Iterator[tuple[int, int]]:
        matches = [map(re.Match.span, pattern.finditer(self._data)) for pattern in ignore]
        at = 0
        for start, end in heapq.merge(*matches):
            if end > max(start, at):
                if start > at:
                    yield at, start
                self._ignored += end - max(start, at)
                at = end
        if at < len(self._data):
            yield at, len(self._data)


def _common_length(left: bytes, right: bytes) -> int:
    if left == right:
        return len(left)
    low, high = 0, len(left)  # They agree before `low`, and differ before `high`.
    while high - low > 1:
        middle = (low + high) // 2
        if left[low:middle] == right[low:middle]:
            low = middle
        else:
            high = middle
    return low

"""Files with holes, read at the cost of their data. format.h defines the sparse form."""

import errno
import os
from collections.abc import Iterator

from overdub.abi.format import SparseBlock
from overdub.logfmt._native import BLOCK_SIZE as BLOCK_SIZE

_RECORD = SparseBlock.layout_of("offset", "bytes")
RECORD_SIZE = _RECORD.size
_CHUNK_SIZE = 256 * BLOCK_SIZE
_ZEROS = bytes(BLOCK_SIZE)


def extents(file: int, size: int) -> Iterator[tuple[int, int]]:
    """The spans between the holes in the first `size` bytes, widened to whole blocks."""
    end = 0
    while end < size:
        try:
            start = os.lseek(file, end, os.SEEK_DATA)
            end = os.lseek(file, start, os.SEEK_HOLE)
        except OSError as error:
            if error.errno == errno.ENXIO:
                return
            raise
        if start >= size:
            return
        end = min(end + -end % BLOCK_SIZE, size)
        yield start - start % BLOCK_SIZE, end


def encode(file: int, size: int) -> Iterator[bytes]:
    """The sparse form, in chunks of whole blocks that do not depend on where the holes are."""
    chunk = bytearray()
    for offset, block in _blocks(file, size):
        chunk += _RECORD.pack(offset, block)
        if len(chunk) >= _CHUNK_SIZE:
            yield bytes(chunk)
            chunk.clear()
    if chunk:
        yield bytes(chunk)


def decode(chunk: bytes) -> Iterator[tuple[int, bytes]]:
    """The offset and the bytes of each block in a chunk of a sparse form."""
    return _RECORD.iter_unpack(chunk)


def _blocks(file: int, size: int) -> Iterator[tuple[int, bytes]]:
    for start, end in extents(file, size):
        for offset in range(start, end, _CHUNK_SIZE):
            data = os.pread(file, min(_CHUNK_SIZE, end - offset), offset)
            for at in range(0, len(data), BLOCK_SIZE):
                if not _ZEROS.startswith(block := data[at : at + BLOCK_SIZE]):
                    yield offset + at, block

"""The memory of a process that stands still."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

PAGE = 4096

_MAX_MAPPING = 1 << 38
"""A larger one is a sanitizer's shadow."""
_PAGES_AT_ONCE = 1 << 18
_WRITABLE = re.compile(rb"^([0-9a-f]+)-([0-9a-f]+) rw-p", re.MULTILINE)
_PRESENT, _SWAPPED, _FILE = 0x80, 0x40, 0x20
"""In the last byte of a page's entry in /proc/PID/pagemap."""
_IS_WRITTEN = bytes(bool(top & (_PRESENT | _SWAPPED)) and not top & _FILE for top in range(256))


class Memory:
    def __init__(self, pid: int) -> None:
        self._folder = f"/proc/{pid}"
        self._file = os.open(f"{self._folder}/mem", os.O_RDONLY)

    def close(self) -> None:
        os.close(self._file)

    def read(self, address: int, size: int) -> bytes:
        """It ends where the mapping does."""
        with suppress(OSError):
            return os.pread(self._file, size, address)
        return b""

    def written(self) -> Iterator[range]:
        """The stretches of private data that the process has touched."""
        with open(f"{self._folder}/maps", "rb") as maps:
            mappings = [(int(a, 16), int(b, 16)) for a, b in _WRITABLE.findall(maps.read())]
        with open(f"{self._folder}/pagemap", "rb", buffering=0) as pagemap:
            for start, end in mappings:
                if end - start > _MAX_MAPPING:
                    continue
                for page in range(start // PAGE, end // PAGE, _PAGES_AT_ONCE):
                    count = min(end // PAGE - page, _PAGES_AT_ONCE)
                    entries = os.pread(pagemap.fileno(), 8 * count, 8 * page)
                    for run in re.finditer(b"\1+", entries[7::8].translate(_IS_WRITTEN)):
                        yield range((page + run.start()) * PAGE, (page + run.end()) * PAGE)

"""Lists whose items vary in size.

Under its name, a list has JSON arrays in numbered parts, and the column `starts` with the number of
each one's first item.
"""

import hashlib
import json
from array import array

from overdub.explorer.index.index import BLOCK, IndexWriter

NO_ROOM = -2
"""Stands for the number of a text that was not kept."""

_BLOCK_SIZE = 1 << 19
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class ListWriter:
    def __init__(self, index: IndexWriter, name: str) -> None:
        self._index, self._name = index, name
        self._starts = array("i")
        self._items: list[str] = []
        self._size = self._count = 0

    def add(self, item: object) -> int:
        """Return its number."""
        self._items.append(_encode(item))
        self._size += len(self._items[-1])
        self._count += 1
        if len(self._items) == BLOCK or self._size >= _BLOCK_SIZE:
            self._flush()
        return self._count - 1

    def close(self) -> None:
        if self._items:
            self._flush()
        self._index.column(f"{self._name}.starts", self._starts)

    def _flush(self) -> None:
        self._index.block(self._name, len(self._starts), [f"[{','.join(self._items)}]"])
        self._starts.append(self._count - len(self._items))
        self._items, self._size = [], 0


class Room:
    """How many more characters one kind of text may take."""

    def __init__(self, left: int) -> None:
        self.left = left


class Texts(ListWriter):
    """Holds each distinct text once."""

    def __init__(self, index: IndexWriter, name: str) -> None:
        super().__init__(index, name)
        self._numbers: dict[bytes, int] = {}

    def keep(self, text: str, room: Room) -> int:
        """Return its number, or NO_ROOM."""
        key = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()
        if key not in self._numbers:
            if len(text) > room.left:
                return NO_ROOM
            room.left -= len(text)
            self._numbers[key] = self.add(text)
        return self._numbers[key]

"""Holds what there is of each exchange, in memory that does not grow with their bytes.

An item stays an object until newer ones have filled the room, and is then pickled to a file. So
what comes back may be a copy: no item is changed once it is stored, or told by its identity.
"""

import os
import pickle
import struct
import weakref
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from copy import copy
from itertools import islice
from tempfile import TemporaryFile
from typing import Any, Generic, Self, TypeVar

T = TypeVar("T")

ROOM = 64 << 20
OVERHEAD = 600
"""Roughly what the objects of an item take, besides its bytes."""

_SIZE = struct.Struct("Q")
_IN_MEMORY = -1
_PARTS = 256


class Store:
    """Its file has no name, so nobody else can write to it. No key is 0."""

    def __init__(self) -> None:
        self._file = TemporaryFile()  # noqa: SIM115
        self._end, self._free = 0, ROOM
        weakref.finalize(self, self._file.close)
        self._offsets = array("q", [_IN_MEMORY])
        self._held: dict[int, Any] = {}
        self._ages: deque[tuple[int, int]] = deque()
        """The key and the weight of each that is held, oldest first."""

    def put(self, item: object, size: int) -> int:
        key = len(self._offsets)
        self._offsets.append(_IN_MEMORY)
        self._hold(key, item, size)
        return key

    def get(self, key: int) -> Any:
        if (item := self._held.get(key)) is None:
            self._file.flush()
            file, offset = self._file.fileno(), self._offsets[key]
            (size,) = _SIZE.unpack(os.pread(file, _SIZE.size, offset))
            item = pickle.loads(os.pread(file, size, offset + _SIZE.size))
            self._hold(key, item, size)
        return item

    def _hold(self, key: int, item: object, size: int) -> None:
        self._free -= size + OVERHEAD
        while self._free < 0 and self._ages:
            self._let_go()
        self._held[key] = item
        self._ages.append((key, size + OVERHEAD))

    def _let_go(self) -> None:
        key, weight = self._ages.popleft()
        item = self._held.pop(key)
        self._free += weight
        if self._offsets[key] == _IN_MEMORY:
            data = pickle.dumps(item, pickle.HIGHEST_PROTOCOL)
            self._offsets[key] = self._end
            self._end += self._file.write(_SIZE.pack(len(data))) + self._file.write(data)


class Listed(Generic[T]):
    """A sequence that makes each item when it is asked for. It has no slices."""

    def __len__(self) -> int:
        raise NotImplementedError

    def __getitem__(self, at: int) -> T:
        raise NotImplementedError

    def __iter__(self) -> Iterator[T]:
        return map(self.__getitem__, range(len(self)))


class Stored(Listed[T]):
    """A list in a store. `size` tells how many bytes an item holds."""

    def __init__(self, store: Store, size: Callable[[T], int]) -> None:
        self._store, self._size = store, size
        self._keys = array("I")

    def __len__(self) -> int:
        return len(self._keys)

    def __getitem__(self, at: int) -> T:
        item: T = self._store.get(self._keys[at])
        return item

    def append(self, item: T) -> None:
        self._keys.append(self._store.put(item, self._size(item)))

    def extend(self, items: Iterable[T]) -> None:
        for item in items:
            self.append(item)

    def picked(self, places: Iterable[int]) -> Self:
        """The list of the items at those places."""
        other = copy(self)
        other._keys = array("I", map(self._keys.__getitem__, places))
        return other


class Sparse(Listed[T]):
    """A list of fixed length in a store, in which most items may be `usual`."""

    def __init__(self, store: Store, size: Callable[[T], int], length: int, usual: T) -> None:
        self._store, self._size, self._usual = store, size, usual
        self._keys = zeros("I", length)

    def __len__(self) -> int:
        return len(self._keys)

    def __getitem__(self, at: int) -> T:
        return self._store.get(key) if (key := self._keys[at]) else self._usual

    def __setitem__(self, at: int, item: T) -> None:
        self._keys[at] = 0 if item == self._usual else self._store.put(item, self._size(item))


class Index:
    """Finds places by a key, of which it keeps only the hash. All are added before any is found.

    It is in parts, because sorting takes several times the memory of what is sorted.
    """

    def __init__(self, keys: Iterable[Hashable] = ()) -> None:
        self._parts = defaultdict[int, tuple["array[int]", "array[int]"]](
            lambda: (array("q"), array("I"))
        )
        self._sorted: set[int] = set()
        for place, key in enumerate(keys):
            self.add(key, place)

    def add(self, key: Hashable, place: int) -> None:
        code = hash(key)
        codes, places = self._parts[code % _PARTS]
        codes.append(code)
        places.append(place)

    def find(self, key: Hashable) -> Sequence[int]:
        """In the order in which they were added."""
        code = hash(key)
        if (part := code % _PARTS) not in self._sorted:
            self._sorted.add(part)
            codes, places = self._parts[part]
            order = order_of(codes)
            self._parts[part] = permuted(codes, order), permuted(places, order)
        codes, places = self._parts[part]
        return memoryview(places)[bisect_left(codes, code) : bisect_right(codes, code)]


def zeros(kind: str, length: int) -> "array[int]":
    return array(kind, [0]) * length


def order_of(numbers: Sequence[int]) -> "array[int]":
    """Their places, from that of the least on. Equal ones keep their order."""
    places = range(len(numbers))
    if all(map(int.__le__, numbers, islice(numbers, 1, None))):
        return array("I", places)
    return array("I", sorted(places, key=numbers.__getitem__))


def permuted(numbers: "array[int]", order: Iterable[int]) -> "array[int]":
    return array(numbers.typecode, map(numbers.__getitem__, order))

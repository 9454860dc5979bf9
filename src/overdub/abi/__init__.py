"""What C and Python share: one module for each header that scripts/generate_abi.py lists.

The build writes those modules, from the layouts that the compiler gave the headers' types. So the
headers are the only declaration, and the place to read about a field.
"""

import struct
from collections.abc import Iterator, Mapping
from mmap import mmap
from typing import Any, ClassVar, Self

Buffer = bytes | bytearray | memoryview | mmap


class Structure:
    """A C structure, less its flexible array. Bytes that are too few raise struct.error."""

    __slots__ = ()
    SIZE: ClassVar[int]
    LAYOUT: ClassVar[struct.Struct]
    FIELDS: ClassVar[Mapping[str, tuple[int, str]]]
    """The offset and the format of each."""

    @classmethod
    def unpack(cls, data: Buffer, at: int = 0) -> Self:
        return cls._of(cls.LAYOUT.unpack_from(data, at))

    @classmethod
    def unpack_all(cls, data: Buffer) -> Iterator[Self]:
        return map(cls._of, cls.LAYOUT.iter_unpack(data))

    @classmethod
    def offset_of(cls, field: str) -> int:
        return cls.FIELDS[field][0]

    @classmethod
    def layout_of(cls, *fields: str) -> struct.Struct:
        """A layout of the whole size with only these fields, for where objects cost too much."""
        layout, end = "<", 0
        for offset, code in map(cls.FIELDS.__getitem__, fields):
            if offset < end:
                raise ValueError(f"{cls.__name__} has {fields} in another order")
            layout += f"{offset - end}x{code}"
            end = offset + struct.calcsize(f"<{code}")
        return struct.Struct(f"{layout}{cls.SIZE - end}x")

    def pack(self) -> bytes:
        raise NotImplementedError

    def replace(self, **changes: object) -> Self:
        return type(self)(**(self._values() | changes))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.pack() == other.pack()

    def __hash__(self) -> int:
        return hash(self.pack())

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self._values().items())
        return f"{type(self).__name__}({fields})"

    @classmethod
    def _of(cls, values: tuple[Any, ...]) -> Self:
        return cls(*values)

    def _values(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in self.FIELDS}


def pack_array(code: str, numbers: tuple[int, ...]) -> bytes:
    return struct.pack(f"<{len(numbers)}{code}", *numbers)


def unpack_array(code: str, data: Buffer) -> tuple[int, ...]:
    return struct.unpack(f"<{len(data) // struct.calcsize(code)}{code}", data)

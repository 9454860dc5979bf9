"""What an exec was asked to run, read from the stack that it built."""

import os
import struct
from dataclasses import dataclass
from itertools import takewhile

from overdub.abi.format import Image, ItemType
from overdub.logfmt._native import Event

WORD = struct.Struct("<Q")


@dataclass(frozen=True)
class Invocation:
    executable: str = ""
    command: tuple[str, ...] = ()
    environment: tuple[str, ...] = ()


def invocation_of(event: Event) -> Invocation:
    """Empty, unless `event` is a successful exec. Raises ValueError for a malformed stack."""
    image, stack = event.item(ItemType.IMAGE), event.item(ItemType.STACK)
    if image is None or stack is None:
        return Invocation()
    bottom = Image.unpack(image).stack_top - len(stack)
    pointers = (word for (word,) in WORD.iter_unpack(stack[: len(stack) & -WORD.size]))

    def text_at(address: int) -> str:
        start = address - bottom
        end = stack.find(b"\0", start)
        if start < 0 or end < 0:
            raise ValueError(f"no string lies at {address:#x} on the new stack")
        return os.fsdecode(stack[start:end])

    count = next(pointers)
    command = tuple(map(text_at, takewhile(bool, pointers)))
    if len(command) != count:
        raise ValueError(f"the new stack holds {len(command)} arguments, not {count}")
    environment = tuple(map(text_at, takewhile(bool, pointers)))
    return Invocation(os.fsdecode(event.item(ItemType.INPUT) or b""), command, environment)

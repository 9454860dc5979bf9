"""Reads the symbols of ELF files."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, cast

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

_SYMBOL = struct.Struct("<IBxxxQQ")
"""An Elf64_Sym's name, info, value and size. pyelftools takes a second for those of libc."""
_FUNCTION_TYPES = (2, 10)
"""STT_FUNC and STT_GNU_IFUNC"""


class Function(NamedTuple):
    start: int
    end: int
    name: str


def functions_in(elf: ELFFile) -> Iterator[Function]:
    for section in elf.iter_sections():
        if not isinstance(section, SymbolTableSection):
            continue
        table, names = section.data(), section.stringtable.data() + b"\0"
        whole = len(table) - len(table) % _SYMBOL.size
        for at, info, start, size in _SYMBOL.iter_unpack(table[:whole]):
            name = names[at : names.find(b"\0", at)]
            if info & 0xF in _FUNCTION_TYPES and size and name:
                yield Function(start, start + size, name.decode(errors="replace"))


def soname_of(path: str) -> str | None:
    """The name by which programs ask for a library."""
    with open(path, "rb") as file, suppress(ELFError):
        for segment in ELFFile(file).iter_segments("PT_DYNAMIC"):
            for tag in cast(DynamicSegment, segment).iter_tags("DT_SONAME"):
                return str(vars(tag)["soname"])
    return None

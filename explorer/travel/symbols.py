"""Names the functions in a recording's stored files."""

import struct
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import NoteSection, SymbolTableSection

_DEBUG_FILES = Path("/usr/lib/debug/.build-id")
_SYMBOL = struct.Struct("<IBxxxQQ")
"""An Elf64_Sym's name, info, value and size. pyelftools takes a second for those of libc."""
_FUNCTION_TYPES = (2, 10)
"""STT_FUNC and STT_GNU_IFUNC"""


class _Function(NamedTuple):
    start: int
    end: int
    name: str


class Symbols:
    """One file's. Without a file, offsets are addresses and no function has a name."""

    def __init__(self, path: Path | None, called: Iterable[int]) -> None:
        """Code that has no symbol is split at the offsets that were `called`."""
        self._segments: list[tuple[int, int, int]] = []
        functions: list[_Function] = []
        if path:
            with suppress(ELFError), path.open("rb") as file:
                elf = ELFFile(file)
                loaded = elf.iter_segments("PT_LOAD")
                self._segments = [(s["p_offset"], s["p_filesz"], s["p_vaddr"]) for s in loaded]
                functions += _functions(elf)
                functions += _separate_functions(elf)
        # Of several names for one function, the plainest comes last and wins.
        functions.sort(key=lambda found: (found.name[0] != "_", -len(found.name), found.name))
        self._functions = sorted({found.start: found for found in functions}.values())
        ends = (function.end for function in self._functions)
        self._borders = sorted({0, *ends, *map(self.address, called)})

    def address(self, offset: int) -> int:
        """As objdump shows it."""
        for start, size, address in self._segments:
            if start <= offset < start + size:
                return address + offset - start
        return offset

    def function(self, address: int) -> str:
        index = bisect_right(self._functions, address, key=lambda function: function.start)
        if index and address < self._functions[index - 1].end:
            return self._functions[index - 1].name
        return f"{self._borders[bisect_right(self._borders, address) - 1]:#x}"


def _functions(elf: ELFFile) -> Iterator[_Function]:
    for section in elf.iter_sections():
        if not isinstance(section, SymbolTableSection):
            continue
        table, names = section.data(), section.stringtable.data() + b"\0"
        whole = len(table) - len(table) % _SYMBOL.size
        for at, info, start, size in _SYMBOL.iter_unpack(table[:whole]):
            name = names[at : names.find(b"\0", at)]
            if info & 0xF in _FUNCTION_TYPES and size and name:
                yield _Function(start, start + size, name.decode(errors="replace"))


def _separate_functions(elf: ELFFile) -> Iterator[_Function]:
    """From the debug package that the host has for this very build, if any."""
    section = elf.get_section_by_name(".note.gnu.build-id")
    for note in section.iter_notes() if isinstance(section, NoteSection) else ():
        if note["n_type"] == "NT_GNU_BUILD_ID":
            path = _DEBUG_FILES / note["n_desc"][:2] / f"{note['n_desc'][2:]}.debug"
            with suppress(OSError), path.open("rb") as file:
                yield from _functions(ELFFile(file))

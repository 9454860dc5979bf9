"""Names the functions in a recording's stored files."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import NoteSection

from overdub.explorer.host.elf import Function, functions_in

_DEBUG_FILES = Path("/usr/lib/debug/.build-id")


class Symbols:
    """One file's. Without a file, offsets are addresses and no function has a name."""

    def __init__(self, path: Path | None, called: Iterable[int]) -> None:
        """Code that has no symbol is split at the offsets that were `called`."""
        self._segments: list[tuple[int, int, int]] = []
        functions: list[Function] = []
        if path:
            with suppress(ELFError), path.open("rb") as file:
                elf = ELFFile(file)
                loaded = elf.iter_segments("PT_LOAD")
                self._segments = [(s["p_offset"], s["p_filesz"], s["p_vaddr"]) for s in loaded]
                functions += functions_in(elf)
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


def _separate_functions(elf: ELFFile) -> Iterator[Function]:
    """From the debug package that the host has for this very build, if any."""
    section = elf.get_section_by_name(".note.gnu.build-id")
    for note in section.iter_notes() if isinstance(section, NoteSection) else ():
        if note["n_type"] == "NT_GNU_BUILD_ID":
            path = _DEBUG_FILES / note["n_desc"][:2] / f"{note['n_desc'][2:]}.debug"
            with suppress(OSError), path.open("rb") as file:
                yield from functions_in(ELFFile(file))

"""Makes OpenSSL 3 pass its random bytes through the replayer.

Its generators mix their own addresses into their seeds, so the recorded randomness does not bring
their bytes back on another heap. The edit keeps the file's size and all its addresses.
"""

import mmap
import re
import struct
from collections.abc import Iterator
from typing import BinaryIO

from elftools.common.exceptions import ELFError
from elftools.elf.constants import P_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

from overdub.abi.control import LIBRARY_DRAW
from overdub.explorer.host.elf import functions_in

_GENERATE = "EVP_RAND_generate"
_CALLERS = ("RAND_bytes", "RAND_bytes_ex", "RAND_priv_bytes", "RAND_priv_bytes_ex")
"""These promise fresh bytes. Any other caller may have a generator that is meant to repeat."""
_CALL = re.compile(rb"(?=((?:\xe8|\xff\x15).{4}))", re.DOTALL)
"""To an address, or through a slot of the global offset table."""
_STUB = re.compile(rb"(?:\xf3\x0f\x1e\xfa)?\xf2?\xff\x25.{4}", re.DOTALL)
"""An entry of the procedure linkage table."""
_DISTANCE = struct.Struct("<i")
_RELOCATION = struct.Struct("<Q4xI8x")
"""An Elf64_Rela's address and symbol."""
_PAGE = 4096

_BEFORE = bytes.fromhex(
    "56"  # push %rsi: the buffer
    "52"  # push %rdx: its size
    "ff742418"  # push 24(%rsp): the seventh argument
)
_AFTER = bytes.fromhex(
    "59"  # pop %rcx
    "5e"  # pop %rsi
    "5f"  # pop %rdi
    "50"  # push %rax
    f"ba{LIBRARY_DRAW.to_bytes(4, 'little').hex()}"  # mov $LIBRARY_DRAW, %edx
    "b83e010000"  # mov $__NR_getrandom, %eax
    "0f05"  # syscall
    "58"  # pop %rax
    "c3"  # ret
)
_WRAPPER_SIZE = len(_BEFORE) + 5 + len(_AFTER)


def edits(file: BinaryIO) -> dict[int, bytes]:
    """Return what to write at which offsets: nothing, if the file has no such generator."""
    if file.read(5) != b"\x7fELF\x02":
        return {}
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data.find(f"{_GENERATE}\0".encode()) < 0:
            return {}
        try:
            return _Library(ELFFile(file), data).edits()
        except (ELFError, LookupError, OverflowError, struct.error):
            return {}


class _Library:
    def __init__(self, elf: ELFFile, data: mmap.mmap) -> None:
        self._elf, self._data = elf, data
        self._segments = list(elf.iter_segments("PT_LOAD"))
        wanted = (_GENERATE, *_CALLERS)
        self._functions = {one.name: one for one in functions_in(elf) if one.name in wanted}

    def edits(self) -> dict[int, bytes]:
        generate = self._functions.pop(_GENERATE).start
        sites = list(self._calls(generate))
        if not sites or not (room := next(self._padding(), None)):
            return {}
        wrapper, offset = room
        found = {offset: _BEFORE + _call(wrapper + len(_BEFORE), generate) + _AFTER}
        for site, size in sites:
            found[self._offset(site)] = _call(site, wrapper).ljust(size, b"\x90")
        return found

    def _calls(self, target: int) -> Iterator[tuple[int, int]]:
        """The address and size of each."""
        for start, end, _ in self._functions.values():
            for found in _CALL.finditer(self._read(start, end - start)):
                site, size = start + found.start(), len(found[1])
                place = _target(site, found[1])
                if found[1][0] == 0xE8 and (stub := _STUB.match(self._read(place, 16))):
                    place = _target(place, stub[0])
                if place == target or self._symbol_in_slot(place) == _GENERATE:
                    yield site, size

    def _symbol_in_slot(self, slot: int) -> str | None:
        for section in self._elf.iter_sections("SHT_RELA"):
            at = section.data().find(slot.to_bytes(8, "little", signed=True))
            if isinstance(section, RelocationSection) and at >= 0 and at % _RELOCATION.size == 0:
                symbols = self._elf.get_section(section["sh_link"])
                if isinstance(symbols, SymbolTableSection):
                    return symbols.get_symbol(_RELOCATION.unpack_from(section.data(), at)[1]).name
        return None

    def _padding(self) -> Iterator[tuple[int, int]]:
        """The address and offset of each gap that follows code on its last page."""
        for code in self._segments:
            address, offset = (code[start] + code["p_filesz"] for start in ("p_vaddr", "p_offset"))
            later = (one["p_offset"] for one in self._segments if one["p_offset"] >= offset)
            room = min(-address % _PAGE, min(later, default=offset) - offset)
            if code["p_flags"] & P_FLAGS.PF_X and room >= _WRAPPER_SIZE:
                yield address, offset

    def _read(self, address: int, size: int) -> bytes:
        offset = next(self._elf.address_offsets(address), None)
        return b"" if offset is None else self._data[offset : offset + size]

    def _offset(self, address: int) -> int:
        return next(self._elf.address_offsets(address))


def _call(site: int, target: int) -> bytes:
    return b"\xe8" + _DISTANCE.pack(target - site - 5)


def _target(site: int, instruction: bytes) -> int:
    return int(site + len(instruction) + _DISTANCE.unpack(instruction[-4:])[0])

"""Writes the modules of overdub.abi, one for each header that C shares with Python.

It compiles the headers, and reads their types and values from the debugging information.

    struct od_foo_bar   the class FooBar, with typed fields, pack and unpack
    enum od_foo_bar     an IntEnum, whose members lose the prefix that most of them have; an IntFlag
                        if its name ends in "flags", or it has four or more values, all single bits
    OD_FOO              FOO, for a number or a string, or a member of an enum that has no name

Run it from the repository's root.
"""

import keyword
import math
import os
import re
import shlex
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from elftools.dwarf.die import DIE
from elftools.elf.elffile import ELFFile

HEADERS = [
    Path("logfmt/format.h"),
    Path("kernel/core/table.h"),
    Path("kernel/core/session.h"),
    *sorted(Path("kernel/abi").glob("*.h")),
]
PACKAGE = Path("src/overdub/abi")
SHORT_NAMES = {
    "od_directive_type": "Do",
    "od_halt_reason": "Reason",
    "od_inquiry_type": "Ask",
    "od_message_type": "Msg",
    "od_resource_class": "Resource",
    "od_run_flags": "Mode",
    "od_slot_id": "Slot",
    "od_stepper_message": "Told",
    "od_supply_flags": "Supply",
}

_COMPILER = [*shlex.split(os.environ.get("CC", "cc")), "-std=gnu11", "-I."]
_NUMBER = re.compile(r"([-+*/|&~<>() ]|\d\w*|OD_[A-Z0-9_]+\b(?!\()|__[us]\d+)+")
_MACRO = "macro_"
_QUALIFIERS = ("DW_TAG_typedef", "DW_TAG_const_type", "DW_TAG_volatile_type")
_SIGNED = (5, 6)  # DW_ATE_signed and DW_ATE_signed_char
_PREAMBLE = '''"""Generated from {header}, which explains it."""

import struct
from enum import IntEnum, IntFlag
from typing import Any, Final, Self

from overdub.abi import Structure, pack_array, unpack_array
'''


@dataclass(frozen=True)
class Field:
    name: str
    offset: int
    size: int
    code: str
    """Its format, for the struct module."""
    type: str
    default: str
    packed: str = "{}"
    unpacked: str = "{}"


class Modules:
    """The text of each, by the header's path."""

    def __init__(self, macros: dict[str, tuple[Path, str]], files: list[Path]) -> None:
        self._macros, self._files = macros, files
        self._imports: defaultdict[Path, set[str]] = defaultdict(set)
        self._bodies: defaultdict[Path, list[str]] = defaultdict(list)
        self._defined: set[int] = set()
        for name, (header, text) in macros.items():
            if text.startswith('"'):
                self._add_constant(header, name, text)

    def text(self, header: Path) -> str:
        imports = "".join(sorted(self._imports[header]))
        return "\n".join([_PREAMBLE.format(header=header) + imports, *self._bodies[header]])

    def add(self, die: DIE) -> None:
        if die.offset in self._defined or "DW_AT_decl_file" not in die.attributes:
            return
        self._defined.add(die.offset)
        header, name = self._home(die), _name(die)
        if die.tag == "DW_TAG_enumeration_type" and not name:
            for member, value in _members(die).items():
                macro = member.removeprefix(_MACRO)
                home = self._macros[macro][0] if macro != member else header
                self._add_constant(home, macro, str(value))
        elif header in HEADERS and die.tag == "DW_TAG_enumeration_type":
            self._bodies[header].append("\n".join(_enum(name, _members(die))))
        elif header in HEADERS and die.tag == "DW_TAG_structure_type" and name:
            fields = [self._field(header, member) for member in die.iter_children()]
            lines = _structure(name, _size(die), [field for field in fields if field.size])
            self._bodies[header].append("\n".join(lines))

    def _add_constant(self, header: Path, name: str, value: str) -> None:
        self._bodies[header].append(f"{name.removeprefix('OD_')}: Final = {value}")

    def _home(self, die: DIE) -> Path:
        return self._files[die.attributes["DW_AT_decl_file"].value - 1]

    def _field(self, header: Path, member: DIE) -> Field:
        name, element, count = _name(member), _type(member), None
        if element.tag == "DW_TAG_array_type":
            count = math.prod(map(_length, element.iter_children()))
            element = _type(element)
        is_structure = element.tag == "DW_TAG_structure_type"
        if (
            "DW_AT_bit_size" in member.attributes
            or element.tag == "DW_TAG_union_type"
            or (is_structure and not (_name(element) and self._home(element) in HEADERS))
        ):
            raise SystemExit(f"{header}: the type of {name or 'a field'} cannot be shared")
        size = _size(element) * (1 if count is None else count)
        name += "_" * keyword.iskeyword(name)
        place = name, member.attributes["DW_AT_data_member_location"].value, size
        if is_structure:
            self.add(element)
            kind, home = _class_name(_name(element)), self._home(element)
            if home != header:
                self._imports[header].add(f"from overdub.abi.{home.stem} import {kind}\n")
            if count is None:
                ways = "{}.pack()", f"{kind}.unpack({{}})"
                return Field(*place, f"{size}s", kind, f"{kind}()", *ways)
            ways = f'b"".join(map({kind}.pack, {{}}))', f"tuple({kind}.unpack_all({{}}))"
            return Field(*place, f"{size}s", f"tuple[{kind}, ...]", "()", *ways)
        code = _integer_code(element)
        if count is None:
            return Field(*place, code, "int", "0")
        if size == count:
            return Field(*place, f"{size}s", "bytes", 'b""')
        ways = f'pack_array("{code}", {{}})', f'unpack_array("{code}", {{}})'
        return Field(*place, f"{size}s", "tuple[int, ...]", "()", *ways)


def _name(die: DIE) -> str:
    return die.attributes["DW_AT_name"].value.decode() if "DW_AT_name" in die.attributes else ""


def _size(die: DIE) -> int:
    return die.attributes["DW_AT_byte_size"].value if "DW_AT_byte_size" in die.attributes else 8


def _type(die: DIE) -> DIE:
    found = die.get_DIE_from_attribute("DW_AT_type")
    return _type(found) if found.tag in _QUALIFIERS else found


def _length(dimension: DIE) -> int:
    if bound := dimension.attributes.get("DW_AT_upper_bound"):
        return bound.value + 1
    return count.value if (count := dimension.attributes.get("DW_AT_count")) else 0


def _integer_code(die: DIE) -> str:
    code = {1: "B", 2: "H", 4: "I", 8: "Q"}[_size(die)]
    encoding = die.attributes.get("DW_AT_encoding")
    return code.lower() if encoding and encoding.value in _SIGNED else code


def _members(die: DIE) -> dict[str, int]:
    return {_name(each): each.attributes["DW_AT_const_value"].value for each in die.iter_children()}


def _class_name(name: str) -> str:
    return SHORT_NAMES.get(name) or name.removeprefix("od_").title().replace("_", "")


def _enum(name: str, members: dict[str, int]) -> Iterator[str]:
    if (last := next(reversed(members))).endswith("_COUNT"):
        del members[last]
    starts = Counter(each[: gap.end()] for each in members for gap in re.finditer("_", each))
    shared = [start for start, count in starts.items() if count > max(len(members) / 2, 1)]
    prefix = max(shared, key=len, default="OD_")
    are_bits = len(members) >= 4 and all(value.bit_count() == 1 for value in members.values())
    base = "IntFlag" if are_bits or name.endswith("flags") else "IntEnum"
    yield f"\nclass {_class_name(name)}({base}):"
    yield f'    """enum {name}"""\n'
    for member, value in members.items():
        yield f"    {member.removeprefix(prefix if member.startswith(prefix) else 'OD_')} = {value}"
    yield ""


def _structure(name: str, size: int, fields: list[Field]) -> Iterator[str]:
    layout, end = "<", 0
    for field in fields:
        layout += f"{field.offset - end}x" * (field.offset > end) + field.code
        end = field.offset + field.size
    layout += f"{size - end}x" * (size > end)
    yield f"\nclass {_class_name(name)}(Structure):"
    yield f'    """struct {name}"""\n'
    yield f"    __slots__ = {tuple(field.name for field in fields)}"
    yield f"    SIZE = {size}"
    yield f"    LAYOUT = struct.Struct({layout!r})"
    yield f"    FIELDS = { ({field.name: (field.offset, field.code) for field in fields}) }\n"
    parameters = ", ".join(f"{field.name}: {field.type} = {field.default}" for field in fields)
    yield f"    def __init__(self, {parameters}) -> None:"
    yield from (f"        self.{field.name}: Final = {field.name}" for field in fields)
    yield "\n    def pack(self) -> bytes:"
    values = ", ".join(field.packed.format(f"self.{field.name}") for field in fields)
    yield f"        return self.LAYOUT.pack({values})\n"
    if any(field.unpacked != "{}" for field in fields):
        values = ", ".join(f.unpacked.format(f"values[{at}]") for at, f in enumerate(fields))
        yield "    @classmethod"
        yield "    def _of(cls, values: tuple[Any, ...]) -> Self:"
        yield f"        return cls({values})\n"


def _find_macros(source: Path) -> dict[str, tuple[Path, str]]:
    """The header and the text of each macro that is a number or a string."""
    macros, header = {}, Path()
    for line in subprocess.check_output([*_COMPILER, "-E", "-dD", source], text=True).splitlines():
        if marker := re.match(r'# \d+ "(.*)"', line):
            header = Path(os.path.relpath(marker[1]))
        elif header in HEADERS and (macro := re.fullmatch(r"#define (OD_\w+) (\S.*)", line)):
            text = macro[2].strip()
            if re.fullmatch(r'"[^"]*"', text) or _NUMBER.fullmatch(text):
                macros[macro[1]] = header, text
    return macros


def _compile(folder: Path) -> Modules:
    source, compiled = folder / "abi.c", folder / "abi.o"
    includes = [f'#include "{header}"\n' for header in ("kernel/core/host.h", *HEADERS)]
    source.write_text("".join(includes))
    macros = _find_macros(source)
    numbers = [name for name, (_, text) in macros.items() if not text.startswith('"')]
    source.write_text("".join(includes + [f"enum {{ {_MACRO}{n} = {n} }};\n" for n in numbers]))
    options = ["-gdwarf-4", "-fno-eliminate-unused-debug-types", "-c", "-o", compiled]
    subprocess.run([*_COMPILER, *options, source], check=True)
    with compiled.open("rb") as file:
        dwarf = ELFFile(file).get_dwarf_info()
    unit = next(dwarf.iter_CUs())
    lines = dwarf.line_program_for_CU(unit)
    folders = [b".", *lines["include_directory"]]
    paths = (os.path.join(folders[entry.dir_index], entry.name) for entry in lines["file_entry"])
    modules = Modules(macros, [Path(os.path.relpath(os.fsdecode(path))) for path in paths])
    for die in unit.get_top_DIE().iter_children():
        modules.add(die)
    return modules


def generate() -> None:
    with TemporaryDirectory() as folder:
        modules = _compile(Path(folder))
    texts = {PACKAGE / f"{header.stem}.py": modules.text(header) for header in HEADERS}
    for stale in set(PACKAGE.glob("[!_]*.py")) - texts.keys():
        stale.unlink()
    for path, text in texts.items():
        if not path.exists() or path.read_text() != text:
            path.write_text(text)


if __name__ == "__main__":
    generate()

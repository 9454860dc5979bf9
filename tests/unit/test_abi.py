"""The modules of overdub.abi give each type the layout and the values that the compiler does."""

import os
import struct
import subprocess
import sys
from enum import IntFlag
from pathlib import Path
from runpy import run_path

import pytest
from harness import gcc

ROOT = Path(__file__).parents[2]

HEADER = """
#include "logfmt/format.h"
#define OD_ALL (~(__u64)0)
#define OD_OWED (-3)
#define OD_PLACE "/a/b"
#define OD_TWICE(x) (2 * (x))
enum { OD_NAMELESS = 7 };
enum od_colour { OD_NO_COLOUR, OD_COLOUR_RED = 5, OD_COLOUR_BLUE, OD_COLOUR_TAN, OD_COLOUR_COUNT };
enum od_door_flags { OD_DOOR_OPEN = 1, OD_DOOR_AJAR = 2 };
struct od_sample {
    __u8 small;
    __s64 from;
    __u16 triple[3];
    struct od_pages inner, pair[2];
    char name[5];
    __u32 rest[];
};
"""
PROGRAM = """
#include <stdio.h>
#include "kernel/abi/sample.h"
struct od_sample sample = { 1, -2, { 3, 4, 5 }, { 6, 7 }, { { 8, 9 }, { 10, 11 } }, "name" };
int main(void) { return fwrite(&sample, sizeof(sample), 1, stdout) != 1; }
"""


def generate(folder, header):
    (folder / "kernel/abi").mkdir(parents=True)
    (folder / "src/overdub/abi").mkdir(parents=True)
    for shared in ("kernel/core", "logfmt"):
        (folder / shared).symlink_to(ROOT / shared)
    (folder / "kernel/abi/sample.h").write_text(header)
    command = [sys.executable, ROOT / "scripts/generate_abi.py"]
    environment = os.environ | {"CC": "cc"}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("abi")
    run = generate(made, HEADER)
    assert run.returncode == 0, run.stderr
    return made


@pytest.fixture(scope="module")
def module(folder):
    return run_path(folder / "src/overdub/abi/sample.py")


def test_structure_has_the_bytes_that_c_writes(folder, module):
    (folder / "program.c").write_text(PROGRAM)
    gcc(folder / "program.c", folder / "program", f"-I{folder}")
    written = subprocess.check_output(folder / "program")
    sample, pages = module["Sample"], module["Pages"]
    expected = sample(1, -2, (3, 4, 5), pages(6, 7), (pages(8, 9), pages(10, 11)), b"name\0")
    assert expected.pack() == written
    assert repr(sample.unpack(b"xx" + written, 2)) == repr(expected)
    assert list(sample.layout_of("from_", "name").iter_unpack(written * 2)) == [(-2, b"name\0")] * 2
    with pytest.raises(struct.error):
        sample.unpack(written[:-1])
    with pytest.raises(ValueError, match="another order"):
        sample.layout_of("name", "small")


def test_constants_and_enums(module):
    values = [module[name] for name in ("ALL", "OWED", "PLACE", "NAMELESS")]
    assert values == [2**64 - 1, -3, "/a/b", 7]
    colours = {member.name: member.value for member in module["Colour"]}
    assert colours == {"NO_COLOUR": 0, "RED": 5, "BLUE": 6, "TAN": 7}
    assert issubclass(module["DoorFlags"], IntFlag) and not issubclass(module["Colour"], IntFlag)


def test_a_field_that_python_cannot_hold_stops_the_build(tmp_path):
    run = generate(tmp_path, "struct od_bits { int few : 3; };")
    assert (run.returncode, run.stderr) == (
        1,
        "kernel/abi/sample.h: the type of few cannot be shared\n",
    )

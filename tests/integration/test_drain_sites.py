"""The search for rdtsc, rdtscp, cpuid and xgetbv instructions."""

import os
import random
import re
import subprocess

import pytest
from drain_rig import DRAIN
from harness import installed

from overdub.abi.session import AskFlags, StoredFlags

SOURCE = r"""
int main(void)
{
    __asm__ volatile("rdtsc; mov $0xa20f310f, %%eax; rdtscp; cpuid" ::: "rax", "rbx", "rcx", "rdx");
    return 0;
}
"""
TABLE_AMONG_CODE = r'__asm__(".text; .byte 0x0f, 0x31, 0x0f, 0xa2");'
MAIN = bytes.fromhex("0f31 b80f310fa2 0f01f9 0fa2")


def sites(path):
    return [int(word, 16) for word in subprocess.check_output([DRAIN, "sites", path]).split()]


def disassembled(path):
    installed("objdump")
    listing = subprocess.check_output(["objdump", "-dF", "--no-show-raw-insn", path], text=True)
    resolver_end = r"f?xrstor 0x40\(%rsp\)\n.*\tmov +0x30\(%rsp\),%r9"
    names = "rdtscp?|cpuid|xgetbv"
    pattern = rf"^(\w+) <.*\(File Offset: (\w+)\):$|^ *(\w+):\t(?:{names}|{resolver_end}) *$"
    found = []
    for start, offset, address in re.findall(pattern, listing, re.M):
        if start:
            shift = int(offset, 16) - int(start, 16)
        else:
            found.append(int(address, 16) + shift)
    return found


def build(folder, source, *flags):
    command = ["gcc", "-O1", *flags, "-xc", "-", "-o", folder / "program"]
    subprocess.run(command, input=source, text=True, check=True)
    return folder / "program"


def sites_of_main(program):
    start = program.read_bytes().index(MAIN)
    return [start, start + 7, start + 10]


@pytest.mark.parametrize("flags", ["-s", "-no-pie", "-fno-asynchronous-unwind-tables"])
def test_only_instructions_count(tmp_path, flags):
    program = build(tmp_path, SOURCE + TABLE_AMONG_CODE, flags)
    assert sites(program) == sites_of_main(program)


def test_program_without_a_section_table(tmp_path):
    program = build(tmp_path, SOURCE)
    data = bytearray(program.read_bytes())
    data[40:48], data[60:64] = bytes(8), bytes(4)
    program.write_bytes(data)
    assert sites(program) == sites_of_main(program)


def test_static_program_agrees_with_objdump(tmp_path):
    program = build(tmp_path, SOURCE, "-static", "-s")
    assert sites(program) == disassembled(program) != []


@pytest.mark.parametrize("name", ["libc.so.6", "ld-linux-x86-64.so.2"])
def test_library_agrees_with_objdump(name):
    path = subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
    assert sites(path) == disassembled(path) != []


@pytest.mark.parametrize("flags", ["-ldflags=-s", "-buildmode=pie -ldflags=-s"])
def test_stripped_go_program_agrees_with_objdump(tmp_path, flags):
    installed("go")
    (tmp_path / "main.go").write_text("package main\nfunc main() {}\n")
    command = ["go", "build", *flags.split(), "main.go"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"GOTOOLCHAIN": "local"}, check=True)
    assert sites(tmp_path / "main") == disassembled(tmp_path / "main") != []


def test_engine_gets_the_sites(rig):
    program = build(rig.folder, SOURCE)
    printed = rig.record(f"store program flags {AskFlags.CODE} store program store program").stdout
    plain, *scanned = ([int(word) for word in line.split()] for line in printed.splitlines())
    assert not plain[1] & StoredFlags.SCANNED
    for file, flags, *offsets in scanned:
        assert (file, flags & StoredFlags.SCANNED, offsets) == (
            plain[0],
            StoredFlags.SCANNED,
            sites_of_main(program),
        )


def test_damaged_file_is_survived(tmp_path):
    program = build(tmp_path, SOURCE + TABLE_AMONG_CODE)
    original = program.read_bytes()
    used = [offset for offset, byte in enumerate(original) if byte]
    chance = random.Random(1)
    for _ in range(200):
        data = bytearray(original)
        for offset in chance.sample(used, 60):
            data[offset + chance.randrange(-3, 1)] = chance.choice([0, 0x7F, 0x80, 0xFF])
        program.write_bytes(data[: chance.choice([len(data), chance.randrange(len(data))])])
        result = subprocess.run([DRAIN, "sites", program], capture_output=True, timeout=60)
        assert result.returncode in (0, 125), result.stderr

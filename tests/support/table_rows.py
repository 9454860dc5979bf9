"""The rows of the system call table, compiled and read through ctypes."""

import ctypes
import re
import subprocess
import zlib
from itertools import product
from pathlib import Path

from overdub.abi.table import ArgType as Type

ROOT = Path(__file__).resolve().parents[2]
CORE = ROOT / "kernel/core"
FILLER = 7


def call_numbers():
    command = ["cc", "-E", "-dM", CORE / "table_abi.h"]
    macros = subprocess.check_output(command, text=True)
    return {name: int(number) for name, number in re.findall(r"__NR_(\w+) (\d+)", macros)}


NUMBERS = call_numbers()


class Arg(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_uint8),
        ("count", ctypes.c_uint8),
        ("size", ctypes.c_uint16),
        ("key_mask", ctypes.c_uint32),
    )


class Row(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("variant", ctypes.c_char_p),
        ("reason", ctypes.c_char_p),
        ("select", ctypes.c_void_p),
        ("family", ctypes.c_uint8),
        ("flags", ctypes.c_uint8),
        ("arg_count", ctypes.c_uint8),
        ("matches", ctypes.c_uint16),
        ("implied", ctypes.c_uint32),
        ("all_args", Arg * 6),
    )

    @property
    def args(self):
        return self.all_args[: self.arg_count]

    def __repr__(self):
        return f"<{self.name} {self.variant}>"


def registers(args):
    return (ctypes.c_uint64 * 6)(*(arg if isinstance(arg, int) else 0x1000 for arg in args))


class Table:
    """The compiled table. An argument that is not a number stands for a pointer."""

    def __init__(self, path):
        self.library = ctypes.CDLL(path)
        self.library.od_row_of.restype = ctypes.POINTER(Row)
        assert ctypes.c_ulong.in_dll(self.library, "probe_row_size").value == ctypes.sizeof(Row)

    def row(self, call, *args):
        number = ctypes.c_uint64(NUMBERS.get(call, call))
        return self.library.od_row_of(number, registers(args)).contents

    def key(self, call, *args):
        """A string names the object behind a descriptor, a path or an address."""
        named = {Type.FD, Type.PATH, Type.CHANGED_PATH, Type.STRING, Type.SOCKADDR}
        identities = (ctypes.c_uint32 * 6)()
        for index, (arg, value) in enumerate(zip(self.row(call, *args).args, args, strict=False)):
            if arg.type in named and value:
                identities[index] = zlib.crc32(str(value).encode())
        return self.library.probe_key(ctypes.c_uint64(NUMBERS[call]), registers(args), identities)


def compile_table(folder):
    path = folder / "table.so"
    sources = [*CORE.glob("table*.c"), *CORE.glob("variants*.c")]
    flags = "-shared -fPIC -ffreestanding -nostdlib -mgeneral-regs-only -Wl,--no-undefined"
    probe = ROOT / "tests/programs/table_probe.c"
    subprocess.run(["cc", *flags.split(), "-I", ROOT, "-o", path, probe, *sources], check=True)
    return Table(path)


def select_all(table):
    """Every row that a sweep of the selecting arguments reaches, with a call that reaches it."""
    small = [*range(80), *range(0x1000, 0x1030), *range(0x5000, 0x5008), -1]
    small += [int.from_bytes(word) for word in (b"AUXV", b"SVMA", b"Yama")]
    requests = [
        direction << 30 | size << 16 | kind << 8 | number
        for kind in (0, 3, 0x12, 0x4B, 0x4C, 0x54, 0x56, 0x58, 0x66, 0x76, 0x89, 0x94, 0xB7, 0xFF)
        for number in range(256)
        for direction, size in [
            (0, 0),
            *product((1, 2, 3), (4, 8, 16, 24, 28, 32, 44, 96, 104, 192)),
        ]
    ]
    sweeps = [(call, 0, [0]) for call in NUMBERS]
    sweeps += [(call, 0, small) for call in ("prctl", "arch_prctl", "signalfd", "signalfd4")]
    sweeps += [(call, 1, small) for call in ("futex", "shmctl", "msgctl", "flock", "epoll_ctl")]
    sweeps += [("open", 1, small), ("openat", 2, small), ("semctl", 2, small)]
    sweeps += [("fcntl", 1, range(1100)), ("ioctl", 1, requests), ("prlimit64", 3, [0, 1])]
    sweeps += [("prlimit64", 2, [0]), ("keyctl", 0, small), ("landlock_create_ruleset", 2, [0])]
    sweeps += [("ptrace", 0, [*small, *range(0x4200, 0x4210)])]
    sweeps += [("seccomp", 0, [3]), ("seccomp", 1, [8])]
    found = {}
    for call, index, values in sweeps:
        for value in values:
            args = [FILLER] * index + [value] + [FILLER] * (5 - index)
            row = table.row(call, *args)
            found[ctypes.addressof(row)] = (call, args, row)
    for call, level, name in product(("getsockopt", "setsockopt"), (1, 6, 132, 284), range(128)):
        args = [FILLER, level, name, FILLER, FILLER, FILLER]
        row = table.row(call, *args)
        found[ctypes.addressof(row)] = (call, args, row)
    return list(found.values())

"""The registers that gdb is told of, and where each lies in the stepper's od_thread_state."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from overdub.abi.debug import ThreadState
from overdub.abi.format import Registers
from overdub.explorer.host import cpu
from overdub.logfmt.model import Facts

_SHOWN = "rax rbx rcx rdx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip"
_PLACES = {
    name: ThreadState.offset_of("regs") + Registers.offset_of(name) for name in Registers.FIELDS
}
_POINTERS = {"rbp": "data_ptr", "rsp": "data_ptr", "rip": "code_ptr"}
_FS_BASE, _SIGNAL, _FPU = (
    ThreadState.offset_of("fs_base"),
    ThreadState.offset_of("signal"),
    ThreadState.SIZE,
)
_AVX, _AVX512 = 0x4, 0xE0
_FLAGS = {"CF": 0, "PF": 2, "AF": 4, "ZF": 6, "SF": 7, "TF": 8, "IF": 9, "DF": 10, "OF": 11}
_LANES = {
    "v4_float": "ieee_single",
    "v2_double": "ieee_double",
    "v16_int8": "int8",
    "v8_int16": "int16",
    "v4_int32": "int32",
    "v2_int64": "int64",
}
_FLAGS_TYPE = '<flags id="i386_eflags" size="4">{}</flags>'.format(
    "".join(f'<field name="{name}" start="{bit}" end="{bit}"/>' for name, bit in _FLAGS.items())
)
_VECTOR_TYPE = '{}<union id="vec128">{}<field name="uint128" type="uint128"/></union>'.format(
    "".join(
        f'<vector id="{name}" type="{lane}" count="{name[1 : name.index("_")]}"/>'
        for name, lane in _LANES.items()
    ),
    "".join(f'<field name="{name}" type="{name}"/>' for name in _LANES),
)
_TYPES = {
    "core": _FLAGS_TYPE,
    "sse": _VECTOR_TYPE,
    "avx512": _VECTOR_TYPE + '<vector id="v2ui128" type="uint128" count="2"/>',
}


@dataclass(frozen=True)
class _Register:
    feature: str
    name: str
    size: int
    type: str = "int"
    place: int | None = None
    """None for a register that is always `constant`."""
    stored: int = 0
    """How many bytes lie there, if fewer than `size`."""
    constant: int = 0


class Layout:
    def __init__(self, facts: Facts) -> None:
        self._registers = [*_basic(), *_extended(facts)]

    def description(self) -> bytes:
        text = "<target><architecture>i386:x86-64</architecture><osabi>GNU/Linux</osabi>"
        for feature, registers in groupby(self._registers, lambda register: register.feature):
            text += f'<feature name="org.gnu.gdb.i386.{feature}">{_TYPES.get(feature, "")}'
            for register in registers:
                text += (
                    f'<reg name="{register.name}" bitsize="{8 * register.size}"'
                    f' type="{register.type}"/>'
                )
            text += "</feature>"
        return f"{text}</target>".encode()

    def read_all(self, state: bytes) -> bytes:
        return b"".join(self.read(state, number) for number in range(len(self._registers)))

    def read(self, state: bytes, number: int) -> bytes:
        register = self._registers[number]
        if register.name == "ftag":
            return _tags(state).to_bytes(register.size, "little")
        if register.place is None:
            return register.constant.to_bytes(register.size, "little")
        stored = state[register.place : register.place + (register.stored or register.size)]
        return stored.ljust(register.size, b"\0")

    def write(self, state: bytes, number: int, value: bytes) -> bytes:
        register = self._registers[number]
        size = register.stored or register.size
        if register.place is None or len(value) < size:
            return state
        return state[: register.place] + value[:size] + state[register.place + size :]


def whereabouts(state: bytes) -> bytes:
    """Its stack pointer and program counter."""
    return state[_PLACES["rsp"] : _PLACES["rip"] + 8]


def fs_base(state: bytes) -> int:
    return int.from_bytes(state[_FS_BASE : _FS_BASE + 8], "little")


def signal_information(state: bytes) -> bytes:
    return state[_SIGNAL:_FPU]


def _tags(state: bytes) -> int:
    """XSAVE keeps only whether each x87 register is empty."""
    return sum(3 << 2 * index for index in range(8) if not state[_FPU + 4] >> index & 1)


def _basic() -> Iterator[_Register]:
    for name in _SHOWN.split():
        yield _Register("core", name, 8, _POINTERS.get(name, "int64"), _PLACES[name])
    yield _Register("core", "eflags", 4, "i386_eflags", _PLACES["rflags"])
    for name, selector in {"cs": 0x33, "ss": 0x2B, "ds": 0, "es": 0, "fs": 0, "gs": 0}.items():
        yield _Register("core", name, 4, "int32", constant=selector)
    for index in range(8):
        yield _Register("core", f"st{index}", 10, "i387_ext", _FPU + 32 + 16 * index)
    yield _Register("core", "fctrl", 4, place=_FPU, stored=2)
    yield _Register("core", "fstat", 4, place=_FPU + 2, stored=2)
    for name in ("ftag", "fiseg", "fioff", "foseg", "fooff", "fop"):
        yield _Register("core", name, 4)
    for index in range(16):
        yield _Register("sse", f"xmm{index}", 16, "vec128", _FPU + 160 + 16 * index)
    yield _Register("sse", "mxcsr", 4, place=_FPU + 24)
    yield _Register("linux", "orig_rax", 8, constant=2**64 - 1)
    yield _Register("segments", "fs_base", 8, place=_FS_BASE)
    yield _Register("segments", "gs_base", 8)


def _extended(facts: Facts) -> Iterator[_Register]:
    if not facts.xcr0 & _AVX:
        return
    for index in range(16):
        yield _Register("avx", f"ymm{index}h", 16, "uint128", _FPU + 576 + 16 * index)
    if facts.xcr0 & _AVX512 != _AVX512:
        return
    masks, halves, wholes = (_FPU + cpu.component(facts.cpuid, n).offset for n in (5, 6, 7))
    for index in range(16):
        yield _Register("avx512", f"xmm{16 + index}", 16, "vec128", wholes + 64 * index)
    for index in range(16):
        yield _Register("avx512", f"ymm{16 + index}h", 16, "uint128", wholes + 64 * index + 16)
    for index in range(8):
        yield _Register("avx512", f"k{index}", 8, "uint64", masks + 8 * index)
    for index in range(32):
        place = halves + 32 * index if index < 16 else wholes + 64 * (index - 16) + 32
        yield _Register("avx512", f"zmm{index}h", 32, "v2ui128", place)

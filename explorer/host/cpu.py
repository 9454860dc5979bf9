"""Refuses a replay on a CPU on which the recorded program's instructions would not act alike."""

import subprocess
from collections.abc import Sequence
from functools import cache

from overdub.explorer.host import native
from overdub.logfmt.errors import BadInput

_ANY_SUBLEAF = 0xFFFFFFFF
_EAX, _EBX, _ECX, _EDX = range(4)

# Features that give a program new instructions, by leaf and subleaf, then register, then bit.
# fmt: off
_FEATURES: dict[tuple[int, int], dict[int, dict[int, str]]] = {
    (1, 0): {
        _ECX: {0: "sse3", 1: "pclmulqdq", 9: "ssse3", 12: "fma", 13: "cx16", 19: "sse4.1",
               20: "sse4.2", 22: "movbe", 23: "popcnt", 25: "aes", 26: "xsave", 27: "osxsave",
               28: "avx", 29: "f16c"},
    },
    (7, 0): {
        _EBX: {0: "fsgsbase", 3: "bmi1", 5: "avx2", 8: "bmi2", 16: "avx512f", 17: "avx512dq",
               19: "adx", 21: "avx512ifma", 23: "clflushopt", 24: "clwb", 26: "avx512pf",
               27: "avx512er", 28: "avx512cd", 29: "sha", 30: "avx512bw", 31: "avx512vl"},
        _ECX: {1: "avx512vbmi", 4: "ospke", 5: "waitpkg", 6: "avx512vbmi2", 8: "gfni", 9: "vaes",
               10: "vpclmulqdq", 11: "avx512vnni", 12: "avx512bitalg", 14: "avx512vpopcntdq",
               27: "movdiri", 28: "movdir64b"},
        _EDX: {8: "avx512vp2intersect", 14: "serialize", 22: "amx-bf16", 23: "avx512fp16",
               24: "amx-tile", 25: "amx-int8"},
    },
    (7, 1): {
        _EAX: {0: "sha512", 1: "sm3", 2: "sm4", 4: "avx-vnni", 5: "avx512bf16", 7: "cmpccxadd",
               21: "amx-fp16", 23: "avx-ifma"},
        _EDX: {4: "avx-vnni-int8", 5: "avx-ne-convert", 10: "avx-vnni-int16", 19: "avx10",
               21: "apx"},
    },
    (0xD, 1): {
        _EAX: {0: "xsaveopt", 1: "xsavec", 2: "xgetbv1"},
    },
    (0x80000001, 0): {
        _ECX: {0: "lahf", 5: "lzcnt", 6: "sse4a", 11: "xop", 16: "fma4", 21: "tbm"},
        _EDX: {27: "rdtscp"},
    },
}
# fmt: on

Table = Sequence[Sequence[int]]
"""Rows of leaf, subleaf, eax, ebx, ecx and edx. The first row that fits answers."""


def require_features(recorded: Table) -> None:
    require_fit(features(recorded), features(_this_cpu()))


def require_fit(recorded: set[str], present: set[str]) -> None:
    if lacking := sorted(recorded - present):
        raise BadInput(f"this CPU lacks {', '.join(lacking)}, which the recorded one had")
    # Plain XSAVE stores even unused registers, past the room that the recorded CPU needed.
    wider = sorted({"avx", "avx512f"} & (present - recorded))
    if wider and "osxsave" in recorded and "xsavec" not in recorded:
        raise BadInput(
            f"this CPU has {', '.join(wider)}, whose registers the recorded program has no room"
            " to save: replay on a CPU or virtual machine without it"
        )


def features(table: Table) -> set[str]:
    return {
        name
        for (leaf, subleaf), registers in _FEATURES.items()
        for register, bits in registers.items()
        for bit, name in bits.items()
        if _answer(table, leaf, subleaf)[register] >> bit & 1
    }


def _answer(table: Table, leaf: int, subleaf: int) -> Sequence[int]:
    fitting = (row[2:] for row in table if row[0] == leaf and row[1] in (subleaf, _ANY_SUBLEAF))
    return next(fitting, (0, 0, 0, 0))


@cache
def _this_cpu() -> Table:
    numbers = [str(number) for pair in _FEATURES for number in pair]
    command = [str(native.program("overdub-sandbox")), "cpuid", *numbers]
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    return [(*pair, *map(int, line.split())) for pair, line in zip(_FEATURES, lines, strict=True)]

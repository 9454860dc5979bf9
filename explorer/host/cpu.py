"""Refuses a replay on a CPU on which the recorded program's instructions would not act alike."""

import subprocess
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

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


_LEVELS = {
    "x86-64": "",
    "x86-64-v2": "sse3 ssse3 cx16 sse4.1 sse4.2 popcnt lahf",
    "x86-64-v3": "fma movbe xsave osxsave avx f16c bmi1 avx2 bmi2 lzcnt",
    "x86-64-v4": "avx512f avx512dq avx512cd avx512bw avx512vl",
}
"""What each adds to the one before it."""

_XSAVE_LEAF = 0xD
_SAVED = (2, 3, 5, 6, 7)
"""The components beyond SSE's that glibc saves: AVX, MPX's bounds, and AVX-512."""


class Component(NamedTuple):
    """Of an XSAVE area, in the standard layout."""

    size: int
    offset: int


def require_features(recorded: Table) -> None:
    require_fit(recorded, _this_cpu())


def require_fit(recorded: Table, present: Table) -> None:
    remedy = f"record with --cpu {level(present)} to replay here"
    if lacking := sorted(features(recorded) - features(present)):
        raise BadInput(f"this CPU lacks {', '.join(lacking)}, which the recorded one had: {remedy}")
    if "osxsave" in features(recorded) and not _has_room(recorded, present):
        raise BadInput(
            f"this CPU needs more room to save its registers than the recorded one did: {remedy}"
        )


def level(table: Table) -> str:
    """The highest value of `record --cpu` whose features it has."""
    return [name for name in _LEVELS if features_of_level(name) <= features(table)][-1]


def features_of_level(name: str) -> set[str]:
    additions = list(_LEVELS.values())[: list(_LEVELS).index(name) + 1]
    return set(" ".join(additions).split())


def component(table: Table, number: int) -> Component:
    return Component(*_answer(table, _XSAVE_LEAF, number)[:2])


def _has_room(recorded: Table, present: Table) -> bool:
    """Plain XSAVE stores even unused registers, in an area that the recorded answers sized."""
    if "xsavec" in features(recorded):
        return True
    enabled, room = _answer(present, _XSAVE_LEAF, 0)[_EAX], _answer(recorded, _XSAVE_LEAF, 0)[_EBX]
    parts = (component(present, number) for number in _SAVED if enabled >> number & 1)
    return all(part.offset + part.size <= room for part in parts)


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
    pairs = [*_FEATURES, *((_XSAVE_LEAF, number) for number in (0, *_SAVED))]
    numbers = [str(number) for pair in pairs for number in pair]
    command = [str(native.program("overdub-sandbox")), "cpuid", *numbers]
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    return [(*pair, *map(int, line.split())) for pair, line in zip(pairs, lines, strict=True)]

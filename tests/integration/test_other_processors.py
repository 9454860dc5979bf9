"""What a recording needs of the processor, and replays of ones that another processor made."""

import os
import struct

import frames
import pytest
from harness import CPU_FLAGS, OVERDUB

from overdub.abi.format import Cpuid, Facts
from overdub.explorer.host import cpu

LEVELS = ["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"]
LOADER = "/lib64/ld-linux-x86-64.so.2"
ONE_VENDOR = {"sse4a", "xop", "fma4", "tbm", "serialize", "avx512fp16", "avx512vp2intersect"}
AMD, INTEL = {5: 832, 6: 896, 7: 1408}, {5: 1088, 6: 1152, 7: 1664}
AVX512_SIZE = 64 + 512 + 1024
AREA_SIZE, NOTE_OFFSET = 2688, 464
NOTE = struct.pack("<4sIQI", b"SXPF", AREA_SIZE + 4, 0xE7, AREA_SIZE)
"""It marks a saved XSAVE area."""

needs_avx512 = pytest.mark.skipif(
    "avx512bw" not in CPU_FLAGS, reason="this processor lacks AVX-512"
)


def table(take):
    return take.recording.facts.cpuid


def rewrite(take, change_row, change_body=bytes, **changes):
    log = take.path / "log"
    first, *rest = frames.split(log.read_bytes())
    facts = Facts.unpack(first.body).replace(**changes)
    first = first._replace(body=facts.replace(cpuid=tuple(map(change_row, facts.cpuid))).pack())
    rest = [frame._replace(body=change_body(frame.body)) for frame in rest]
    os.unlink(log)
    log.write_bytes(frames.join([first, *rest]))


def move_to_other_vendor(take):
    """Give the table and the logged registers the other layout. Returns how many areas moved."""
    old, new = (AMD, INTEL) if cpu.component(table(take), 5).offset == AMD[5] else (INTEL, AMD)
    moved = []

    def move_row(row: Cpuid):
        return row.replace(ebx=new[row.subleaf]) if row.leaf == 0xD and row.subleaf in new else row

    def move_areas(body):
        body, found = bytearray(body), -1
        while (found := body.find(NOTE, found + 1)) >= 0:
            area = found - NOTE_OFFSET
            state = body[area + old[5] :][:AVX512_SIZE]
            body[area + AMD[5] : area + AREA_SIZE] = bytes(AREA_SIZE - AMD[5])
            body[area + new[5] : area + new[5] + AVX512_SIZE] = state
            moved.append(area)
        return bytes(body)

    rewrite(take, move_row, move_areas)
    return len(moved)


def test_what_only_one_vendor_has_is_hidden(studio):
    usual, native = (table(studio.record("true", cpu=level)) for level in ("common", "native"))
    assert table(studio.record("true")) == usual
    assert cpu.features(usual) <= cpu.features(native) - ONE_VENDOR
    assert cpu.level(usual) == cpu.level(native)
    assert ("sse4a" in cpu.features(native)) == ("sse4a" in CPU_FLAGS)


@pytest.mark.parametrize("level", LEVELS)
def test_level_is_what_the_loader_finds(studio, level):
    def supported(text):
        return [name for name in LEVELS[1:] if f"{name} (supported" in text]

    take = studio.record(LOADER, "--help", cpu=level)
    expected = supported(studio.run(LOADER, "--help").stdout)[: LEVELS.index(level)]
    assert supported(take.stdout) == expected
    assert cpu.features(table(take)) == cpu.features_of_level(LEVELS[len(expected)])
    studio.replay_exactly(take.path, take.stdout)


@pytest.mark.parametrize("level", LEVELS)
def test_lazy_binding_and_signals_at_each_level(studio, level):
    script = "trap 'echo caught' USR1; kill -USR1 $$; seq 3 | sort -r"
    take = studio.record("sh", "-c", script, cpu=level, check=True)
    assert take.stdout == "caught\n3\n2\n1\n"
    studio.replay_exactly(take.path, take.stdout)


@pytest.mark.parametrize("level", [*LEVELS, "common"])
def test_lazy_binding_leaves_nothing_of_the_processor(studio, build, level):
    program = build("vectors.c", "-Wl,-z,lazy")
    assert studio.run(program, "after_binding").stdout != "0\n"
    assert studio.record(program, "after_binding", cpu=level).stdout == "0\n"


@pytest.mark.skipif("xsave" not in CPU_FLAGS, reason="this processor lacks XSAVE")
def test_xgetbv_answers_as_the_recorded_processor(studio, build):
    take = studio.record(build("vectors.c"), "enabled_state")
    assert take.stdout == f"{take.recording.facts.xcr0}\n"
    rewrite(take, lambda row: row, xcr0=take.recording.facts.xcr0 | 0x100)
    assert int(studio.replay(take.path, env=["HARMLESS=1"]).stdout) == int(take.stdout) | 0x100


def test_level_leaves_room_for_the_widest_processor(studio):
    rows = table(studio.record("true", cpu="x86-64-v3"))
    assert next(row[3] for row in rows if row[:2] == (0xD, 0)) == AREA_SIZE
    assert [cpu.component(rows, number).size for number in (2, 3, 5, 6, 7)] == [
        256,
        64,
        64,
        512,
        1024,
    ]


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (["--cpu", "haswell", "--", "true"], "--cpu takes x86-64, x86-64-v2"),
        (["--cpu", "x86-64-v3", "--pid", "4194305"], "--cpu cannot go with --pid"),
    ],
)
def test_bad_level_is_refused(studio, words, problem):
    refused = studio.run(OVERDUB, "record", "-o", "take", *words)
    assert refused.status == 125 and problem in refused.stderr


@needs_avx512
@pytest.mark.parametrize("level", ["common", "x86-64-v2"])
@pytest.mark.parametrize("case", ["in_a_frame", "at_a_stop"])
def test_registers_in_the_other_vendors_layout(studio, build, case, level):
    """At the low level, the program uses registers that it was not told of."""
    take = studio.record(build("vectors.c"), case, cpu=level)
    assert take.stdout == "71 151 311\n"
    assert move_to_other_vendor(take) or case == "in_a_frame"
    studio.replay_exactly(take.path, take.stdout)
    assert studio.mutate(take.path, env=["HARMLESS=1"]).stdout == take.stdout


@needs_avx512
@pytest.mark.parametrize("offset", [0, 575, AREA_SIZE, 2**32 - 1])
def test_offset_outside_the_area_is_not_used(studio, offset):
    take = studio.record("sh", "-c", "trap 'echo caught' USR1; kill -USR1 $$")
    rewrite(
        take, lambda row: row.replace(ebx=offset) if (row.leaf, row.subleaf) == (0xD, 7) else row
    )
    studio.replay_exactly(take.path, "caught\n")


@pytest.mark.parametrize(
    ("stepping", "kind", "verdict"),
    [
        (0, "unknown", "different-output"),
        (1, "unknown", "inconclusive"),
        (1, "trap", "different-output"),
    ],
)
def test_instruction_that_this_model_lacks_is_not_blamed_on_a_change(
    studio, build, stepping, kind, verdict
):
    take = studio.record(build("vectors.c"), "refused_instruction")
    rewrite(take, lambda row: row.replace(eax=row.eax ^ stepping) if row.leaf == 1 else row)
    assert studio.replay(take.path, env=[f"REFUSED={kind}"]).verdict == verdict

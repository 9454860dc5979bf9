"""Holes cost nothing. Files and mappings here have a terabyte, which no step could go through."""

import os
import struct
from pathlib import Path

import frames
import pytest
from harness import cases
from travel_rig import bind_now, run_to_end, travelling  # noqa: F401

from overdub.logfmt import DamagedRecording, Recording, pack, unpack

HUGE = 1 << 40
LITTLE = 16 << 20


@pytest.fixture(autouse=True)
def holes(studio):
    with (studio / "holes").open("wb") as file:
        file.truncate(HUGE - 1)
        os.pwrite(file.fileno(), b"middle", HUGE // 2)
        os.pwrite(file.fileno(), b"end", HUGE - 4)


@pytest.fixture
def take(studio, build):
    return studio.record(build("sparse.c"), "reads")


def room_of(folder):
    return sum(path.lstat().st_blocks * 512 for path in Path(folder).rglob("*"))


def sparse_file(recording):
    return next(file for file in recording.files.values() if file.size == HUGE - 1)


@pytest.mark.parametrize(("source", "case"), cases("sparse.c"))
def test_case(studio, build, source, case):
    alone = studio.run(build(source), case)
    assert (alone.status, alone.stderr) == (0, "")
    take = studio.record(build(source), case, check=True, max_size=LITTLE)
    assert take.stdout == alone.stdout
    assert not take.recording.truncated and not take.recording.warnings
    assert take.was_stopped or case == "reads"
    studio.replay_exactly(take.path, alone.stdout)
    changed = studio.mutate(take.path, env=["HARMLESS=1"])
    assert (changed.verdict, changed.stdout) == ("same-output", alone.stdout)
    assert room_of(studio.folder) < 4 * LITTLE


def test_debugger_holds_no_holes(studio, build):
    take = studio.record(build("sparse.c"), "memfd")
    with travelling(take.path) as timeline:
        run_to_end(timeline)
        assert (timeline.printed.decode(), timeline.status) == (take.stdout, 0)


def test_pack_and_unpack(studio, take):
    pack(take.recording, studio / "pack")
    unpack(Recording(studio / "pack"), studio / "again")
    pack(Recording(studio / "again"), studio / "second")
    assert (studio / "second").read_bytes() == (studio / "pack").read_bytes()
    assert room_of(studio / "again") < LITTLE and Recording(studio / "pack").size < LITTLE
    assert sparse_file(take.recording).blocks == 2
    studio.replay_exactly(studio / "pack", take.stdout)


@pytest.mark.parametrize("offset", [0, HUGE // 2, HUGE - 2])
def test_any_changed_byte_is_damage(take, offset):
    path = sparse_file(take.recording).path
    path.chmod(0o600)
    with path.open("r+b") as file:
        os.pwrite(file.fileno(), b"!", offset)
    with pytest.raises(DamagedRecording, match=r"holes.*does not match its hash"):
        take.recording.verify_files()


@pytest.mark.parametrize("offset", [0, HUGE // 2, HUGE - 4095, HUGE, 1 << 63])
def test_block_out_of_place_in_a_pack_is_damage(studio, take, offset):
    chunks = []
    for file, contents in take.recording.read_files():
        chunks += contents
        if file.size == HUGE - 1:
            chunks[-1] = chunks[-1][:4104] + struct.pack("<Q", offset) + chunks[-1][4112:]
    (studio / "pack").write_bytes(frames.join_pack((take.path / "log").read_bytes(), chunks))
    with pytest.raises(DamagedRecording, match="a block out of place"):
        unpack(Recording(studio / "pack"), studio / "again")

"""A small recording cannot ask for much memory or time, and no honest one is refused for that."""

import stat
import subprocess
import sys

import frames
import pytest
import zstandard
from synthetic import Script, output

from overdub.abi import format as abi
from overdub.abi.format import FrameType
from overdub.explorer.sandbox.tree import recorded_tree
from overdub.logfmt import DamagedRecording, PathEntry, Recording, pack

MIB = 2**20

OPEN_IN_LITTLE_MEMORY = """
import resource, sys
from overdub.logfmt import DamagedRecording, Recording
resource.setrlimit(resource.RLIMIT_DATA, (200 << 20, 200 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (5, 5))
try:
    Recording(sys.argv[1]).files
except DamagedRecording as error:
    print(error)
"""


def repeated(kind, body, count, sequence):
    stored = zstandard.compress(body)
    return b"".join(frames.encode(kind, 1, stored, len(body), sequence + n) for n in range(count))


def refusal(path):
    return subprocess.check_output([sys.executable, "-c", OPEN_IN_LITTLE_MEMORY, path], text=True)


@pytest.fixture
def log(tmp_path):
    """The start of a log, and the number of its frames."""
    Script(tmp_path).close()
    data = (tmp_path / "log").read_bytes()
    return data, len(frames.split(data))


@pytest.mark.parametrize(
    "kind, record",
    [
        (FrameType.EVENTS, abi.Event(32, abi.EventKind.SYSCALL, 1, 39, 1).pack() + bytes(8)),
        (FrameType.EVENTS, abi.Event(2**32 - 8).pack() + bytes(8)),
        (FrameType.PATHS, abi.Path(path_size=32).pack() + b"/" + b"a" * 31),
        (FrameType.WARNING, b"a"),
    ],
    ids=["events", "one-event", "paths", "warnings"],
)
def test_log_that_expands_to_160_gigabytes(tmp_path, log, kind, record):
    start, sequence = log
    body = record * (16 * MIB // len(record))
    (tmp_path / "log").write_bytes(start + repeated(kind, body, 10_000, sequence))
    assert "expand more than" in refusal(tmp_path)


def test_pack_that_expands_to_160_gigabytes(tmp_path, log):
    stored = frames.Frame(FrameType.FILES, 0, abi.File(1, size=10_000 * 16 * MIB).pack())
    start = frames.join([*frames.split(log[0]), stored])
    data = start + repeated(FrameType.CONTENTS, b"a" * 16 * MIB, 10_000, 0)
    (tmp_path / "pack").write_bytes(frames.with_trailer(data, len(start)))
    assert "expand more than" in refusal(tmp_path / "pack")


def test_writer_pads_what_would_be_refused(tmp_path):
    zeros = bytes(8 * MIB)
    with Script(tmp_path / "take", frame_size=16 * MIB) as script:
        for _ in range(3):
            script.warning("a" * 16 * MIB)
        script.call(1, "read", 0, 0, len(zeros), result=len(zeros), items=[output(zeros)])
        script.file(zeros)
    pack(Recording(tmp_path / "take"), tmp_path / "pack")
    recording = Recording(tmp_path / "pack")
    recording.verify_files()
    assert recording.event_count == 2 and MIB / 2 < recording.log_size < MIB


def test_paths_are_bounded(tmp_path):
    with Script(tmp_path / "long") as script:
        script.path(PathEntry("/a" * 2048))
    with pytest.raises(DamagedRecording, match="longer than Linux allows"):
        Recording(tmp_path / "long")
    with Script(tmp_path / "deep") as script:
        for number in range(100):
            script.path(PathEntry(f"/{number}" + "/a" * 2000, stat.S_IFREG))
    with pytest.raises(DamagedRecording, match="without their directories"):
        recorded_tree(Recording(tmp_path / "deep"))


def test_holes_take_no_room_in_a_pack_or_a_replay(studio):
    with (studio / "sparse").open("wb") as file:
        file.truncate(48 * MIB)
        file.seek(20 * MIB)
        file.write(b"middle")
    take = studio.record("sh", "-c", "echo end >> sparse")
    pack(take.recording, studio / "pack")
    recording = Recording(studio / "pack")
    unpacked = recording.files[recording.paths[str(studio / "sparse")].file].path
    exported = studio.replay_exactly(recording.path).export / (studio / "sparse").relative_to("/")
    assert exported.read_bytes() == (studio / "sparse").read_bytes()
    assert all(path.stat().st_blocks * 512 <= 2 * MIB for path in (unpacked, exported))

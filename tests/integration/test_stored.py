"""Every later version opens and replays the recordings in tests/stored. Never replace them."""

import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import OVERDUB

from overdub.logfmt import Recording

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(params=[f"version-{n}{suffix}" for n in (1, 2) for suffix in ("", ".overdub")])
def stored(request):
    return STORED / request.param


def printed_by(stored):
    return stored.with_suffix(".stdout").read_text()


def calls_in(stored):
    return {"version-1": 46, "version-2": 49}[stored.stem]


def test_opens_whole(stored):
    recording = Recording(stored)
    recording.verify_files()
    assert (recording.command, recording.environment) == (
        ("./sample", "two words"),
        ("GREETING=hello",),
    )
    assert (recording.status, recording.truncated, recording.warnings) == (7, False, ())
    assert [(task.parent, task.status) for task in recording.tasks] == [(0, 7), (1, 3), (1, 0)]
    assert Counter(event.kind for event in recording) == {
        "syscall": calls_in(stored),
        "own": 4,
        "signal": 1,
        "insn": 1,
    }
    assert recording.paths["/mnt/link"].target == "data"
    assert recording.files[recording.paths["/mnt/data"].file].path.read_text() == "from a file\n"


def test_replays_exactly(studio, stored):
    replay = studio.replay_exactly(stored, printed_by(stored))
    assert replay.report.exit.replayed == 7
    assert replay.file(Path("/mnt/result")) == "written\n"


def test_replays_with_a_change(studio, stored):
    data = studio.write("data", "from a swap\n")
    replay = studio.mutate(stored, swap=[f"/mnt/data={data}"])
    assert replay.verdict == "different-output"
    assert replay.stdout == printed_by(stored).replace("from a file", "from a swap")


def test_is_shown(stored):
    shown = subprocess.check_output([OVERDUB, "show", stored], text=True)
    assert 'read(3<link>, "from a file\\n", 64) = 12' in shown
    assert len(shown.splitlines()) == calls_in(stored) + 6


@pytest.mark.parametrize("name", ["version-2", "version-2.overdub"])
def test_sparse_file_opens_with_or_without_its_holes(name):
    recording = Recording(STORED / name)
    file = recording.files[recording.paths["/mnt/holes"].file]
    assert (file.blocks, file.path.read_bytes()) == (1, bytes(1 << 18) + b"among holes.\n")

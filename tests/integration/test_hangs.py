"""An endless loop shows as `hangs`, wherever it begins and however the recording ends."""

import shutil
import subprocess
from pathlib import Path

import pytest
from harness import OVERDUB, PATIENCE, wait_until

import overdub
from overdub.explorer.host.usage import process_tree

SPIN = '__asm__ volatile("")'


def is_asleep(root):
    """The recorded program, unlike the recorder's other processes, waits in pause."""
    calls = (Path(f"/proc/{pid}/syscall") for pid in process_tree(root))
    return any(call.exists() and call.read_text().startswith("34 ") for call in calls)


def recorded(studio, build, ending):
    shutil.copy(build("loops.c"), studio / "app")
    command = [OVERDUB, "record", "-o", "take", "--", "./app", ending]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=studio.folder, **pipes) as program:
        program.stdin.write(b"a.")
        program.stdin.flush()
        assert program.stdout.read(2) == b"a."
        if ending in ("waits", "handles"):
            wait_until(lambda: is_asleep(program.pid))
        if ending != "exits":
            program.terminate()
        program.wait(PATIENCE)
    return studio / "take"


def outcome(studio, take, candidate):
    (result,) = overdub.validate(take, overdub.candidates(f"{studio / 'app'}={candidate}"))
    return result.outcome


@pytest.mark.parametrize(
    "ending, place, body",
    [
        ("exits", "AFTER", "pause()"),
        ("exits", "BEFORE", "(void)!read(0, &(char){0}, 1)"),
        ("exits", "AFTER", "usleep(100)"),
        ("exits", "AFTER", SPIN),
        ("waits", "BEFORE", SPIN),
        ("waits", "AFTER", SPIN),
        ("handles", "BEFORE", SPIN),
    ],
)
def test_endless_loop_hangs(studio, build, monkeypatch, ending, place, body):
    if ending != "handles":
        monkeypatch.setattr("overdub.explorer.engine.watch.PATIENCE", 2)
        monkeypatch.setattr("overdub.explorer.engine.watch.SLOWDOWN", 0)
    take = recorded(studio, build, ending)
    assert outcome(studio, take, build("loops.c", f"-D{place}={body}")) == "hangs"


def test_loop_that_the_recorded_program_had_too_is_no_hang(studio, build):
    take = recorded(studio, build, "computes")
    assert outcome(studio, take, build("loops.c", "-O0")) == "same"

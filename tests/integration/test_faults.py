"""A fault costs the recording its end: the program goes on, the prefix replays, nothing is left."""

import itertools
import os
import re
import signal
import sys

import frames
import pytest
from harness import DYNAMIC_DRAIN, OVERDUB
from leftovers import leftovers

from overdub.abi.format import FrameType
from overdub.logfmt import Recording, pack

LINES = 600
shapes = pytest.mark.parametrize("shape", ["threads", "processes"])


@pytest.fixture
def shell(studio, build):
    """Runs a script in which $0 is overdub and $1 the program, and requires that nothing stays."""

    def run(script):
        return leftovers(
            studio.folder, "bash", "-c", script, OVERDUB, build("faults.c")
        ).require_none()

    return run


def require_whole_run(run):
    *lines, last = run.stdout.splitlines()
    assert [int(line.split()[0]) for line in lines] == list(range(1, LINES + 1))
    assert last == "finished"


def require_prefix_replays(studio, run, truncated=True):
    recording = Recording(studio / "take")
    assert sorted(os.listdir(studio / "take")) == ["files", "log"]
    assert all(re.fullmatch("[0-9a-f]{32}", name) for name in os.listdir(studio / "take/files"))
    replay = studio.replay_exactly(recording.path)
    assert replay.report.truncated == truncated
    assert replay.stdout.count("\n") > 20 and run.stdout.startswith(replay.stdout)
    return replay


@shapes
def test_killed_recorder(studio, shell, shape):
    run = shell(f'"$0" record -o take "$1" {shape} kill-recorder | cat')
    require_whole_run(run)
    require_prefix_replays(studio, run)


def test_recorder_killed_while_it_copies_a_file(studio, shell, build):
    (studio / "large").write_bytes(os.urandom(4 << 20))
    killer = build("dies_in_write.c", "-shared", "-fPIC")
    # On a file system that has no reflinks, so that the bytes are written.
    run = shell(f"""
        mkdir other && mount -t tmpfs other other
        LD_PRELOAD={killer} {DYNAMIC_DRAIN} record -o other/take --snapshot large true
        status=$?; cp -r other/take take; umount other; exit $status""")
    assert run.status == 128 + signal.SIGKILL
    assert all(re.fullmatch("[0-9a-f]{32}", name) for name in os.listdir(studio / "take/files"))


@shapes
def test_full_disk(studio, shell, shape):
    run = shell(f"""
        mkdir small && mount -t tmpfs -o size=8m small small
        "$0" record -o small/take "$1" {shape} none
        status=$?; cp -r small/take take; umount small; exit $status""")
    assert run.status == 3 and "disk is filling up" in run.stderr
    require_whole_run(run)
    require_prefix_replays(studio, run)


@shapes
def test_size_limit(studio, shell, shape):
    run = shell(f'"$0" record -o take --max-size 6M "$1" {shape} none')
    assert run.status == 3 and "--max-size" in run.stderr
    assert Recording(studio / "take").size <= 6 * 2**20
    require_whole_run(run)
    require_prefix_replays(studio, run)


def test_stopped_recorder(studio, shell):
    run = shell('"$0" record -o take "$1" threads stop-recorder')
    assert run.status == 3 and "stalled" in run.stderr
    require_whole_run(run)
    require_prefix_replays(studio, run)


def test_recorder_that_blocks_while_it_serves_the_program(studio, shell):
    run = shell("""
        touch printed
        "$0" record -o take "$1" threads clog-recorder 2>&1 >printed |
            { until grep -q finished printed; do sleep 0.1; done; tr -d '\\0' >&2; }
        cat printed""")
    assert "stalled" in run.stderr
    require_whole_run(run)
    require_prefix_replays(studio, run)


@shapes
def test_program_killed_from_outside(studio, shell, shape):
    run = shell(f"""
        touch printed
        "$0" record -o take "$1" {shape} wait >printed &
        until grep -q waiting printed; do sleep 0.02; done
        kill -KILL $(grep -l "^PPid:.$!$" /proc/[0-9]*/status | cut -d/ -f3)
        wait $!; status=$?; cat printed; exit $status""")
    assert run.status == 128 + signal.SIGKILL
    replay = require_prefix_replays(studio, run, truncated=False)
    assert replay.report.exit.recorded == -signal.SIGKILL


def test_idle_program_adds_nothing_to_its_log(studio):
    recording = studio.record("sleep", "2").recording
    marks = [
        f for f in frames.split((recording.path / "log").read_bytes()) if f.type == FrameType.MARK
    ]
    times = [int.from_bytes(mark.body, "little") for mark in marks]
    assert max(later - earlier for earlier, later in itertools.pairwise(times)) > 10**9


# As a terminal does, it signals the whole job. Nothing reads the output, so the replay cannot end.
INTERRUPT = """
import os, select, subprocess, sys
number, *command = sys.argv[1:]
with subprocess.Popen(command, stdout=subprocess.PIPE, process_group=0) as replay:
    select.select([replay.stdout], [], [])
    os.killpg(replay.pid, int(number))
    print(replay.wait())
"""


@pytest.mark.parametrize(
    "number, changes",
    [(signal.SIGINT, []), (signal.SIGTERM, ["--env=A=1"]), (signal.SIGKILL, [])],
)
def test_interrupted_replay(studio, number, changes):
    pack(studio.record("seq", "100000").recording, studio / "pack")
    replay = [OVERDUB, "replay", "pack", "-o", "saved", "--export", "exported", *changes]
    run = leftovers(studio.folder, sys.executable, "-c", INTERRUPT, str(number.value), *replay)
    run.require_none()
    assert (int(run.stdout), run.stderr) == (-9 if number == signal.SIGKILL else 128 + number, "")
    assert sorted(os.listdir(studio.folder)) == ["leftovers.json", "pack", "scratch", "take-1"]


SIGNAL_IN_A_FINALIZER = """
import signal, sys, time
from overdub.tools.cli.interrupts import unwinding_on_signals
class Garbage:
    def __del__(self):
        signal.raise_signal(int(sys.argv[1]))
try:
    with unwinding_on_signals():
        Garbage()
        time.sleep(20)
except BaseException as error:
    print(getattr(error, "code", "interrupted"))
"""


@pytest.mark.parametrize("number, said", [(signal.SIGINT, "interrupted"), (signal.SIGTERM, "143")])
def test_signal_that_lands_in_a_finalizer_is_not_lost(studio, number, said):
    run = studio.run(sys.executable, "-c", SIGNAL_IN_A_FINALIZER, str(number.value))
    assert (run.stdout, run.stderr) == (f"{said}\n", "")

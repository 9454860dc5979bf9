"""Page ownership in the kernel recorder: one boot records every case, and they replay here.

OVERDUB_TEST_DEBUG=1 boots the kernel with lockdep and KASAN.
"""

import os
import shlex
import subprocess

import pytest
from harness import OVERDUB, PATIENCE, Take, cases, steady

from overdub.tools.recording.recorder import Request, drain_command

pytestmark = pytest.mark.vm

RACE = "lost_updates.c"
CASES = cases(RACE, "ownership.c", "threads.c", "spinning.c", "memory.c")
INHERITING = ("threads.c", "priority_inheriting_mutex")
REORDERED = "races may have been reordered"


@pytest.fixture(scope="module")
def record(build, tmp_path_factory):
    """Return a function that gives the take of a case."""
    folder = tmp_path_factory.mktemp("ownership")
    lines = []
    for source, case in (parameter.values for parameter in CASES):
        place = folder / f"{source}-{case}"
        place.mkdir()
        words = drain_command(Request([str(build(source)), case], recorder="kernel"), "take")
        words = ["timeout", "--signal=KILL", str(PATIENCE), *words]
        lines.append(f"cd {shlex.quote(str(place))} && {shlex.join(words)} >stdout 2>stderr")
        lines.append("echo $? >status")
    (folder / "script").write_text("\n".join(lines))
    debug = ["--debug"] * bool(os.environ.get("OVERDUB_TEST_DEBUG"))
    command = [OVERDUB, "vm", "--timeout", "3000", *debug, "--", "sh", "script"]
    boot = subprocess.run(command, cwd=folder, stderr=subprocess.PIPE, text=True)
    assert boot.returncode == 0, boot.stderr

    def take(source, case, status=0):
        place = folder / f"{source}-{case}"
        assert (place / "status").read_text() == f"{status}\n", (place / "stderr").read_text()
        return Take(place / "take", (place / "stdout").read_text())

    return take


def owners(take):
    """Return the tasks that acquired each page."""
    found = {}
    for event in take.recording:
        if event.kind == "own" and event.name == "access":
            found.setdefault(event.args[0], set()).add(event.task)
    return found


@pytest.mark.parametrize(("source", "case"), [c for c in CASES if c.values != INHERITING])
def test_case(record, studio, build, source, case):
    take = record(source, case)
    assert steady(take.stdout) == steady(studio.run(build(source), case).stdout)
    assert not take.recording.warnings
    studio.replay_exactly(take.path, take.stdout)


def test_locks_that_inherit_priority_are_refused_when_they_are_made(record, studio):
    replay = studio.replay_exactly(record(*INHERITING, status=99).path)
    assert "pthread_mutex_init" in replay.stderr


def test_threads_share_some_pages_and_keep_others(record):
    assert {len(tasks) for tasks in owners(record(RACE, "threads")).values()} >= {1, 4}


def test_a_lone_task_acquires_no_pages(record):
    take = record("spinning.c", "until_a_timer")
    assert take.was_stopped
    assert not owners(take)


@pytest.mark.parametrize(("source", "case"), cases(RACE))
def test_added_prints_keep_the_outcome_of_a_race(record, studio, build, source, case):
    take = record(source, case)
    replay = studio.mutate(take.path, swap=[f"{build(source)}={build(source, '-DTRACE')}"])
    assert (replay.stdout, replay.stderr.count("saw ")) == (take.stdout, 300)


@pytest.mark.parametrize(("source", "case"), cases(RACE))
def test_moved_data_is_reported(record, studio, build, source, case):
    take = record(source, case)
    replay = studio.mutate(take.path, swap=[f"{build(source)}={build(source, '-DMOVED')}"])
    assert replay.report.exit.replayed == 0
    assert any(REORDERED in guess for guess in replay.report.guesses)

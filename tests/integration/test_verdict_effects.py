"""Crashes, daemons and signals decide as the exit status does, and guesses earn no verdict."""

import os
import shutil
import subprocess

import pytest
from harness import OVERDUB, installed, wait_until

import overdub

PASSES = ("identical", "same-output")
EFFECTS = {
    "worker_crashes": ["only in the replay, a process is killed by SIGSEGV"],
    "worker_no_longer_crashes": ["only in the recorded run, a process is killed by SIGABRT"],
    "worker_crashes_as_before": [],
    "worker_has_another_status": [],
    "daemon_fails": [
        "only in the replay, a daemon exits with 2",
        "only in the recorded run, a daemon exits with 0",
    ],
    "daemon_stays": [
        "only in the replay, a daemon is still running at the end",
        "only in the recorded run, a daemon exits with 0",
    ],
    "other_signal": [
        "only in the replay, SIGKILL goes to process {pid}",
        "only in the recorded run, SIGCONT goes to process {pid}",
    ],
    "no_signal": ["only in the recorded run, SIGCONT goes to process {pid}"],
    "probes_twice": [],
    "asks_an_absent_service": [],
}


@pytest.fixture
def outsider():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        yield process.pid
    assert process.returncode == 0


@pytest.mark.parametrize("case", EFFECTS)
def test_effect_decides_whatever_else_does(studio, build, outsider, case):
    take = studio.record(build("effects.c"), case, outsider)
    report = studio.mutate(take.path, env=["CHANGED=1"], only=["stdout"]).report
    expected = [text.format(pid=outsider) for text in EFFECTS[case]]
    assert [effect.text for effect in report.effects] == expected
    assert report.verdict in (("different-output",) if expected else PASSES)


@pytest.mark.parametrize(
    ("case", "verdict", "reason"),
    [
        ("other_message", "inconclusive", "msgsnd"),
        ("asks_and_then_differs", "inconclusive", "a new connection to socket was refused"),
        ("differs_and_then_asks", "different-output", ""),
    ],
)
def test_only_what_comes_before_a_guess_is_judged(studio, build, case, verdict, reason):
    take = studio.record(build("effects.c"), case)
    assert studio.replay(take.path, env=["OTHER=1"]).verdict in PASSES
    report = studio.replay(take.path, env=["CHANGED=1"], only=["stdout"]).report
    assert report.verdict == verdict
    assert reason in (report.reason or "")


@pytest.mark.parametrize(
    ("case", "verdict"),
    [
        ("crashes_on_input", "different-output"),
        ("crashes_at_the_cut", "inconclusive"),
        ("loops_at_the_cut", "inconclusive"),
        ("prints_past_the_cut", "same-output"),
    ],
)
def test_pack_of_a_running_program(studio, build, case, verdict):
    running, pack = studio / "running", studio / "pack"
    command = [OVERDUB, "record", "-o", running, "--", build("effects.c"), case]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        program.stdin.write(b"input\n")
        program.stdin.flush()
        assert program.stdout.readline() == b"got it\n"
        wait_until(lambda: any(event.name == "write" for event in overdub.Recording(running)))
        assert studio.run(OVERDUB, "pack", running, "-o", pack).status == 0
    report = studio.replay(pack, env=["CHANGED=1"]).report
    assert (report.truncated, report.verdict) == (True, verdict)


def test_change_beside_an_unrecorded_program_is_no_pass(studio):
    helper = studio / "helper"
    shutil.copy(installed("true"), helper)
    helper.chmod(0o111)
    if os.geteuid() == 0:
        os.chown(helper, 0, 1)
        helper.chmod(0o2755)
    take = studio.record("sh", "-c", "./helper $WORD; true")
    report = studio.replay(take.path, env=["WORD=other"]).report
    assert report.verdict == "inconclusive"
    assert "./helper ran unrecorded" in report.reason


def test_replay_under_a_limit_on_the_size_of_files(studio):
    take = studio.record("true")
    run = studio.run("prlimit", "--fsize=1000000000", OVERDUB, "replay", take.path)
    assert (run.status, "identical" in run.stderr) == (0, True)


@pytest.mark.parametrize(
    ("case", "verdict"),
    [("timer_falls_due", "different-output"), ("timer_never_falls_due", "same-output")],
)
def test_added_timer_kills_once_it_falls_due(studio, build, case, verdict):
    take = studio.record(build("effects.c"), case)
    assert studio.replay(take.path, env=["CHANGED=1"]).verdict == verdict

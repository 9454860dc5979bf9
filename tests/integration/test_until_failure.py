"""`record --until-failure` keeps the first run that fails, and no other."""

import signal
import subprocess

import pytest
from harness import OVERDUB, PATIENCE

RECORD = [OVERDUB, "record", "-o", "take", "--until-failure"]
FAILS_THIRD = "echo >> runs; n=$(wc -l < runs); echo run $n; [ $n != 3 ] || exit 7"


@pytest.mark.parametrize("spelling", [["5"], ["5", "--recorder=user"]], ids=["quick", "typer"])
def test_the_first_failure_is_kept(studio, spelling):
    run = studio.run(*RECORD, *spelling, "--", "sh", "-c", FAILS_THIRD)
    assert (run.status, run.stdout) == (7, "run 1\nrun 2\nrun 3\n")
    assert run.stderr.count("replay it with") == 1
    assert "run 3 of 5 ended with status 7" in run.stderr
    studio.replay_exactly(studio / "take", "run 3\n")


def test_runs_that_pass_leave_nothing(studio):
    run = studio.run(*RECORD, 2, "--", "sh", "-c", FAILS_THIRD)
    assert (run.status, run.stdout) == (0, "run 1\nrun 2\n")
    assert run.stderr == "overdub: no failure in 2 runs, so no recording is kept\n"
    assert not (studio / "take").exists()


def test_a_directory_that_exists_is_left_alone(studio):
    (studio / "take").mkdir()
    studio.write("take/log", "mine")
    assert studio.run(*RECORD, 2, "--", "true").status == 125
    assert (studio / "take/log").read_text() == "mine"


def test_every_run_reads_a_file_on_stdin_from_the_same_place(studio):
    with studio.write("input", "skipped\nread\n").open("rb", buffering=0) as stdin:
        stdin.seek(len("skipped\n"))
        printed = subprocess.check_output([*RECORD, "2", "cat"], stdin=stdin, cwd=studio.folder)
    assert printed == b"read\nread\n"


def test_the_program_inherits_the_signals_of_a_single_run(studio):
    command = ["--", "grep", "^Sig[BI]", "/proc/self/status"]
    single = studio.run(OVERDUB, "record", "-o", "single", *command)
    assert studio.run(*RECORD, 1, *command).stdout == single.stdout


@pytest.mark.parametrize(("trap", "kept"), [("", True), ("trap 'exit 0' TERM;", False)])
def test_a_signal_ends_the_series(studio, trap, kept):
    command = [*RECORD, "9", "sh", "-c", f"{trap} echo ready; while :; do sleep 0.05; done"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=studio.folder) as process:
        assert process.stdout.readline() == b"ready\n"
        process.terminate()
        assert process.wait(PATIENCE) == 128 + signal.SIGTERM
        assert process.stdout.read() == b""
    assert (studio / "take").exists() == kept


@pytest.mark.parametrize("runs", ["0", "-1", "many"])
def test_a_bad_number_of_runs_is_refused(studio, runs):
    run = studio.run(*RECORD, runs, "--", "echo", "ran")
    assert (run.status, run.stdout) == (125, "")
    assert "--until-failure" in run.stderr

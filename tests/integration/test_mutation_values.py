"""Recorded times and randomness stay with the code that read them, and go to no other."""

import re
import sys

import pytest


@pytest.mark.parametrize(("before", "after"), [("X", "WORKER"), ("WORKER", "X")])
def test_a_job_that_another_thread_starts_keeps_its_randomness(studio, build, before, after):
    program = build("job_runner.c")
    take = studio.record("env", f"{before}=1", program)
    assert studio.mutate(take.path, command=["env", f"{after}=1", program]).stdout == take.stdout


def test_an_added_job_leaves_another_its_randomness(studio, build):
    program = build("job_runner.c")
    take = studio.record("env", "THREADED=1", "X=1", program)
    replay = studio.mutate(take.path, command=["env", "THREADED=1", "CHORE=1", program])
    assert replay.stdout == take.stdout


@pytest.mark.parametrize("before", ["X", "WORKER"])
def test_two_jobs_never_share_randomness(studio, build, before):
    program = build("job_runner.c")
    take = studio.record("env", f"{before}=1", program)
    values = studio.mutate(take.path, command=["env", "TWICE=1", program]).stdout.split()
    assert len(set(values)) == 6
    assert set(take.stdout.split()) < set(values)


READS = {
    "id": "os.urandom(8).hex()",
    "time": "time.time_ns()",
    "monotonic": "time.monotonic_ns()",
}


@pytest.fixture(params=READS)
def changed(request, studio):
    """Records lines of Python in a loop, and replays them as the others."""

    def script(lines):
        return studio.write(
            "job.py",
            f"import os, threading, time\ndef read(): return {READS[request.param]}\n"
            "def show(*values): os.write(1, f'{values}'.encode()); os.write(1, b'\\n')\n"
            "def wait(): time.sleep(0.05)\n"
            "def aside(*job): t = threading.Thread(None, job[0], args=job[1:]); "
            "t.start(); t.join()\n"
            "def log(): os.write(2, f'at {read()}\\n'.encode())\n"
            f"for turn in range(3): {lines}\n",
        )

    def run(before, after):
        take = studio.record(sys.executable, "-SI", script(before))
        return take, studio.mutate(take.path, swap=[script(after)], only=["stdout"])

    run.kind = request.param
    return run


@pytest.mark.parametrize(
    "logged",
    [
        "log(); a = read(); log(); log(); b = read(); log(); show(a, b)",
        "turn == 1 and log(); a = read(); b = read(); show(a, b)",
        "log(); log(); a = read(); b = read(); show(a, b)",
    ],
    ids=["around", "once", "as-many"],
)
def test_log_lines_take_no_values(changed, logged):
    take, replay = changed("a = read(); b = read(); show(a, b)", logged)
    assert (replay.verdict, replay.stdout) == ("same-output", take.stdout)
    values = re.findall(r"\w{9,}", replay.stderr)
    if changed.kind == "id":
        assert len(set(values)) == len(values) and not any(one in take.stdout for one in values)
    else:
        assert values and values == sorted(values, key=int)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a = read(); b = read(); show(a)", "log(); a = read(); b = read(); show(b)"),
        ("a = read(); b = read(); show(a, b)", "log(); a = read(); b = read(); show(b, a)"),
        ("a = read(); show(a, a)", "log(); a = read(); show(a, read())"),
        (
            "a = read(); wait(); show(a)",
            "log(); a = read(); wait(); show(read())",
        ),
    ],
    ids=["other", "swapped", "again", "later"],
)
def test_another_value_in_an_output_still_differs(changed, before, after):
    assert changed(before, after)[1].verdict == "different-output"


@pytest.mark.parametrize("changed", ["time"], indirect=True)
@pytest.mark.parametrize(
    "wait",
    [
        "time.sleep(1)",
        "aside(time.sleep, 1)",
        "aside(aside, time.sleep, 1)",
        "aside(lambda: [time.sleep(0.001) for _ in range(100)])",
    ],
    ids=["own", "joined", "chain", "naps"],
)
def test_an_added_wait_still_shows_in_the_time(changed, wait):
    replay = changed("show(read())", f"log(); {wait}; show(read())")[1]
    assert replay.verdict == "different-output"


BUSY_HELPER = """
import os, sys, threading, time
sys.setswitchinterval(100)  # A wait for the interpreter that timed out would be one for time.
go, done = threading.Event(), threading.Event()
def work():
    go.wait()
    for _ in range(40): os.getppid(); sum(range(200_000))
    done.set()
threading.Thread(target=work).start()
go.set()
{}
os.write(1, b"%d\\n" % time.time_ns())
"""


def test_a_logger_may_wait_for_the_work_of_another_thread(studio):
    take = studio.record(sys.executable, "-SI", studio.write("job.py", BUSY_HELPER.format("")))
    logged = BUSY_HELPER.format("os.write(2, b'at %d' % time.time_ns()); done.wait()")
    replay = studio.mutate(take.path, swap=[studio.write("job.py", logged)], only=["stdout"])
    assert (replay.verdict, replay.stdout) == ("same-output", take.stdout)

"""`overdub debug`, with a real gdb."""

import re
import socket
import subprocess

import pytest
from harness import OVERDUB, PATIENCE, installed

FLAGS = ("-O0", "-g")


@pytest.fixture
def debug(studio):
    """Runs gdb commands, and returns the values that they printed, and all the output."""
    installed("gdb")

    def run(take, script, *options):
        # The C library's symbols would take most of the time.
        script = f"set debug-file-directory /absent; {script}"
        studio.write("script.gdb", script.replace("; ", "\n") + "\n")
        result = studio.run(OVERDUB, "debug", take.path, *options, "--batch", "-x", "script.gdb")
        assert result.status == 0, result.stdout + result.stderr
        return re.findall(
            r"^\$\d+ = (.*)", result.stdout, re.MULTILINE
        ), result.stdout + result.stderr

    return run


@pytest.fixture
def record(studio, build):
    return lambda case: studio.record(build("travel.c", *FLAGS), case, stdin="hello")


def test_a_build_made_later_runs_both_ways(studio, build, debug):
    program = build("travel.c", "-s")
    take = studio.record(program, "count", stdin="hello")
    script = (
        "break add if amount == 5; continue; p total; next; p total; reverse-step; p total; "
        "reverse-finish; p rounds; delete; continue; break add; reverse-continue; p amount; "
        "delete; reverse-continue; p total; continue; continue"
    )
    values, text = debug(take, script, f"--swap={program}={build('travel.c', *FLAGS)}")
    assert values == ["10", "15", "10", "5", "999", "0"]
    assert "499500 hello" in text
    assert "ends here: exit 0" in text


def test_conditions_pass_millions_of_hits_both_ways(record, debug):
    script = (
        "break add if rounds % 1000000 == 999 && -amount < 0; break add if total >> 1 == 5; "
        "continue; p rounds; continue; continue; p rounds; continue; p rounds; continue; continue; "
        "reverse-continue; p rounds; delete 1; reverse-continue; p rounds"
    )
    assert debug(record("compute"), script)[0] == ["10", "999", "1000999", "2000999", "11"]


def test_watchpoints_see_calls_and_large_values(record, debug):
    script = (
        "break case_count; continue; watch large; continue; p rounds; delete; "
        "watch input; continue; p input; reverse-continue; p input; x/i $pc; delete; "
        "watch large; reverse-continue; p rounds; p large.words[33]"
    )
    values, text = debug(record("count"), script)
    assert values == ["600", r'"hello\000\000"', r'"\000\000\000\000\000\000\000"', "600", "0"]
    assert re.search(r"=> .*syscall", text)


def test_watchpoints_see_reads(record, debug):
    script = "break add if amount == 3; continue; delete; rwatch rounds; continue; p rounds"
    try:
        values, text = debug(record("count"), script + "; reverse-continue; x/i $pc")
    except AssertionError as error:
        if "Could not insert hardware" in str(error):
            pytest.skip("this machine lends no debug registers")
        raise
    assert values == ["3"]
    assert re.search(r"=> .*<rounds>", text)


def test_calls_and_changes_leave_the_replay_alone(record, debug):
    script = (
        "break add if amount == 5; continue; p meddle(1000); p meddle(1); stepi; p total; "
        "set var total = 77; p total; delete; continue"
    )
    values, text = debug(record("count"), script)
    assert values == ["1010", "1011", "10", "77"]
    assert "meddled -1" in text
    assert "without your changes" in text
    assert "499500 hello" in text


def test_threads_are_met_in_their_recorded_order(record, debug):
    take = record("threads")
    order = re.findall(r"thread (\d)", take.stdout)
    script = "continue; break add; " + "reverse-continue; p own; " * 12
    values, _ = debug(take, script)
    assert values == order[:-13:-1]


def test_history(record, debug):
    script = (
        "history take add; continue; history search total > 100; p rounds; p $checkpoint; "
        "history search total < 0; p rounds; history search total >= 0; p rounds; "
        "history for 7 9 p amount; p rounds; history goto 500; finish; p rounds; "
        "history goto 3; when; history present; p rounds"
    )
    values, text = debug(record("count"), script)
    assert values == ["15", "15", "15", "0", "7", "8", "9", "0", "500", "500"]
    for words in ("at checkpoint 15 of 1000", "never holds", "from the start", "checkpoint 3."):
        assert words in text


def test_history_waits_for_a_library_and_needs_no_events(record, debug):
    script = "history take getppid; continue; history goto 999; p rounds"
    assert debug(record("count"), script)[0] == ["999"]
    script = "history take add; continue; history search total >= 2345678; p rounds"
    assert debug(record("compute"), script)[0] == ["2345678"]


def test_other_processes_and_their_writes(record, debug):
    take = record("processes")
    script = (
        "continue; watch -l *shared; " + "reverse-continue; p *shared; " * 2 + "delete; continue"
    )
    values, text = debug(take, script)
    assert values == ["25", "15"]
    assert "75" in text
    child = take.recording.tasks[2].pid
    assert debug(take, "p rounds; p *shared; continue; p *shared", f"--pid={child}")[0] == [
        *("1", "15", "25")
    ]


def test_starting_at_an_event(record, debug):
    take = record("count")
    calls = [number for number, event in enumerate(take.recording) if event.name == "getppid"]
    script = (
        f"p rounds; when; history event {calls[20]}; p rounds; history event {calls[900]}; p rounds"
    )
    values, text = debug(take, script, f"--goto={calls[700]}")
    assert values == ["700", "20", "900"]
    assert f"After event {calls[700]}." in text


def test_an_exec_is_followed(record, debug):
    script = "break add; continue; p amount; continue; p amount; delete; reverse-continue; p total"
    values, text = debug(record("exec"), script)
    assert values == ["1", "0", "0"]
    assert "is executing new program" in text


def test_running_again_and_interrupting(record, debug):
    # A value this large is watched by single steps, so the run lasts for seconds.
    script = (
        "break add; continue; delete; watch large; python import os, threading; "
        "python gdb.events.cont.connect(lambda _: later.ident or later.start()); "
        "python later = threading.Timer(0.1, os.kill, (os.getpid(), 2)); "
        "continue; p rounds < 3000000; delete; break main; run; p rounds"
    )
    values, text = debug(record("compute"), script)
    assert values == ["1", "0"]
    assert "SIGINT" in text


def test_serving_a_port(record, studio):
    take = record("count")
    command = [OVERDUB, "debug", take.path, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(re.search(r":(\d+)'", server.stderr.readline())[1])
            socket.create_connection(("127.0.0.1", port)).close()
            lines = (f"target remote :{port}", "break add", "continue", "continue", "p amount")
            shown = studio.run(installed("gdb"), "--batch", *(f"-ex={line}" for line in lines))
            assert "$1 = 1" in shown.stdout, shown.stderr
            assert server.wait(PATIENCE) == 0
        finally:
            server.terminate()


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("--pid=1", "no process 1"),
        ("--goto=999999", "there is no 999999"),
        ("--command=absent", "cannot read the script absent"),
        ("--gdb=absent", "cannot find absent"),
    ],
)
def test_bad_options(record, studio, option, complaint):
    installed("gdb")
    result = studio.run(OVERDUB, "debug", record("count").path, option)
    assert result.status == 2
    assert complaint in result.stderr

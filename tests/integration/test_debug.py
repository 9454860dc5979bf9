"""`overdub debug`, with a real gdb."""

import re
import socket
import subprocess
from contextlib import contextmanager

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


def test_forks_are_caught_and_followed(record, debug):
    script = (
        "catch fork; continue; continue; p rounds; delete; set follow-fork-mode child; "
        "break add; continue; p *shared; p rounds; reverse-continue; p *shared; "
        "watch -l *shared; continue; p *shared"
    )
    take = record("processes")
    values, text = debug(take, script)
    assert values == ["1", "25", "1", "15", "25"]
    assert f"process {take.recording.tasks[2].pid} ends here" in text


def test_stepping_passes_a_fork(record, debug):
    script = "tbreak case_spawn; continue; next; next; next; next; p total; reverse-next; p total"
    assert debug(record("spawn"), script)[0] == ["-1", "0"]


def test_a_spawned_program_is_followed(record, debug):
    script = "set follow-fork-mode child; break add; continue; p amount; continue; p amount"
    values, text = debug(record("spawn"), script)
    assert values == ["0", "1"]
    assert "is executing new program" in text


def test_a_session_starts_in_the_process_that_crashed(studio, debug):
    take = studio.record("sh", "-c", "/bin/true; sh -c 'kill -SEGV $$'; /bin/true")
    first, _, crashed, _ = (task.pid for task in take.recording.tasks)
    script = "python print('in', gdb.selected_inferior().pid); continue"
    text = debug(take, script)[1]
    assert f"\nin {crashed}\n" in text
    assert "received signal SIGSEGV" in text
    assert f"\nin {first}\n" in debug(take, script, f"--pid={first}")[1]


def test_threads_have_the_names_of_the_moment(record, debug):
    names = "python print('$1 =', sorted(one.name for one in gdb.selected_inferior().threads()))"
    script = (
        f"break add; continue; info threads; {names}; "
        f"break pthread_setname_np; reverse-continue; info threads; {names}"
    )
    take = record("names")
    program = take.recording.command[0].rpartition("/")[2]
    assert debug(take, script)[0] == [
        str(["<own> & name", "given", program]),
        str(["<own> & name", "<own> & name", program]),
    ]


def test_history_from_a_thread_that_began_later(record, debug):
    script = (
        "history take add; break work; continue; history for 1 2 p amount; p number; "
        "history search total > 2; p rounds; history present; p number"
    )
    values = debug(record("late_thread"), script)[0]
    assert values == ["1", "2", "(void *) 0x0", "3", "(void *) 0x0"]


def test_the_installed_pretty_printers_are_loaded(studio, debug):
    source = "#include <vector>\nint main() { std::vector<int> v{4, 2};\nreturn 0; }"
    studio.run(installed("g++"), "-g", studio.write("vector.cc", source), "-o", "vector")
    values = debug(studio.record("./vector"), "break vector.cc:3; continue; p v")[0]
    assert values == ["std::vector of length 2, capacity 2 = {4, 2}"]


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


@contextmanager
def served(take):
    """Yield the port of a server, which must end well once its debugger has gone."""
    command = [OVERDUB, "debug", take.path, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield int(re.search(r":(\d+)'", server.stderr.readline())[1])
            assert server.wait(PATIENCE) == 0
        finally:
            server.terminate()


def test_serving_a_port(record, studio):
    with served(record("count")) as port:
        socket.create_connection(("127.0.0.1", port)).close()
        lines = (f"target remote :{port}", "break add", "continue", "continue", "p amount")
        shown = studio.run(installed("gdb"), "--batch", *(f"-ex={line}" for line in lines))
        assert "$1 = 1" in shown.stdout, shown.stderr


def test_serving_lldb(record, studio):
    lldb, take = installed("lldb"), record("processes")
    script = (
        "settings set symbols.enable-external-lookup false; gdb-remote 127.0.0.1:{}; b add; c; c; "
        "p amount; next; p total; breakpoint delete -f; watchpoint set variable total; c; p total"
    )
    with served(take) as port:
        options = [word for line in script.format(port).split("; ") for word in ("-o", line)]
        shown = studio.run(lldb, "--batch", *options, take.recording.command[0])
        values = re.findall(r"^\(long\) (?:\$\d+ = )?(\d+)", shown.stdout, re.MULTILINE)
        assert values == ["25", "40", "75"], shown.stdout + shown.stderr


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

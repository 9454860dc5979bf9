"""`record --last` keeps the end of a run, which replays exactly and against a changed program."""

import contextlib
import http.client
import json
import os
import re
import secrets
import subprocess
import sys

import pytest
from harness import OVERDUB, PATIENCE, PROGRAMS, Studio, cases, free_port, installed, listening
from test_steady import Store
from window_rig import await_window

import overdub
from overdub.logfmt.joining import join

PASSWORD = secrets.token_hex(12)


@contextlib.contextmanager
def recording(studio, *command, last="40ms", **modes):
    """The program is told to stop after the block."""
    with studio.serve(*command, ready=lambda: True, stop=None, last=last, **modes) as take:
        try:
            yield take
        finally:
            (studio / "stop").touch()


def printed(studio):
    return "".join(
        line
        for line in next(studio.folder.glob("server-log-*")).read_text().splitlines(keepends=True)
        if not line.startswith("overdub:")
    )


@pytest.mark.parametrize(("source", "case"), cases("long_lived.c"))
def test_window_has_the_very_memory_of_the_run(studio, build, source, case):
    with recording(studio, build(source), case, check=True) as take:
        await_window(take)
        await_window(take)
    assert not overdub.Recording(take).warnings
    tail = studio.replay_exactly(take).stdout
    assert tail and printed(studio).endswith(tail) and tail != printed(studio)


def test_window_outlives_the_first_process(studio):
    script = "(while [ ! -e stop ]; do echo on; sleep 0.01; done; echo off) & exit 4"
    with recording(studio, "sh", "-c", script, status=4) as take:
        await_window(take)
        await_window(take)
    replay = studio.replay_exactly(take)
    assert replay.stdout.endswith("off\n") and replay.report.exit.replayed == 4


def test_old_files_are_dropped(studio):
    script = "while [ ! -e stop ]; do cat now; sleep 0.01; done"
    studio.write("now", "version 0")
    with recording(studio, "sh", "-c", script, last="100ms") as take:
        for number in range(1, 4):
            await_window(take)
            await_window(take)
            studio.write("next", f"version {number}").rename(studio / "now")
        await_window(take)
    stored = {file.read_bytes() for file in (take / "files").iterdir()}
    assert b"version 3" in stored and b"version 1" not in stored
    assert sorted(os.listdir(take)) == ["files", "log"]
    studio.replay_exactly(take)


def test_size_bounds_a_window(studio):
    command = "dd", "if=/dev/urandom", "of=/dev/null", "bs=64K", "count=3000"
    take = studio.record(*command, last="10M")
    assert 10e6 < take.recording.log_size < 60e6
    studio.replay_exactly(take.path)


def test_running_service_is_packed_to_stdout(studio, build):
    with recording(studio, build("long_lived.c"), "files") as take:
        await_window(take)
        for number in range(3):
            with (studio / f"{number}.pack").open("wb") as file:
                subprocess.run([OVERDUB, "pack", take, "-o", "-"], stdout=file, check=True)
    for number in range(3):
        assert studio.replay_exactly(studio / f"{number}.pack").report.truncated


def test_show_folds_the_snapshot_and_the_debugger_starts_after_it(studio, build):
    installed("gdb")
    with recording(studio, build("long_lived.c", "-g", "-O0"), "threads") as take:
        await_window(take)
    first, *rest = studio.run(OVERDUB, "show", take).stdout.splitlines()
    assert "[snapshot: " in first and not any("execve" in line for line in rest)
    steps = "info threads", "break want", "continue", "print count", "backtrace", "reverse-finish"
    run = studio.run(OVERDUB, "debug", take, "--batch", *(f"--ex={step}" for step in steps))
    assert "Breakpoint 1, want (count=" in run.stdout and "in case_threads" in run.stdout
    assert "$1 = 0\n" not in run.stdout and "__libc_start" not in run.stderr


def test_debugger_has_a_windows_libraries_and_shared_memory(studio, build):
    installed("gdb")
    with recording(studio, build("long_lived.c", "-g", "-O0"), "processes") as take:
        await_window(take)
    steps = "break dprintf", "continue", "backtrace"
    run = studio.run(OVERDUB, "debug", take, "--batch", *(f"--ex={step}" for step in steps))
    assert re.search(r"^#0 .*dprintf.*\n#1 .*goes_on", run.stdout, re.MULTILINE), run.stderr


def fetch(connection, target, headers={}):  # noqa: B006
    connection.request("GET", target, headers=headers)
    return json.load(connection.getresponse())


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """One client logs in before the window, and another within it. Upstreams stay connected."""
    studio, port = Studio(tmp_path_factory.mktemp("window")), free_port()
    with contextlib.closing(Store()) as store:
        command = sys.executable, "-S", PROGRAMS / "orders.py", port, store.server_address[1]
        with studio.serve(
            "env", f"KEY={PASSWORD}", *command, ready=listening(port), last="1s"
        ) as take:
            old, new = (http.client.HTTPConnection("127.0.0.1", port) for _ in range(2))
            with contextlib.closing(old), contextlib.closing(new):
                early = {"Authorization": f"Bearer {fetch(old, '/login')['token']}"}
                fetch(old, "/items/1", early)
                await_window(take)
                late = {"Authorization": f"Bearer {fetch(new, '/login')['token']}"}
                for number in range(2, 10):
                    fetch(new, f"/items/{number}", late)
                fetch(old, "/items/11", early)
    return take


def judge(take, change, only=("clients",), ignored="body.count"):
    changes = overdub.Changes.parse(env=f"CHANGE={change}")
    comparison = overdub.Comparison.parse(only, ignore_fields=ignored)
    return overdub.replay(take, changes, comparison, timeout=PATIENCE)


def states(report):
    return {one.request: one.state for one in report.exchanges.changed}


def test_exchange_that_needs_lost_state_is_named(shop):
    report = judge(shop, "log")
    assert report.verdict == "inconclusive" and report.exchanges.same == 9
    assert states(report) == {"GET /items/11": "undecided"}


def test_bug_is_found_in_a_window(shop):
    report = judge(shop, "price")
    assert report.verdict == "different-output"
    assert states(report) == {"GET /items/9": "different", "GET /items/11": "undecided"}


@contextlib.contextmanager
def tallying(studio, where):
    """Its counter passes 20 before the window. Yields the recording, once that has ended."""
    port = free_port()
    with contextlib.closing(Store()) as store:
        command = sys.executable, "-S", PROGRAMS / "tally.py", port, store.server_address[1], where
        with studio.serve(*command, ready=listening(port), last="1s") as take:
            for count in (20, 3):
                with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as client:
                    for _ in range(count):
                        fetch(client, "/")
                if count == 20:
                    await_window(take)
                    await_window(take)
    yield take


@pytest.mark.parametrize("where", ["answer", "text", "uptime", "stdout", "file", "upstream"])
def test_number_that_began_afresh_earns_no_pass(studio, where):
    with tallying(studio, where) as take:
        assert judge(take, "wraps", (), ()).verdict == "inconclusive"


def test_noise_and_a_lazy_login_leave_a_window_its_pass(studio):
    with tallying(studio, "nowhere") as take:
        report = judge(take, "wraps", (), ())
        assert (report.verdict, report.exchanges.same) == ("same-output", 3), report.reason
        report = judge(take, "login", "sockets", ())
    assert report.verdict == "inconclusive" and "AUTH ****" in repr(report)
    assert "opensesame" not in repr(report)


def test_start_up_ends_with_the_code_that_other_threads_saw(studio, build):
    port = free_port()
    command = build("told_to_serve.c"), port
    with studio.serve(*command, ready=listening(port), last="500ms", status=143) as take:
        await_window(take)
    window = overdub.Recording(take)
    assert overdub.replay(join(window.startup, window, studio / "joined")).verdict == "identical"


def test_snapshot_before_the_service_listens_is_named(studio):
    port = free_port()
    script = f'sleep 0.5; exec "$0" -Sm http.server -b 127.0.0.1 {port}'
    command = "sh", "-c", script, sys.executable
    with studio.serve(*command, ready=listening(port), last="100ms", status=143) as take:
        await_window(take)
    assert "give --last more time" in judge(take, "none").reason


def test_scrubbed_window_still_meets_a_changed_program(shop, tmp_path):
    assert overdub.scrub(shop, [PASSWORD], tmp_path / "clean").replaced == (1,)
    assert not any(
        PASSWORD.encode() in event.raw for event in overdub.Recording(tmp_path / "clean")
    )
    assert states(judge(tmp_path / "clean", "price"))["GET /items/9"] == "different"


def test_window_with_no_clients_gives_no_verdict(studio, build):
    with recording(studio, build("long_lived.c"), "memory") as take:
        await_window(take)
    replay = studio.replay(take, env=["A=b"])
    assert replay.verdict == "inconclusive" and "no client" in replay.report.reason
    with pytest.raises(overdub.BadInput, match="begins at a snapshot"):
        studio.replay(take, env=["A=b"], output=studio / "saved")


def test_run_shorter_than_its_window_is_an_ordinary_recording(studio):
    take = studio.record("sh", "-c", "echo $A", last="1h")
    assert studio.mutate(take.path, env=["A=b"]).stdout == "b\n"

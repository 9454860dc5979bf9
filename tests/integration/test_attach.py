"""`record --pid` records a running process, and leaves it as it was."""

import contextlib
import ctypes
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import OVERDUB, PATIENCE, cases, wait_until
from window_rig import await_window, beginning

import overdub

_SCOPE = Path("/proc/sys/kernel/yama/ptrace_scope")
pytestmark = pytest.mark.skipif(
    os.geteuid() and _SCOPE.exists() and int(_SCOPE.read_text()), reason="Yama forbids ptrace"
)
# Attaching is refused to the one, and may cut the other's write short.
CASES = [one for one in cases("long_lived.c") if one.values[1] not in ("filtered", "long_write")]


@contextlib.contextmanager
def running(studio, *command):
    """It must end well when it is told to stop, after the block."""
    with (
        (studio / "output").open("w") as output,
        subprocess.Popen(command, cwd=studio.folder, stdout=output) as process,
    ):
        try:
            await_progress(studio)
            yield process.pid
        finally:
            (studio / "stop").touch()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(PATIENCE)
            process.kill()
    assert process.returncode == 0


def await_progress(studio):
    size = (studio / "output").stat().st_size
    wait_until(lambda: (studio / "output").stat().st_size > size)


def traces(pid):
    """What the recorder changes in a process."""
    status = Path(f"/proc/{pid}/status").read_text()
    return (
        re.findall(r"^(?:SigCgt|TracerPid):.*", status, re.MULTILINE),
        re.findall(
            r"^6f[0-7]\w{9}-.*|.*memfd.*", Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE
        ),
        sorted(os.listdir(f"/proc/{pid}/fd")),
    )


@contextlib.contextmanager
def attach(studio, pid, *options):
    command = OVERDUB, "record", "--pid", str(pid), *options
    with subprocess.Popen(command, cwd=studio.folder) as recorder:
        try:
            yield recorder
        finally:
            recorder.terminate()


@pytest.mark.parametrize(("source", "case"), CASES)
def test_attach_twice(studio, build, source, case):
    with running(studio, build(source), case) as pid:
        await_progress(studio)
        before = traces(pid)
        for name in ("first", "second"):
            run = studio.run(OVERDUB, "record", "--pid", pid, "--for", "250ms", "-o", name)
            assert run.status == 0 and "warning" not in run.stderr, run.stderr
            await_progress(studio)
            assert traces(pid) == before
    for name in ("first", "second"):
        replay = studio.replay_exactly(studio / name)
        assert replay.stdout and replay.report.truncated
        assert set(replay.stdout.splitlines()) <= set((studio / "output").read_text().splitlines())


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_recorder_that_is_ended_leaves_no_trace(studio, build, ending):
    with running(studio, build("long_lived.c"), "memory") as pid:
        before = traces(pid)
        with attach(studio, pid, "-o", "take") as recorder:
            wait_until(lambda: beginning(studio / "take"))
            assert traces(pid) != before
            recorder.send_signal(ending)
            recorder.wait(PATIENCE)
        assert recorder.returncode == (0 if ending == signal.SIGINT else -ending)
        wait_until(lambda: traces(pid) == before)
        await_progress(studio)
    studio.replay_exactly(studio / "take")


def test_last_moments_of_an_attached_process(studio, build):
    with (
        running(studio, build("long_lived.c"), "threads") as pid,
        attach(studio, pid, "--last", "50ms", "-o", "take") as recorder,
    ):
        await_window(studio / "take")
        await_window(studio / "take")
        (studio / "stop").touch()
        assert recorder.wait(PATIENCE) == 0
    replay = studio.replay_exactly(studio / "take")
    assert replay.report.exit.replayed == 0
    assert (studio / "output").read_text().endswith(replay.stdout)
    with pytest.raises(overdub.BadInput, match="recorded with --pid"):
        studio.replay(studio / "take", env=["A=b"])


def assert_refused(studio, pid, reason):
    before = traces(pid)
    run = studio.run(OVERDUB, "record", "--pid", pid, "--for", "1s", "-o", "refused")
    assert run.status == 125 and reason in run.stderr
    assert not (studio / "refused").exists() and traces(pid) == before


def test_seccomp_filter_is_a_reason(studio, build):
    with running(studio, build("long_lived.c"), "filtered") as pid:
        assert_refused(studio, pid, "its seccomp filter")


def test_another_recorder_is_a_reason(studio, build):
    with running(studio, build("long_lived.c"), "memory") as pid, attach(studio, pid, "-o", "take"):
        wait_until(lambda: beginning(studio / "take"))
        assert_refused(studio, pid, "recorder is in it already")
    studio.replay_exactly(studio / "take")


WAITS = "import ctypes, os, time\nlibc = ctypes.CDLL(None)\n{}\nprint(flush=True)\n"
WAITS += "while not os.path.exists('stop'): time.sleep(0.01)"


def test_another_tracer_is_a_reason(studio):
    with running(studio, sys.executable, "-c", WAITS.format("libc.ptrace(0, 0, 0, 0)")) as pid:
        assert_refused(studio, pid, f"process {os.getpid()} is tracing it")


def test_io_uring_is_a_reason(studio):
    if (ring := ctypes.CDLL(None).syscall(425, 4, ctypes.create_string_buffer(128))) < 0:
        pytest.skip("this kernel gives no io_uring")
    os.close(ring)
    with running(
        studio, sys.executable, "-c", WAITS.format("libc.syscall(425, 4, (ctypes.c_char * 128)())")
    ) as pid:
        assert_refused(studio, pid, "it uses io_uring")

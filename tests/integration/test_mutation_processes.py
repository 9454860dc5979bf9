"""Timers, signals and processes that a change adds or alters behave as they do on Linux."""

import pytest
from harness import Studio, cases


@pytest.mark.parametrize(("source", "case"), cases("process_outcomes.c"))
def test_replay_agrees_with_a_real_run(studio, build, tmp_path_factory, source, case):
    before, after = (build(source, f"-DCHANGED={changed}") for changed in (0, 1))
    real = Studio(tmp_path_factory.mktemp("real")).run(after, case)
    assert (real.status, real.stderr) == (0, "")
    take = studio.record(before, case)
    assert take.stdout != real.stdout, "the change makes no difference"

    replay = studio.mutate(take.path, swap=[f"{before}={after}"])
    assert (replay.stdout, replay.stderr) == (real.stdout, "")
    assert (replay.verdict, replay.report.exit.replayed) == ("different-output", 0)


SCRIPT = """
import os, sys
if "LINE" in os.environ:
    exec(os.environ["LINE"])
print("done")
"""


def replay_with(studio, line):
    take = studio.record("/usr/bin/python3", "-I", "-c", SCRIPT)
    return studio.replay(take.path, env=[f"LINE={line}"], only=["stdout"])


def test_a_log_line_about_the_process_and_the_machine_passes(studio):
    facts = [
        "threading.current_thread().name, threading.get_native_id(), os.getpid(), os.getppid()",
        "os.getpgrp(), os.getsid(0), os.getgroups(), os.nice(0), socket.gethostname(), os.uname()",
        "resource.getrusage(resource.RUSAGE_SELF), os.times(), time.process_time()",
        "os.getloadavg(), os.cpu_count(), os.sched_getaffinity(0), time.strftime('%c %Z')",
        "shutil.get_terminal_size(), sys.stderr.isatty(), len(os.listdir('/proc/self/fd'))",
        "*(open(f'/proc/self/{name}').read() for name in ('status', 'statm', 'stat', 'comm'))",
        "os.statvfs('/sys/fs').f_bsize, open('/proc/self/coredump_filter', 'r+').write('0x33')",
        "open('/proc/meminfo').read(), open('/sys/devices/system/cpu/online').read()",
    ]
    imports = "import resource, shutil, socket, threading, time"
    replay = replay_with(studio, f"{imports}; print({', '.join(facts)}, file=sys.stderr)")
    replay.require(replay.verdict == "same-output", "a log line decided the verdict")
    assert "MainThread" in replay.stderr


@pytest.mark.parametrize("reopened", [False, True])
def test_a_file_of_proc_can_be_rewound(studio, reopened):
    script = "memory = open('/proc/meminfo'); memory.read()" + SCRIPT
    take = studio.record("/usr/bin/python3", "-I", "-c", script)
    line = "memory = open('/proc/meminfo'); memory.read(); " * reopened
    line += "memory.seek(0); print(memory.read(8), file=sys.stderr)"
    replay = studio.replay(take.path, env=[f"LINE={line}"], only=["stdout"])
    assert (replay.verdict, replay.stderr) == ("same-output", "MemTotal\n")


@pytest.mark.parametrize(
    "line",
    [
        "open(f'/proc/{os.getppid()}/comm')",
        "os.stat(f'/proc/{os.getppid()}')",
        "open('/sys/kernel/debug/anything')",
        "open('/dev/kmsg')",
        "open('/proc/self/timerslack_ns', 'w')",
    ],
)
def test_dying_of_what_only_the_sandbox_lacks_is_no_difference(studio, line):
    replay = replay_with(studio, line)
    assert (replay.verdict, replay.report.exit.replayed) == ("inconclusive", 1)
    assert "the sandbox is not the recorded machine" in replay.report.reason


@pytest.mark.parametrize("path", ["/proc/self/nothing", "/sys/devices/nothing", "/proc/99999999"])
def test_dying_of_what_no_machine_has_is_a_difference(studio, path):
    assert replay_with(studio, f"open({path!r})").verdict == "different-output"


WATCHER = """
import ctypes, os
libc = ctypes.CDLL(None)
os.mkdir("folder")
file = os.open("folder/file", os.O_CREAT | os.O_WRONLY)
events = libc.inotify_init1(os.O_NONBLOCK)
libc.inotify_add_watch(events, b"folder", 0x102)
change = os.environ.get("CHANGE")
if change == "adds":
    os.mkdir("folder/new")
if change != "drops":
    os.ftruncate(file, 0)
print(len(os.read(events, 4096)) > 0)
"""


@pytest.mark.parametrize("change", ["adds", "drops"])
def test_recorded_inotify_events_beside_a_change_to_their_files_are_a_guess(studio, change):
    take = studio.record("/usr/bin/python3", "-I", "-c", WATCHER)
    replay = studio.replay(take.path, env=[f"CHANGE={change}"], only=["stdout"])
    assert (replay.verdict, "inotify" in replay.report.reason) == ("inconclusive", True)


def test_a_new_thread_does_not_get_the_failure_of_another_kind_of_clone(studio, build):
    program = build("pidfd_probe.c")
    take = studio.record(program, status=1)
    replay = studio.mutate(take.path, swap=[f"{program}={build('pidfd_probe.c', '-DTHREAD')}"])
    assert replay.report.exit.replayed == 0

"""Calls, signals, exec and the drain in the kernel recorder. One boot runs every job.

OVERDUB_TEST_DEBUG=1 boots the kernel with lockdep and KASAN.
"""

import os
import shlex
import subprocess
import sys

import pytest
from harness import OVERDUB, PATIENCE, PROGRAMS, Completed, Take, cases, steady

from overdub.logfmt import ItemType
from overdub.tools.recording.recorder import Request, drain_command

pytestmark = pytest.mark.vm

SOURCES = (
    *("inputs.c", "processes.c", "descriptors.c", "signals.c", "endings.c", "storm.c"),
    *("interfaces.c", "sandboxed.c"),
)
LEFT_OUT = {
    # Replay answers such a cpuid only where the processor can trap it, and the guest's is another.
    "generated_cpuid",
    # With no vDSO, the filter sees the clock's calls.
    "filter_allows_little",
    # The answers depend on the kernel's version and options, which differ between guest and host.
    *("allowed_nodes", "file_extents", "keys", "landlock", "memory_queries"),
    *("option_gives_its_length", "landlock_forbids_exec_of_what_it_lets_read"),
    # The log does not say that a thread was killed alone.
    "filter_kills_one_thread",
    # These list the network interfaces, and the guest has fewer.
    *("interface_list", "namespace_descriptor_closes_on_exec"),
}
# A large file that was stored for a private mapping, and is then mapped to be written.
MAPS_TWICE = """
import mmap, os
for access in (mmap.ACCESS_COPY, mmap.ACCESS_WRITE):
    print(mmap.mmap(os.open("large", os.O_RDWR), 0, access=access)[:5])
"""
BAD_DRAINS = cases("kernel_device.c")
LINKS = ["-static", "-static-pie", "-no-pie"]
AS_NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"
ZEROS = "head -c 20000000 /dev/zero | wc -c"
SWITCH = "/proc/sys/kernel/overdub"
# QEMU 7.2's emulation can run stale code on one processor while another patches it.
ON_ONE_PROCESSOR = """
online=/sys/devices/system/cpu/cpu1/online
echo 0 >$online; trap 'echo 1 >$online' EXIT
"""
# In the guest's own files, since the host's can hold neither a FIFO nor a setuid program.
RUN_JOBS = f"""
for job in "$PWD"/*/; do
    cd "$(mktemp -d)"
    timeout --signal=KILL {PATIENCE} sh "$job/job" >"$job/stdout" 2>"$job/stderr"
    echo $? >"$job/status"
    if [ -d take ]; then cp -r take "$job" && rm -r take; fi
done
"""


def kernel_cases(*sources):
    return [parameter for parameter in cases(*sources) if parameter.values[1] not in LEFT_OUT]


def recorded(*command, **options):
    request = Request([str(word) for word in command], recorder="kernel", **options)
    return shlex.join(drain_command(request, "take"))


def guarded(mode, owner=0, user=AS_NOBODY):
    """Record a shell that runs a copy of `id` with this mode."""
    drain, _, arguments = recorded("sh", "-c", "./copy -u; echo went on").partition(" ")
    copy = f"cp {drain} drain; cp /usr/bin/id copy; chown {owner} copy; chmod {mode} copy"
    return f"{copy}; chmod 777 .; {user} ./drain {arguments}"


def jobs(build):
    for source, case in (parameter.values for parameter in kernel_cases(*SOURCES)):
        # The guest cannot trap cpuid, which names the core. The recording holds the drain's answer.
        pin = "taskset -c 1 " * (case == "cpuid")
        yield f"{source}-{case}", pin + recorded(build(source), case)
    for source, case in (parameter.values for parameter in BAD_DRAINS):
        yield case, f"{build(source, f'-I{PROGRAMS.parent.parent}')} {case}"
    for link in LINKS:
        yield f"link{link}", recorded(build("inputs.c", link), "clocks")
    script = "printf '#!%s\\necho $0 $1' >script; chmod +x script;"
    yield "script", script % "/bin/sh" + recorded("./script", "word")
    yield "no-interpreter", script % "/missing" + recorded("./script")
    yield "lazy-free", recorded(build("mappings.c"), "lazy_free_spares_files")
    large = "printf first >large; truncate -s 65M large;"
    yield "large", large + recorded(sys.executable, "-S", "-c", MAPS_TWICE)
    yield "refused", recorded("perl", "-e", "syscall(323, 0)")
    yield "traces", recorded("sh", "-c", "cat /proc/$$/maps; ls /proc/$$/fd")
    yield "nested", recorded("sh", "-c", "mkdir inner; cd inner;" + recorded("true"))
    yield "setuid", guarded(4755)
    yield "unreadable", guarded(711)
    yield "setuid-for-root", guarded(4755, owner=1, user="")
    steps = [
        f"echo 0 >{SWITCH}; cat {SWITCH}; test -e /dev/overdub || echo no device",
        f"{AS_NOBODY} sh -c 'echo 1 >{SWITCH}' || echo only root",
        f"echo 1 >{SWITCH}",
        recorded("sh", "-c", f"echo 0 >{SWITCH} || echo busy; cat {SWITCH}"),
    ]
    yield "switch", ON_ONE_PROCESSOR + "\n".join(steps)
    yield "stalled", recorded("sh", "-c", f"kill -STOP $PPID; {ZEROS}; kill -CONT $PPID")
    yield "full", recorded("sh", "-c", "head -c 20000000 /dev/urandom | wc -c", max_size=8 << 20)


@pytest.fixture(scope="module")
def folder(build, tmp_path_factory):
    made = tmp_path_factory.mktemp("calls")
    for name, script in jobs(build):
        (made / name).mkdir()
        (made / name / "job").write_text(script)
    debug = ["--debug"] * bool(os.environ.get("OVERDUB_TEST_DEBUG"))
    command = [OVERDUB, "vm", "--root", "--timeout", "3000", *debug, "--", "sh", "-c"]
    boot = subprocess.run([*command, RUN_JOBS], cwd=made, stderr=subprocess.PIPE, text=True)
    assert boot.returncode == 0, boot.stderr
    return made


def run_of(place):
    status, stdout, stderr = ((place / name).read_text() for name in ("status", "stdout", "stderr"))
    return Completed(int(status), stdout, stderr)


def take_of(place):
    run = run_of(place)
    assert run.status == 0, run.stderr
    return Take(place / "take", run.stdout)


def programs_run(take):
    return sum(event.name == "execve" and event.result == 0 for event in take.recording)


@pytest.mark.parametrize(("source", "case"), kernel_cases(*SOURCES))
def test_case(folder, studio, build, source, case):
    take = take_of(folder / f"{source}-{case}")
    if case != "cpuid":
        assert steady(take.stdout) == steady(studio.run(build(source), case).stdout)
    assert not take.recording.warnings
    studio.replay_exactly(take.path, take.stdout)


@pytest.mark.parametrize(("source", "case"), kernel_cases("processes.c", "signals.c", "endings.c"))
def test_added_prints_change_nothing_else(folder, studio, build, source, case):
    take = take_of(folder / f"{source}-{case}")
    swap = f"{build(source)}={build(source, '-DVERBOSE')}"
    replay = studio.mutate(take.path, swap=[swap], only=["stdout"])
    assert "argc > 1" in replay.stderr
    assert (replay.stdout, replay.verdict) == (take.stdout, "same-output")


@pytest.mark.parametrize("link", LINKS)
def test_each_kind_of_executable(folder, studio, link):
    take = take_of(folder / f"link{link}")
    studio.replay_exactly(take.path, take.stdout)


def test_script(folder, studio):
    studio.replay_exactly(take_of(folder / "script").path, "./script word\n")


def test_lazy_freeing_spares_what_was_stored_in_a_private_mapping(folder, studio):
    studio.replay_exactly(take_of(folder / "lazy-free").path, "the program's\n")


def test_a_large_file_is_whole_in_each_kind_of_mapping(folder, studio):
    studio.replay_exactly(take_of(folder / "large").path, "b'first'\n" * 2)


def test_calls_that_the_programs_filter_refuses_are_marked(folder):
    events = take_of(folder / "sandboxed.c-filter_traps").recording
    marked = [event.name for event in events if event.item(ItemType.FILTERED) is not None]
    assert marked == ["getuid", "getuid", "sendmsg"]


def test_a_refused_call_is_named(folder):
    (warning,) = take_of(folder / "refused").recording.warnings
    assert "userfaultfd failed with ENOSYS" in warning


def test_a_first_exec_that_fails_leaves_no_recording(folder):
    run = run_of(folder / "no-interpreter")
    assert (run.status, "cannot run ./script" in run.stderr) == (127, True)
    assert not (folder / "no-interpreter/take").exists()


def test_the_program_has_nothing_of_the_recorder(folder):
    lines = take_of(folder / "traces").stdout.splitlines()
    assert not [line for line in lines if "overdub" in line or "vdso" in line]
    assert [line for line in lines if line.isdigit()] == ["0", "1", "2"]


def test_a_process_is_recorded_only_once(folder):
    run = run_of(folder / "nested")
    assert (run.status, "being recorded already" in run.stderr) == (125, True)


def test_root_can_switch_the_recorder_off_unless_it_is_in_use(folder):
    take = take_of(folder / "switch")
    assert take.stdout.splitlines() == ["0", "no device", "only root", "busy", "1"]
    assert not take.recording.truncated


@pytest.mark.parametrize(("job", "user"), [("setuid", 0), ("unreadable", 65534)])
def test_a_guarded_program_runs_unrecorded(folder, job, user):
    take = take_of(folder / job)
    assert take.stdout == f"{user}\nwent on\n"
    assert any("./copy ran unrecorded" in warning for warning in take.recording.warnings)
    assert programs_run(take) == 1


def test_root_records_a_setuid_program(folder, studio):
    take = take_of(folder / "setuid-for-root")
    assert programs_run(take) == 2
    studio.replay_exactly(take.path, "1\nwent on\n")


@pytest.mark.parametrize(("job", "reason"), [("stalled", "stalled"), ("full", "--max-size")])
def test_a_failing_drain_costs_only_the_recording(folder, job, reason):
    take = take_of(folder / job)
    assert take.stdout == "20000000\n"
    assert reason in run_of(folder / job).stderr
    assert take.recording.truncated


@pytest.mark.parametrize(("source", "case"), BAD_DRAINS)
def test_a_drain_cannot_misuse_the_device(folder, source, case):
    assert run_of(folder / case) == Completed(0, "", "")

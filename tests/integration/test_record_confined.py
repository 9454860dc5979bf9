"""Confinement holds while a program is recorded, and the recorder does no harm under it."""

import re
from pathlib import Path

import pytest
from harness import OVERDUB, cases, steady

ENGINE = Path(__file__).parents[2] / "kernel/user"
CONFINED = [case for case in cases("takeover.c") if case.values[1] != "unconfined"]
FUTEX = 202  # not every run has to wait for a lock
STEADY = {
    "descriptors.c": "passed_descriptors sendfile splice_and_copy mmsg connection_inside directory",
    "processes.c": "vfork_and_exec posix_spawn exec_by_descriptor close_all_descriptors",
    "signals.c": "mask nested_handlers caught_faults real_time_queue broken_pipe",
    "threads.c": "data_race priority_inheriting_mutex",
    "memory.c": "anonymous file system_v remap_and_discard",
}
"""Cases that make the same kinds of call in every run."""
LOGGED_AS_OTHERS = {"mmsg": (299, 307), "exec_by_descriptor": (322,)}


def test_call_from_the_recorders_code_reaches_the_kernel(studio, build):
    assert studio.record(build("takeover.c"), "unconfined").stdout == "passed\n"
    assert (studio / "made").exists()


@pytest.mark.parametrize("max_size", [None, 100_000], ids=["recording", "stopped"])
@pytest.mark.parametrize(("source", "case"), CONFINED)
def test_kernel_refuses_it_under_a_filter(studio, build, source, case, max_size):
    if max_size and case == "after_exec":
        pytest.skip("the new program has no recorder in it")
    assert studio.record(build(source), case, max_size=max_size).stdout == "refused\n"
    assert not (studio / "made").exists()


def test_filter_holds_in_a_program_that_starts_after_recording_stopped(studio, build):
    command = (build("sandboxed.c"), "filter_gives_errors_across_exec")
    assert studio.record(*command, max_size=100_000).stdout == studio.run(*command).stdout


def test_each_call_of_the_recorders_is_among_its_needs():
    """One that is not would get a confined program killed."""
    unconfined = {"recvmsg", "pwrite64", "ioctl", "process_vm_readv", "userfaultfd", "getrusage"}
    unconfined |= {"rseq", "get_robust_list", "wait4"}  # For attaching, and a snapshot's helper.
    as_the_program = {"close_range"}
    needs = set(re.findall(r"NEED\((\w+)", (ENGINE / "record/needs.c").read_text()))
    sources = [*ENGINE.glob("*.[ch]"), *ENGINE.glob("record/*.[ch]")]
    made = {name for path in sources for name in re.findall(r"od_sys\((\w+)", path.read_text())}
    assert "sendmsg" in made
    assert made - needs - unconfined - as_the_program - {"name"} == set()


@pytest.mark.parametrize(
    ("source", "case"), [(source, case) for source in STEADY for case in STEADY[source].split()]
)
def test_program_runs_under_a_filter_that_allows_only_its_own_calls(studio, build, source, case):
    def record(allowed):
        preload = build("allow_only.c", "-shared", "-fPIC")
        variables = (f"LD_PRELOAD={preload}", f"ALLOWED={allowed}")
        return studio.record("env", "-C", studio / folder, *variables, build(source), case)

    (studio / (folder := "free")).mkdir()
    free = record("all")
    calls = [event for event in free.recording if event.kind == "syscall"]
    start = next(i for i, event in enumerate(calls) if event.name == "seccomp")
    numbers = {
        FUTEX,
        *(event.code for event in calls[start + 1 :]),
        *LOGGED_AS_OTHERS.get(case, ()),
    }
    (studio / (folder := "confined")).mkdir()
    assert steady(record(" ".join(map(str, numbers))).stdout) == steady(free.stdout)


def test_an_inherited_filters_trap_reaches_the_program(studio, build):
    confined = build("hardened.c"), "trapped_getppid"
    command = build("restricted.c"), "catch", "getppid", "getppid"
    native = studio.run(*confined, *command)
    assert native.stdout != studio.run(*command).stdout
    assert studio.run(*confined, OVERDUB, "record", "-o", "take", *command).stdout == native.stdout
    studio.replay_exactly(studio / "take", native.stdout)


@pytest.mark.parametrize(("source", "case"), cases("hardened.c"))
def test_recording_under_hardening(studio, build, source, case):
    def record(name, *command):
        run = studio.run(build(source), case, OVERDUB, "record", "-o", name, *command)
        assert run.status == 0 and "warning" not in run.stderr, run.stderr
        studio.replay_exactly(studio / name, run.stdout)
        return run.stdout

    addresses = (build("noticed.c"), "prints_addresses")
    assert record("one", *addresses) != record("two", *addresses)
    record("stopped", build("spinning.c"), "threads")

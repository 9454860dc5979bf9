"""Where the user recorder stands in for the kernel, or cannot, it says so."""

import pytest
from harness import cases, gcc, installed, steady


@pytest.mark.parametrize(("source", "case"), cases("sandboxed.c"))
def test_sandbox_holds(studio, build, source, case):
    alone = studio.run(build(source), case)
    assert (alone.status, alone.stderr) == (0, "")
    take = studio.record(build(source), case, check=True)
    assert steady(take.stdout) == steady(alone.stdout) != []
    studio.replay_exactly(take.path, take.stdout)


@pytest.mark.parametrize(
    ("call", "warning"),
    [
        ("syscall(SYS_userfaultfd, 0)", "userfaultfd failed with ENOSYS"),
        ("syscall(SYS_prctl, 65, 1, 0, 0, 0)", "PR_SET_MDWE failed with ENOSYS"),
        ("syscall(SYS_ptrace, 0, 0, 0, 0)", "the program called ptrace"),
        ("syscall(SYS_unshare, 0x10000080)", "time namespace"),
    ],
)
def test_unfaithful_call_is_reported(studio, call, warning):
    assert warning in "".join(studio.record(_program(studio, call)).recording.warnings)


@pytest.mark.parametrize(
    "tracer",
    [
        ("strace", "-o", "/dev/stdout", "-e", "exit_group"),
        ("gdb", "-batch", "-ex", "run", "--args"),
    ],
    ids=lambda words: words[0],
)
def test_traced_program_runs_unrecorded(studio, tracer):
    take = studio.record(installed(tracer[0]), *tracer[1:], "/bin/echo", "traced")
    assert take.stdout.startswith("traced\n") or "\ntraced\n" in take.stdout
    assert "exited" in take.stdout
    assert "because it is being traced" in "".join(take.recording.warnings)
    studio.replay_exactly(take.path)


def test_check_finds_a_store_that_changes_no_output(studio):
    """The table does not describe modify_ldt, which here fills a buffer with zeros."""
    program = _program(
        studio,
        "static char page[4096] __attribute__((aligned(4096))) = { 1 };"
        'printf("%p", page); fflush(stdout);'
        "if (syscall(SYS_modify_ldt, 2, page, 8) != 8) return 77",
    )
    if studio.run(program).status == 77:
        pytest.skip("this kernel has no modify_ldt")
    studio.replay_exactly(studio.record(program).path)
    take = studio.record(program, check=True)
    replay = studio.replay(take.path)
    assert replay.verdict == "inconclusive"
    assert f"in the page at {take.stdout}" in replay.report.reason
    assert "(modify_ldt)" in replay.report.reason


def _program(studio, statements):
    headers = "".join(f"#include <{name}.h>\n" for name in ("stdio", "sys/syscall", "unistd"))
    source = studio.write("app.c", f"{headers}int main(void) {{ {statements}; }}")
    return gcc(source, studio / "app")

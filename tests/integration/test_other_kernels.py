"""A recording replays on a kernel that is older than its own, or is set up more strictly."""

import json
import os
import re
from pathlib import Path

import pytest
from harness import OVERDUB, PROGRAMS

GUARD_CASES = re.findall(
    r"^GUARDS\((\w+)\)", (PROGRAMS / "guard_pages.c").read_text(), re.MULTILINE
)


def needs_linux(*version):
    running = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    return pytest.mark.skipif(running < version, reason=f"recording it needs Linux {version}")


def under_memfd_noexec(value):
    """The setting belongs to the new PID namespace, and only root may write it."""
    if os.geteuid() or not Path("/proc/sys/vm/memfd_noexec").exists():
        pytest.skip("setting vm.memfd_noexec needs root and Linux 6.3")
    script = f'echo {value} >/proc/sys/vm/memfd_noexec && "$@"'
    return ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script, "sh"]


def check_replays(studio, host, command):
    """Under `host`: the exact replay, one that adds calls, and the recording that it saves."""
    once, twice = studio.run(*command), studio.run("env", "MORE=1", *command)
    assert (once.status, twice.status, twice.stdout) == (0, 0, 2 * once.stdout)
    take = studio.record(*command, check=True)
    exact = studio.run(*host, OVERDUB, "replay", take.path)
    assert (exact.status, exact.stdout) == (0, once.stdout), exact.stderr
    options = ["--env", "MORE=1", "-o", "more", "--json", "report"]
    changed = studio.run(*host, OVERDUB, "replay", take.path, *options)
    assert changed.stdout == twice.stdout
    assert json.loads((studio / "report").read_text())["verdict"] == "different-output"
    studio.replay_exactly(studio / "more", twice.stdout)


@needs_linux(6, 15)
@pytest.mark.parametrize("case", GUARD_CASES)
def test_guard_pages_where_there_are_none(studio, build, case):
    older, program = build("older_kernel.c"), build("guard_pages.c")
    assert studio.run(older, program, case).stdout != studio.run(program, case).stdout
    check_replays(studio, [older], [program, case])


@needs_linux(6, 3)
def test_memfds_with_flags_that_the_kernel_lacks(studio, build):
    check_replays(studio, [build("older_kernel.c")], [build("memfds.c"), "each_kind"])


def test_memfds_where_they_are_not_executable_by_default(studio, build):
    check_replays(studio, under_memfd_noexec(1), [build("memfds.c"), "each_kind"])


def test_recording_is_made_there_too(studio):
    host = under_memfd_noexec(1)
    assert studio.run(*host, OVERDUB, "record", "-o", "take", "--", "echo", "hi").status == 0
    assert studio.run(*host, OVERDUB, "replay", "take").stdout == "hi\n"


def test_ban_on_executable_memfds_is_named(studio):
    refused = studio.run(*under_memfd_noexec(2), OVERDUB, "replay", studio.record("true").path)
    assert refused.status and "vm.memfd_noexec must be 0 or 1" in refused.stderr

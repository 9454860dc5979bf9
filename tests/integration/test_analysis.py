"""Builds with sanitizers or coverage replay a recording of the plain build."""

import shutil
import subprocess
import sys

import pytest
from harness import PROGRAMS, gcc

ADDRESS = ("-O0", "-g", "-fsanitize=address")


@pytest.fixture
def analyse(studio, build):
    def replay(letters, flags, **changes):
        program = shutil.copy(build("latent_bugs.c"), studio / "program")
        take = studio.record(program, stdin=letters)
        swap = [f"{program}={build('latent_bugs.c', *flags)}"]
        return studio.mutate(take.path, swap=swap, **changes)

    return replay


@pytest.mark.parametrize(
    "flags", [("-O0", "-g"), ADDRESS, ("-fsanitize=undefined",)], ids=["-O0", "ASan", "UBSan"]
)
def test_a_run_without_bugs_has_the_same_output(analyse, flags):
    replay = analyse("x", flags)
    replay.require(replay.verdict in ("identical", "same-output"), replay.stderr)


@pytest.mark.parametrize(
    "letter, flags, finding",
    [
        ("w", ADDRESS, "heap-buffer-overflow"),
        ("l", ADDRESS, "64 byte(s) leaked in 1 allocation(s)"),
        ("o", ("-g", "-fsanitize=undefined"), "signed integer overflow"),
    ],
    ids=["overrun", "leak", "overflow"],
)
def test_a_sanitizer_finds_the_recorded_bug(analyse, letter, flags, finding):
    replay = analyse(letter, flags)
    assert finding in replay.stderr and "latent_bugs.c:" in replay.stderr


def test_a_sanitizer_takes_its_options_from_the_changed_environment(analyse):
    assert analyse("w", ADDRESS, env=["ASAN_OPTIONS=exitcode=42"]).report.exit.replayed == 42


def test_coverage_shows_what_the_recorded_input_reached(studio, build):
    program = shutil.copy(build("latent_bugs.c"), studio / "program")
    take = studio.record(program, stdin="ooo")
    gcc(PROGRAMS / "latent_bugs.c", program, "-O0", "--coverage")
    replay = studio.mutate(take.path, swap=[program], only=["stdout"])
    assert replay.verdict == "same-output"
    counts = shutil.copy(next(replay.export.rglob("*.gcda")), studio.folder)
    lines = subprocess.check_output(["gcov", "--stdout", counts], text=True).splitlines()
    hits = {line.split(":", 2)[2].strip(): line.split(":")[0].strip() for line in lines}
    assert hits["large += letter;"] == "3" and hits["block[64] = 1;"] == "#####"


def test_an_added_look_at_proc_shows_the_program_and_not_the_replayer(studio):
    take = studio.record(sys.executable, "-ISc", "import os")
    script = """import os
os.dup2(1, 77)
print(open(f"/proc/{os.getpid()}/cmdline").read().split("\\0")[1])
print("ADDED=1" in open("/proc/self/environ").read().split("\\0"))
print(os.listdir("/proc/self/task") == [str(os.getpid())], "77" in os.listdir("/proc/self/fd"))
print("overdub-replayer" in open("/proc/self/maps").read())"""
    replay = studio.mutate(take.path, command=[sys.executable, "-ISc", script], env=["ADDED=1"])
    assert replay.stdout.split() == ["-ISc", "True", "True", "True", "False"]


def test_a_program_lies_where_thread_sanitizer_expects_it(studio):
    script = "for i in $(seq 16); do grep -m1 /grep /proc/self/maps; done"
    starts = [
        int(line.split("-")[0], 16)
        for line in studio.record("sh", "-c", script).stdout.splitlines()
    ]
    assert len(starts) == 16 and max(starts) < 0x5680_0000_0000

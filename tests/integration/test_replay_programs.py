"""Exact replay of each kind of executable, and what it must refuse."""

import json
import shutil
import struct
from pathlib import Path

import pytest
from harness import CPU_FLAGS, OVERDUB, steady

LINKINGS = {
    "dynamic": (),
    "no-pie": ("-no-pie",),
    "static": ("-static",),
    "static-pie": ("-static-pie",),
}


@pytest.mark.parametrize("flags", LINKINGS.values(), ids=LINKINGS)
def test_executable_replays_once_it_is_gone(studio, build, flags):
    program = Path(shutil.copy(build("layout.c", *flags), studio / "app"))
    command = ("./app", "two words", "")
    alone = studio.run(*command, stdin="typed")
    take = studio.record(*command, stdin="typed")
    assert steady(take.stdout) == steady(alone.stdout) != []
    program.unlink()
    studio.replay_exactly(take.path.rename(studio / "moved"), take.stdout, times=2)


def test_script_whose_interpreter_is_a_script(studio, build):
    inner = studio.write("inner", f"#!{build('layout.c')} one argument\n", 0o755)
    studio.write("outer", f"#!{inner}\n", 0o755)
    take = studio.record("./outer", "last")
    assert steady(take.stdout) == steady(studio.run("./outer", "last").stdout)
    assert "argument [one argument]" in take.stdout
    studio.replay_exactly(take.path, take.stdout)


def test_shell_script_leaves_the_host_alone(studio, union):
    lines = [
        "#!/bin/sh -e",
        "cat old",
        "od -An -N32 -tx1 /dev/urandom | tr ' ' '\\n' | sort > new &",
        "wait",
        "date +%N >> old",
        "mv old renamed",
        "cat new renamed",
        "exit 5",
    ]
    studio.write("job", "\n".join(lines), 0o755)
    studio.write("old", "from before\n")
    take = studio.record("./job", status=5)
    written = {name: (studio / name).read_text() for name in ("new", "renamed")}
    for name in written:
        (studio / name).unlink()
    studio.write("old", "today's\n")

    replay = studio.replay_exactly(take.path, take.stdout)
    assert replay.report.exit.replayed == 5
    assert {name: replay.file(studio / name) for name in written} == written
    assert (studio / "old").read_text() == "today's\n"
    assert not any((studio / name).exists() for name in written)


def test_shared_file_mapping_on_each_union(studio, build, union):
    take = studio.record(build("memory.c"), "mapped_after_the_fork")
    studio.replay_exactly(take.path, take.stdout)


@pytest.mark.parametrize(("name", "number"), [("TERM", 15), ("KILL", 9)])
def test_death_by_signal_comes_back(studio, name, number):
    take = studio.record("sh", "-c", f"echo $$; kill -{name} $$", status=128 + number)
    assert studio.replay_exactly(take.path, take.stdout).report.exit.replayed == -number


def test_commands_record_and_replay(studio):
    recorded = studio.run(OVERDUB, "record", "-o", "take", "--", "date", "+%N")
    replayed = studio.run(OVERDUB, "replay", "take", "--json", "report.json")
    assert (recorded.status, replayed.status) == (0, 0)
    assert replayed.stdout == recorded.stdout != ""
    assert json.loads((studio / "report.json").read_text())["verdict"] == "identical"


def test_32_bit_program_is_refused(studio):
    identity = b"\x7fELF\1\1\1".ljust(16, b"\0")  # 32 bits, little-endian, version 1
    executable, i386 = 2, 3
    header = identity + struct.pack("<HHI", executable, i386, 1)
    studio.write("old", "", 0o755).write_bytes(header.ljust(128, b"\0"))
    run = studio.run(OVERDUB, "record", "-o", "take", "--", "./old")
    assert run.status == 125
    assert "32-bit" in run.stderr
    assert not (studio / "take").exists()


@pytest.mark.skipif("rdrand" not in CPU_FLAGS, reason="no rdrand here")
@pytest.mark.parametrize("arguments", [(), ("file",)], ids=["stdout", "file"])
def test_unrecorded_input_is_never_called_identical(studio, build, arguments):
    replay = studio.replay(studio.record(build("rdrand.c"), *arguments).path)
    assert replay.verdict == "inconclusive"
    assert "write" in replay.report.reason

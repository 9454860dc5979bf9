"""Mappings and the stack behave alike natively, recorded, replayed, and replayed with a change."""

import os
import shlex
import sys
import threading

import pytest
from harness import OVERDUB, cases, wait_until
from travel_rig import bind_now, run_to_end, travelling  # noqa: F401

LARGE = (64 << 20) + 1

READ_THEN_WRITE = """
import mmap, os
for flags, access in ((os.O_RDONLY, mmap.{}), (os.O_RDWR, mmap.ACCESS_WRITE)):
    print(mmap.mmap(os.open("large", flags), 0, access=access)[:5])
"""


@pytest.mark.parametrize(("source", "case"), cases("mappings.c"))
def test_case(studio, build, source, case):
    studio.write("constant", "".join(letter * 4096 for letter in "abcd"))
    alone = studio.run(build(source), case)
    assert (alone.status, alone.stderr) == (0, "")
    take = studio.record(build(source), case, check=True)
    assert take.stdout == alone.stdout
    studio.replay_exactly(take.path, alone.stdout)
    changed = studio.mutate(take.path, env=["HARMLESS=1"])
    assert (changed.verdict, changed.stdout) == ("same-output", alone.stdout)


@pytest.mark.parametrize("case", ["file_grows_under_a_private_mapping", "lowered_stack_limit"])
def test_debugger_agrees(studio, build, case):
    take = studio.record(build("mappings.c"), case)
    with travelling(take.path) as timeline:
        run_to_end(timeline)
        assert (timeline.printed.decode(), timeline.status) == (take.stdout, 0)


def test_changed_limit_holds_for_the_next_program(studio, build):
    script = f"ulimit -s $LIMIT; exec {build('mappings.c')} stack_limit_of_a_vfork_child"
    take = studio.record("sh", "-c", f": ${{LIMIT:=4096}}; {script}")
    alone = studio.run("env", "LIMIT=1088", "sh", "-c", script)
    assert alone.stdout != take.stdout
    assert studio.mutate(take.path, env=["LIMIT=1088"]).stdout == alone.stdout


@pytest.mark.parametrize("access", ["ACCESS_READ", "ACCESS_COPY"])
def test_large_file_is_whole_in_each_kind_of_mapping(studio, access):
    (studio / "large").write_bytes(b"first".ljust(LARGE, b"\0"))
    take = studio.record(sys.executable, "-S", "-c", READ_THEN_WRITE.format(access))
    (studio / "large").unlink()
    studio.replay_exactly(take.path, "b'first'\n" * 2)


@pytest.fixture
def builds(build):
    return [build("mapping_changes.c", f"-DCHANGED={changed}") for changed in (0, 1)]


@pytest.mark.parametrize(
    "case", ["past_the_address_limit", "past_the_data_limit", "write_to_a_view", "low_mapping"]
)
def test_changed_call_gets_what_linux_gives(studio, builds, case):
    before, after = builds
    take = studio.record(before, case)
    replay = studio.mutate(take.path, swap=[f"{before}={after}"])
    assert (replay.verdict, replay.stdout) == ("different-output", studio.run(after, case).stdout)


def test_absurd_allocation_does_not_pass(studio, builds):
    before, after = builds
    take = studio.record(before, "more_than_any_machine_has")
    replay = studio.replay(take.path, swap=[f"{before}={after}"])
    assert (replay.verdict, replay.stdout) == ("inconclusive", "refused\n")


@pytest.mark.parametrize("case", ["store_for_an_outsider", "segment_of_an_outsider"])
def test_memory_of_an_outsider_does_not_pass(studio, builds, case):
    before, after = builds
    record = shlex.join(map(str, [OVERDUB, "record", "-o", "take", before, case, 7]))
    setup = "import ctypes, os; ctypes.CDLL(None).shmget(7, 4096, 0o1600)"
    setup += f"; os.ftruncate(os.dup2(os.memfd_create('x'), 9), 4096); exit(os.system({record!r}))"
    isolated = ["unshare", "--map-root-user", "--ipc"]
    assert studio.run(*isolated, sys.executable, "-c", setup).status == 0
    studio.replay_exactly(studio / "take")
    replay = studio.replay(studio / "take", swap=[f"{before}={after}"])
    assert replay.verdict == "inconclusive" and "outside the recording" in replay.report.reason


def test_store_by_an_outsider_is_not_blamed_on_a_change(studio, builds):
    def answer():
        wait_until((studio / "mapped").exists)
        with (studio / "board").open("r+") as board:
            board.write("y")
        studio.write("fifo", "go")

    studio.write("board", "n")
    os.mkfifo(studio / "fifo")
    threading.Thread(target=answer, daemon=True).start()
    take = studio.record(builds[0], "word_from_an_outsider")
    assert studio.replay(take.path, env=["HARMLESS=1"]).verdict == "inconclusive"

"""Mappings and the stack behave alike natively, recorded, replayed, and replayed with a change."""

import pytest
from harness import cases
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
    take = studio.record("/usr/bin/python3", "-S", "-c", READ_THEN_WRITE.format(access))
    (studio / "large").unlink()
    studio.replay_exactly(take.path, "b'first'\n" * 2)

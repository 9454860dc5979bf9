"""Rare uses of the kernel work while recorded as they do unrecorded, and replay."""

import socket
import subprocess

import pytest
from harness import OVERDUB, PATIENCE, cases, steady

ALONE = [case for case in cases("noticed.c") if case.values[1] != "skips_a_header"]


@pytest.fixture(autouse=True)
def named_files(studio):
    (studio / "inner").mkdir()
    studio.write("name", "outer")
    studio.write("inner/name", "inner")


@pytest.mark.parametrize(("source", "case"), ALONE)
def test_same_as_unrecorded(studio, build, source, case):
    alone = studio.run(build(source), case)
    assert (alone.status, alone.stderr) == (0, "")
    take = studio.record(build(source), case)
    assert steady(take.stdout) == steady(alone.stdout) != []
    studio.write("name", "changed since")
    studio.replay_exactly(take.path, take.stdout)
    if take.stdout == alone.stdout:
        changed = studio.mutate(take.path, swap=[f"{build(source)}={build(source, '-DVERBOSE')}"])
        assert changed.stdout == take.stdout


def test_changed_program_can_read_what_was_discarded(studio, build):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with socket.create_connection(listener.getsockname()) as client:
            client.sendall(b"headerbody")
        with listener.accept()[0] as connection:
            command = [OVERDUB, "record", "-o", studio / "take", build("noticed.c")]
            stdout = subprocess.check_output(
                [*command, "skips_a_header"], stdin=connection, timeout=PATIENCE
            )
    assert stdout == b"unseen body\n"
    assert studio.mutate(studio / "take", env=["OTHER=1"]).stdout == "unseen body\n"
    assert studio.mutate(studio / "take", env=["READS=1"]).stdout == "header body\n"

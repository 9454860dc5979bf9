"""Rare uses of the kernel work while recorded as they do unrecorded, and replay."""

import signal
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


def test_service_managers_variables_name_the_program(studio):
    outer = 'LISTEN_PID=$$ WATCHDOG_PID=$$ SYSTEMD_EXEC_PID=1 exec "$@"'
    inner = "echo $$ $LISTEN_PID $WATCHDOG_PID $SYSTEMD_EXEC_PID"
    run = studio.run("sh", "-c", outer, "sh", OVERDUB, "record", "-o", "take", "sh", "-c", inner)
    pid, *named = run.stdout.split()
    assert named == [pid, pid, "1"]


@pytest.mark.parametrize("stop", [signal.SIGWINCH, signal.SIGABRT, signal.SIGRTMIN + 3])
def test_signal_for_the_service_reaches_the_program(studio, stop):
    script = f"trap 'exit 0' {int(stop)}; : >ready; while :; do sleep 0.05; done"
    with studio.serve("sh", "-c", script, ready=(studio / "ready").exists, stop=stop) as path:
        pass
    studio.replay_exactly(path)

"""A release that waits, defers or shares out its work differently gives the same answers."""

import socket

import pytest
from harness import PATIENCE, cases

SENDERS = [0, 1, 1, 1, 0, 1, 0, 0]


@pytest.mark.parametrize(("source", "case"), cases("upgrades.c"))
def test_clients_see_no_change(studio, build, source, case):
    before, after = (build(source, f"-DCHANGED={changed}") for changed in (0, 1))
    with (
        studio.serve(before, case, ready=(studio / "ready").exists, stop=None) as take,
        socket.socket(socket.AF_UNIX) as first,
        socket.socket(socket.AF_UNIX) as second,
    ):
        clients = (first, second)
        for client in clients:
            client.settimeout(PATIENCE)
            client.connect(str(studio / "socket"))
        for number, sender in enumerate(SENDERS):
            request = f"request {number}\n".encode()
            clients[sender].sendall(request)
            with clients[sender].makefile("rb") as answers:
                assert answers.readline() == request
    replay = studio.mutate(take, swap=[f"{before}={after}"])
    replay.require(replay.verdict == "same-output", "the answers differ")


@pytest.mark.parametrize("helpers", [(0, 1), (1, 0)], ids=["added", "removed"])
@pytest.mark.parametrize(("source", "case"), cases("roles.c"))
def test_workers_keep_their_logs_whatever_starts_first(studio, build, source, case, helpers):
    before, after = (build(source, f"-DHELPER={helper}") for helper in helpers)
    take = studio.record(before, case)
    replay = studio.mutate(take.path, swap=[f"{before}={after}"])
    replay.require(replay.stdout == take.stdout, "the workers print other numbers")


def test_two_clocks_that_are_read_earlier_keep_their_offset(studio, build):
    before, after = (build("clock_pair.c", f"-DCHANGED={changed}") for changed in (0, 1))
    take = studio.record(before)
    assert studio.mutate(take.path, swap=[f"{before}={after}"]).stdout == take.stdout


def test_added_command_does_not_shift_the_children_of_a_script(studio):
    job = """
        cp -r /usr/include/linux/netfilter a; ls -lR a | sort | cksum; tar cf - a | gzip -n | wc -c
        find a -type f | xargs cat | wc -l; rm -r a; sh -c 'echo $$'
    """
    (studio / "job.sh").write_text(job)
    take = studio.record("sh", "job.sh")
    (studio / "job.sh").write_text("date >&2\n" + job)
    replay = studio.mutate(take.path, swap=[str(studio / "job.sh")], only=["stdout"])
    assert (replay.verdict, replay.stdout) == ("same-output", take.stdout)


def test_stop_signal_does_not_overtake_requests_in_another_log(studio, build):
    before, after = (build("stopped_server.c", f"-DCHANGED={changed}") for changed in (0, 1))
    with (
        socket.socket(socket.AF_UNIX) as client,
        studio.serve(before, ready=(studio / "ready").exists) as take,
    ):
        client.settimeout(PATIENCE)
        client.connect(str(studio / "socket"))
        for number in range(20):
            client.sendall(b"%02d" % number)
            assert client.recv(2) == b"%02d" % number
    replay = studio.mutate(take, swap=[f"{before}={after}"])
    assert replay.verdict == "same-output" and not replay.report.steady

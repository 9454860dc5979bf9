"""A server that fails its clients does not pass, although its bytes may come out the same."""

import socket
import subprocess
import sys

import pytest
from harness import OVERDUB, PATIENCE, Studio, free_port

WAITS = "waits for more input before it answers"
LEFT_OPEN = "leaves it open"
HARMLESS = [
    "no_delay",
    "in_pieces",
    "shuts_then_closes",
    "closes_after_a_log_line",
    "looks_up_user",
    "spare_socket",
    "logs_to_syslog",
    "naps",
]
NOTED = {
    "other_recipient": "goes to another address",
    "unflushed": WAITS,
    "unflushed_ticking": WAITS,
    "never_closes": LEFT_OPEN,
    "leaks_a_copy": LEFT_OPEN,
    "never_accepts_again": "only the recorded program has this connection",
    "new_connection": "only the replay connects to it",
}
BROKEN = ["no_listen", "no_bind", "no_datagram_bind", "bad_option", "edges", "shuts_first"]


def talk(port):
    with socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        datagrams.settimeout(PATIENCE)
        datagrams.sendto(b"ping", ("127.0.0.1", port))
        assert datagrams.recv(99) == b"ping"
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as connection:
        answers = connection.makefile("rb")
        for requests in (b"one\ntwo\n", b"six\n", b"bye\n"):
            connection.sendall(requests)
            assert answers.read(len(requests)) == requests
        assert answers.read() == b""
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as connection:
        assert connection.recv(1) == b""


@pytest.fixture(scope="module")
def take(build, tmp_path_factory):
    path, port = tmp_path_factory.mktemp("server") / "take", free_port()
    command = [OVERDUB, "record", "-o", path, "--", build("faulty_server.c"), str(port)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdout.readline() == b"ready\n"
        talk(port)
    assert server.returncode == 0
    return path


@pytest.fixture
def replay(take, tmp_path):
    def changed(change, only="sockets"):
        return Studio(tmp_path).replay(take, env=[f"CHANGE={change}"], only=[only])

    return changed


@pytest.mark.parametrize("change", HARMLESS)
def test_change_that_no_client_notices_passes(replay, change):
    result = replay(change)
    result.require(result.verdict in ("identical", "same-output"), "a false alarm")


@pytest.mark.parametrize("change", NOTED)
def test_same_bytes_do_not_hide_a_fault(replay, change):
    report = replay(change).report
    assert report.verdict == "different-output"
    assert any(NOTED[change] in (output.note or "") for output in report.outputs), report.outputs


@pytest.mark.parametrize("change", BROKEN)
def test_missing_step_fails_as_it_would_for_real(replay, change):
    result = replay(change)
    result.require(result.verdict == "different-output", "no difference")


def test_option_with_an_unknown_effect_is_no_pass(replay):
    report = replay("resets").report
    assert report.verdict == "inconclusive"
    assert "setsockopt" in report.reason


def test_delay_that_a_client_may_not_sit_out_is_no_pass(replay):
    report = replay("oversleeps").report
    assert report.verdict == "inconclusive"
    assert "keeps a client waiting" in report.reason


def test_refused_connection_is_no_pass_even_if_sockets_do_not_decide(replay):
    report = replay("new_connection", only="stdout").report
    assert report.verdict == "inconclusive"
    assert "a new connection to 127.0.0.1:1 was refused" in report.reason


STALLING_SERVER = """
import os, socket, sys, threading, time

def serve(connection):
    connection.sendall(b"hello")
    if "STALL" in os.environ:
        time.sleep(1000)
    connection.close()

listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
print("ready", flush=True)
threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()
sys.stdin.readline()
"""


def test_thread_that_stalls_before_it_closes_is_seen(tmp_path):
    path, port = tmp_path / "take", free_port()
    command = [
        OVERDUB,
        "record",
        "-o",
        path,
        "--",
        sys.executable,
        "-c",
        STALLING_SERVER,
        str(port),
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdout.readline() == b"ready\n"
        with socket.create_connection(("127.0.0.1", port), PATIENCE) as connection:
            assert connection.makefile("rb").read() == b"hello"
        server.communicate(b"stop\n")

    report = Studio(tmp_path).replay(path, env=["STALL=1"], only=["sockets"]).report
    assert report.verdict == "different-output"
    assert any(LEFT_OPEN in (output.note or "") for output in report.outputs), report.outputs

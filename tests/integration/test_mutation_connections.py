"""A harmless change leaves each socket with its own recorded peer, and with all its output."""

import socket
import socketserver
import threading

import pytest
from harness import PATIENCE, Studio, free_port, listening

HARMLESS = [
    "process_id",
    "look_up",
    "long_start",
    "pause",
    "user_id",
    "spare_socket",
    "kept_socket",
]


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.sendall(self.request.recv(64))


@pytest.fixture(scope="module")
def take(build, tmp_path_factory):
    studio = Studio(tmp_path_factory.mktemp("caller"))
    with socketserver.TCPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            return studio.record(build("caller.c"), str(server.server_address[1]))
        finally:
            server.shutdown()


@pytest.mark.parametrize("change", HARMLESS)
def test_added_calls_neither_cross_nor_lose_sockets(studio, take, change):
    result = studio.mutate(take.path, env=[f"CHANGE={change}"])
    result.require(result.verdict == "same-output", "a false alarm")
    assert result.stdout == take.stdout


@pytest.mark.parametrize("change", ["one_less", "other_count"])
def test_other_traffic_is_a_difference(studio, take, change):
    result = studio.replay(take.path, env=[f"CHANGE={change}"], only=["sockets"])
    result.require(result.verdict == "different-output", "no difference")


@pytest.mark.parametrize("place", [1, 2])
def test_added_calls_do_not_bring_the_stop_signal_forward(studio, build, place):
    port = free_port()
    with (
        studio.serve(build("last_answer.c"), str(port), ready=listening(port)) as path,
        socket.create_connection(("127.0.0.1", port), PATIENCE) as connection,
    ):
        connection.sendall(b"request")
        assert connection.makefile("rb").read() == b"answer"
    result = studio.mutate(path, env=[f"CHANGE={place}"])
    result.require(result.verdict == "same-output", "a false alarm")
    assert result.stdout == "served\n"

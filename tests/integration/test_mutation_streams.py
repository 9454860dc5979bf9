"""Changes to calls that carry bytes, where Linux's answer depends on another task or a peer."""

import os
import socket
import sys
import threading

import pytest
from harness import OVERDUB, Studio, cases

SERVER = """
import os, socket, struct, sys

def log(connection):
    if "LOG" in os.environ:
        ids = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        print(*struct.unpack("3i", ids), file=sys.stderr)

listener = socket.socket(socket.AF_UNIX)
listener.bind("front")
listener.listen()
upstream = socket.socket(socket.AF_UNIX)
upstream.connect("back")
log(upstream)
client, _ = listener.accept()
log(client)
upstream.sendall(client.recv(100))
print(upstream.recv(100, int(os.environ.get("FLAGS", 0))))
upstream.close()
"""


@pytest.mark.parametrize(("source", "case"), cases("streams.c"))
def test_replay_agrees_with_a_real_run(studio, build, tmp_path_factory, source, case):
    before, after = (build(source, f"-DCHANGED={changed}") for changed in (0, 1))
    real = Studio(tmp_path_factory.mktemp("real")).run(after, case)
    assert (real.status, real.stderr) == (0, "")
    take = studio.record(before, case)

    replay = studio.mutate(take.path, swap=[f"{before}={after}"])
    assert (replay.stdout, replay.stderr) == (real.stdout, "")
    assert (replay.verdict, replay.report.exit.replayed) == ("different-output", 0)


@pytest.fixture
def proxied(studio, monkeypatch):
    """A recording of SERVER, whose client and upstream are this process."""
    monkeypatch.chdir(studio.folder)

    def play_peers():
        with back.accept()[0] as upstream, socket.socket(socket.AF_UNIX) as client:
            client.connect("front")
            client.sendall(b"question")
            upstream.sendall(upstream.recv(100).upper())

    with socket.socket(socket.AF_UNIX) as back:
        back.bind("back")
        back.listen()
        peers = threading.Thread(target=play_peers, daemon=True)
        peers.start()
        take = studio.record(sys.executable, "-SI", "-c", SERVER)
        peers.join()
    return take.path


def test_a_log_line_may_name_the_peer_of_a_unix_socket(studio, proxied):
    replay = studio.mutate(proxied, env=["LOG=1"], only=["stdout", "sockets"])
    assert replay.verdict == "same-output"
    assert replay.stderr == f"{os.getpid()} {os.geteuid()} {os.getegid()}\n" * 2


def test_last_words_that_a_peek_has_seen_are_not_unread(studio, proxied):
    replay = studio.mutate(proxied, env=[f"FLAGS={socket.MSG_PEEK:d}"])
    assert (replay.verdict, replay.stdout) == ("same-output", "b'QUESTION'\n")


EDGES = """
import os, select

watcher = select.epoll()
watcher.register(0, select.EPOLLIN | (select.EPOLLET if "EDGES" in os.environ else 0))
os.write(1, b"ready ")
for _ in range(4):
    if watcher.poll(5):
        os.write(1, os.read(0, 4) + b" ")
"""


def test_later_input_is_an_edge_though_earlier_input_is_unread(studio):
    script = """mkfifo go over; { cat go; printf 01234567; sleep 0.6; printf abcdefgh; cat over; } |
        $0 record -o take -- $1 -SI -c "$2" | { head -c6; : >go; head -c20; : >over; }"""
    run = studio.run("sh", "-c", script, OVERDUB, sys.executable, EDGES)
    assert run.stdout == "ready 0123 4567 abcd efgh "
    assert studio.mutate(studio / "take", env=["EDGES=1"]).stdout == "ready 0123 4567 "


LOOPBACK = """
import os, select, socket

listener = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(listener.getsockname())
served, _ = listener.accept()
for cork in os.environ.get("CORK", ""):
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, int(cork))
client.send(b"question")
print(len(select.select([served], [], [], 5)[0]))
"""


@pytest.mark.parametrize(("corks", "verdict"), [("1", "inconclusive"), ("10", "same-output")])
def test_a_cork_that_stays_in_earns_no_pass(studio, corks, verdict):
    take = studio.record(sys.executable, "-SI", "-c", LOOPBACK)
    assert studio.replay(take.path, env=[f"CORK={corks}"]).verdict == verdict

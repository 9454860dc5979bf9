"""Steady replays of clients that do not take turns, and of a service that is killed."""

import json
import os
import signal
import socket
import sys
from contextlib import ExitStack
from http.client import parse_headers

import pytest
from harness import PATIENCE, PROGRAMS, Studio, free_port, listening

import overdub


def ask(stack, port, *routes):
    """Send all the requests at once, and return a function that reads the next answer."""
    client = stack.enter_context(socket.create_connection(("127.0.0.1", port), PATIENCE))
    client.sendall("".join(f"GET /{one} HTTP/1.1\r\nHost: a\r\n\r\n" for one in routes).encode())
    stream = stack.enter_context(client.makefile("rb"))

    def answer():
        assert b"200" in stream.readline()
        return json.loads(stream.read(int(parse_headers(stream)["Content-Length"])))

    return answer


def pipeline(stack, port):
    answer = ask(stack, port, "first", "second", "third")
    assert answer() and answer() and answer()


def long_polls(stack, port):
    assert not ask(stack, port, "idle")()["news"]
    poll = ask(stack, port, "poll")
    assert ask(stack, port, "post")() and poll()["news"]


def killing(stack, port):
    """One request is never answered."""
    ask(stack, port, "poll")
    answer = ask(stack, port, "idle", "first", "pid")
    assert answer() and answer()
    os.kill(answer()["pid"], signal.SIGKILL)


@pytest.mark.parametrize(
    ("visit", "bugs"),
    [
        (pipeline, {"second": "GET /second"}),
        (long_polls, {"poll": "GET /poll", "hasty": "GET /poll", "idle": "GET /idle"}),
        (killing, {"first": "GET /first"}),
    ],
)
def test_only_the_bug_fails(tmp_path, visit, bugs):
    studio, port, is_killed = Studio(tmp_path), free_port(), visit is killing
    command = sys.executable, "-S", PROGRAMS / "board.py", port
    how = {"stop": None, "status": 128 + signal.SIGKILL} if is_killed else {}
    with ExitStack() as stack, studio.serve(*command, ready=listening(port), **how) as take:
        visit(stack, port)

    def judge(change):
        changes = overdub.Changes.parse(env=f"CHANGE={change}")
        return overdub.replay(take, changes, cache=tmp_path, timeout=PATIENCE)

    report = judge("log")
    assert (report.verdict, report.reason) == ("same-output", None)
    for bug, request in bugs.items():
        report = judge(f"log {bug}")
        assert report.verdict == "different-output"
        assert [one.request for one in report.exchanges.changed] == [request]

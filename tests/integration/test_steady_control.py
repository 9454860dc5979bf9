"""A control vouches only for what it has repeated: two runs that fail alike prove nothing."""

import http.client
import json
import socket
import sys
from contextlib import closing

import pytest
from harness import PATIENCE, PROGRAMS, Studio, free_port, listening

import overdub


def visit(port, route):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as connection:
        connection.request("GET", "/login")
        pin = json.load(connection.getresponse())["pin"]
        connection.request("GET", f"/{route}/{pin}")
        with connection.getresponse() as response:
            assert response.status == 200 and response.read1()


@pytest.fixture
def desk(tmp_path):
    """Records one visit of a route, or a client that says nothing."""

    def record(route):
        studio, port = Studio(tmp_path), free_port()
        command = sys.executable, "-S", PROGRAMS / "desk.py", port
        with studio.serve(*command, ready=listening(port)) as take:
            if route:
                visit(port, route)
            else:
                with socket.create_connection(("127.0.0.1", port), PATIENCE) as client:
                    client.shutdown(socket.SHUT_WR)
                    assert not client.recv(1)

        def judge(change, only="clients"):
            changes = overdub.Changes.parse(env=f"CHANGE={change}")
            comparison = overdub.Comparison.parse(only)
            return overdub.replay(take, changes, comparison, cache=tmp_path, timeout=PATIENCE)

        return judge

    return record


@pytest.mark.parametrize("route", ["listing", "state", "secret", "stream"])
def test_bug_behind_a_login_that_the_control_fails(desk, route):
    assert desk(route)("log wrong").verdict in ("different-output", "inconclusive")


def test_file_that_the_control_fills_with_other_words(desk):
    assert desk("audit")("log wrong", "files").verdict in ("different-output", "inconclusive")


def test_duration_in_another_unit(desk):
    """No time passes within a steady exchange, so only the recorded order can show this."""
    judge = desk("timed")
    [changed] = judge("wrong").exchanges.changed
    assert changed.fields == ("body.milliseconds",)
    assert judge("log").verdict == "same-output"
    assert judge("log wrong").verdict in ("different-output", "inconclusive")


@pytest.mark.parametrize("route", ["login", None])
def test_added_greeting(desk, route):
    assert desk(route)("log banner").verdict == "different-output"


def test_ids_from_a_generator_that_is_seeded_otherwise(desk):
    judge = desk("tickets")
    assert judge("log seed").verdict == "same-output"
    for bug in ("reused", "mixed-up", "capitals", "late"):
        assert judge(f"log seed {bug}").verdict in ("different-output", "inconclusive"), bug
    assert judge("log wrong").verdict in ("different-output", "inconclusive")


def test_added_draw_takes_the_bytes_of_some_ids(desk):
    judge = desk("receipt")
    assert judge("log traced").verdict == "same-output"
    for bug in ("split", "traced split"):
        assert judge(f"log {bug}").verdict in ("different-output", "inconclusive"), bug


def test_wrong_hash_beside_its_own_salt(desk):
    assert desk("seal")("log wrong").verdict in ("different-output", "inconclusive")


def test_ids_and_times_in_logs_are_noise(desk):
    judge = desk("journal")
    assert judge("clock seed", only=()).verdict == "same-output"
    for bug in ("wrong", "split", "exposed"):
        assert judge(f"clock seed {bug}", only=()).verdict == "different-output", bug


def test_added_log_line_differs_only_in_its_stream(desk):
    report = desk("journal")("log", only=())
    assert [one.kind for one in report.outputs if not one.same] == ["stderr"]
    assert (report.exchanges.same, report.exchanges.changed) == (2, ())

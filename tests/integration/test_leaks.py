"""What a recording holds reaches no other user of the machine, and is not left lying about."""

import os
import re
import socket
import stat
import subprocess

import pytest
from harness import OVERDUB, PATIENCE, wait_until

from overdub.explorer.cluster import shared
from overdub.tools.service.jobs import Jobs

NOBODY = 65534


def first_answer(port, user):
    own = os.geteuid()
    os.seteuid(user)
    try:
        client = socket.socket()
    finally:
        os.seteuid(own)
    with client:
        client.settimeout(PATIENCE)
        client.connect(("127.0.0.1", port))
        try:
            client.sendall(b"$?#3f")
            return client.recv(1)
        except ConnectionError:
            return b""


@pytest.mark.skipif(os.geteuid(), reason="only root can be another user")
def test_debugger_port_serves_only_its_own_user(studio):
    command = [OVERDUB, "debug", studio.record("true").path, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(re.search(r":(\d+)'", server.stderr.readline())[1])
            assert first_answer(port, NOBODY) == b""
            assert first_answer(port, 0) == b"+"
        finally:
            server.terminate()


@pytest.mark.parametrize("earlier", [False, True])
def test_services_database_is_private_in_a_public_directory(tmp_path, earlier):
    if earlier:
        Jobs(tmp_path)
        (tmp_path / "jobs.sqlite").chmod(0o644)
    Jobs(tmp_path)
    assert {stat.S_IMODE(path.stat().st_mode) & 0o77 for path in tmp_path.iterdir()} == {0}


def test_shared_outputs_go_once_no_task_holds_them(tmp_path, monkeypatch):
    monkeypatch.setattr(shared, "IDLE", 0.01)
    held, left = (tmp_path / f"{shared.PREFIX}{name}" for name in ("held", "left"))
    with shared.holding(held):
        with shared.holding(held), shared.holding(left):
            (left / "spool").write_text("answers")
        wait_until(lambda: not left.exists())
        assert held.exists()
    wait_until(lambda: not held.exists())

"""Candidates and clusters that cannot be used are named, with the cause."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import PATIENCE

import overdub

NOBODY = 65534


@contextmanager
def unprivileged():
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)


@pytest.fixture
def releases(tmp_path, monkeypatch):
    """v1/app and v2/app, in the current directory."""
    monkeypatch.chdir(tmp_path)
    tmp_path.chmod(0o755)
    for name in ("v1", "v2"):
        Path(name).mkdir()
        Path(name).chmod(0o755)
        Path(name, "app").touch()
    yield
    (tmp_path / "v2").chmod(0o755)


@pytest.mark.parametrize("mode, pattern", [(0o000, "v*/app"), (0o000, "v2/app"), (0o111, "v*/a*")])
def test_release_that_cannot_be_read_is_not_passed_over(releases, mode, pattern):
    Path("v2").chmod(mode)
    candidates = overdub.candidates
    with pytest.raises(overdub.BadInput, match="look in v2: permission denied"), unprivileged():
        candidates([f"app={pattern}"])


def test_directory_need_not_be_listed_for_a_plain_name(releases):
    Path("v2").chmod(0o111)
    candidates = overdub.candidates
    with unprivileged():
        assert len(candidates(["app=v*/app"])) == 2


def test_swap_that_cannot_be_reached_is_not_called_missing(releases):
    Path("v2").chmod(0)
    parse = overdub.Changes.parse
    with pytest.raises(overdub.BadInput, match="v2/app: permission denied"), unprivileged():
        parse(["app=v2/app"])


def test_malformed_scheduler_address_leaves_no_client_open():
    script = """
import overdub
for address in ("foo://127.0.0.1:1", "tcp://127.0.0.1:port"):
    try:
        with overdub.open_cluster(address, 1):
            pass
    except overdub.BadInput as error:
        print(error)
        kept = error
"""
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, capture_output=True, text=True, timeout=2 * PATIENCE)
    assert (result.stdout.count("cannot reach a Dask scheduler"), result.stderr) == (2, "")

"""The C tests of tests/checked: the core and the replayer's world, under sanitizers."""

import re
import subprocess

import pytest
from checked_engine import ROOT, make

PROGRAMS = {"core.c": "core", "containers.c": "world", "world.c": "world"}
CASES = [
    (program, name)
    for source, program in PROGRAMS.items()
    for name in re.findall(r"(?m)^CASE\((\w+)\)", (ROOT / "tests/checked" / source).read_text())
]


@pytest.mark.parametrize("program, name", CASES)
def test_case(program, name):
    run = subprocess.run([make(program), name], capture_output=True, errors="replace")
    assert run.returncode == 0, run.stderr[-5000:]

"""Time travel in a recording that the kernel recorder made."""

import re
import subprocess

import pytest
from harness import OVERDUB, installed

import overdub
from overdub.tools.recording.recorder import Request, drain_command

pytestmark = pytest.mark.vm

SCRIPT = """set debug-file-directory /absent
history take add
continue
break add
reverse-continue
p amount
reverse-continue
p amount
delete
history search total > 100
p rounds
history goto 500
p amount
"""


def test_recording_runs_backwards_and_is_searched_and_traced(studio, build):
    installed("gdb")
    program = build("travel.c", "-O0", "-g")
    record = drain_command(Request([str(program), "count"], recorder="kernel"), "take")
    boot = subprocess.run(
        [OVERDUB, "vm", "--timeout", "3000", "--", *record],
        cwd=studio.folder,
        input="",
        capture_output=True,
        text=True,
    )
    assert boot.returncode == 0, boot.stderr
    assert overdub.Recording(studio / "take").facts.recorder == "kernel"

    session = studio.run(OVERDUB, "debug", "take", "--batch", "-x", studio.write("script", SCRIPT))
    values = re.findall(r"^\$\d+ = (.*)", session.stdout, re.MULTILINE)
    assert values == ["999", "998", "15", "500"], session.stdout + session.stderr

    assert studio.run(OVERDUB, "trace", "take", "--jobs=2", "-o", "profile").status == 0
    calls = re.findall(r"cfn=add\ncalls=(\d+)", (studio / "profile").read_text())
    assert sum(map(int, calls)) == 1000

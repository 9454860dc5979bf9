"""Counting instructions, in any number of intervals."""

import re
from contextlib import nullcontext

import pytest
from harness import OVERDUB, gcc

from overdub.explorer.cluster.tasks import InProcess
from overdub.explorer.travel import trace as tracer
from overdub.explorer.travel.callgrind import Named

LOOP = """
    .globl _start
    .type _start, @function
_start:
    mov $100, %ebx
1:  call leaf
    mov $110, %eax
    syscall
    dec %ebx
    jnz 1b
    mov $231, %eax
    xor %edi, %edi
    syscall
    .size _start, . - _start
    .type leaf, @function
leaf:
    nop
    ret
    .size leaf, . - leaf
    .section .note.GNU-stack, "", @progbits
"""


@pytest.fixture
def loop(studio):
    return studio.record(gcc(studio.write("loop.s", LOOP), studio / "loop", "-nostdlib", "-static"))


def costs(take, *events):
    named = Named(tracer.trace(take.recording, *events, jobs=1), take.recording)
    return {function.name: cost for function, cost in named.costs.items()}


def test_counts_are_exact(loop):
    assert costs(loop) == {"_start": 1 + 5 * 100 + 3, "leaf": 200}
    assert costs(loop, 10, 30) == {"_start": 5 * 20, "leaf": 2 * 20}


def test_the_command_writes_callgrinds_format_from_two_workers(studio, loop):
    assert studio.run(OVERDUB, "trace", loop.path, "--jobs=2", "-o", "out").status == 0
    text = (studio / "out").read_text()
    assert re.search(r"cfn=leaf\ncalls=100 0x\w+ 0\n0x\w+ 0 200\n", text)
    assert text.endswith("totals: 704\n")
    assert studio.run(OVERDUB, "trace", loop.path, "--from=9", "--to=9", "-o", "out").status == 2


@pytest.mark.parametrize(
    ("source", "case"),
    [
        ("travel.c", "threads"),
        ("travel.c", "processes"),
        ("travel.c", "exec"),
        ("spinning.c", "until_a_signal"),
    ],
)
def test_the_cuts_make_no_difference(studio, build, monkeypatch, source, case):
    monkeypatch.setattr(tracer, "open_cluster", lambda *_, **__: nullcontext(InProcess()))
    recording = studio.record(build(source), case).recording
    whole = tracer.trace(recording, jobs=1)
    assert whole.calls
    assert tracer.trace(recording, jobs=7) == whole


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_timeout_ends_the_trace(studio, jobs):
    take = studio.record("awk", "BEGIN { for (i = 0; i < 2e7; i++) total += i }")
    options = [f"--jobs={jobs}", "--timeout=0.5", "-o", "out"]
    result = studio.run(OVERDUB, "trace", take.path, *options)
    assert result.status == 125
    assert "timed out after 0.5 s" in result.stderr
    assert not (studio / "out").exists()

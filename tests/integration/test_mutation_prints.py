"""Added prints change nothing else, whatever the program does. See VERBOSE in programs/check.h."""

import pytest
from harness import cases, steady

SOURCES = ("inputs.c", "processes.c", "threads.c", "descriptors.c", "memory.c", "signals.c")


def replay_verbosely(studio, build, source, case):
    take = studio.record(build(source), case)
    swap = f"{build(source)}={build(source, '-DVERBOSE')}"
    replay = studio.mutate(take.path, swap=[swap], only=["stdout"])
    replay.require("argc > 1" in replay.stderr, "the added prints are missing")
    return take, replay


@pytest.mark.parametrize(("source", "case"), cases(*SOURCES))
def test_case_keeps_its_output(studio, build, source, case):
    take, replay = replay_verbosely(studio, build, source, case)
    assert replay.stdout == take.stdout
    assert replay.verdict == "same-output"


@pytest.mark.parametrize(("source", "case"), cases("spinning.c"))
def test_spinning_case_is_stopped_anew(studio, build, source, case):
    take, replay = replay_verbosely(studio, build, source, case)
    assert steady(replay.stdout) == steady(take.stdout)
    assert replay.report.exit.replayed == 0

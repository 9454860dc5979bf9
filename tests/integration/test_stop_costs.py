"""A forced stop logs the pages that were written, and no write is lost for that."""

import re

import pytest
from harness import cases

from overdub.tools.bench.processes import compile_source

HEAP = 32 << 20
CASES = [case for case in cases("big_heap.c") if "can_track" not in case.values]


@pytest.mark.parametrize(("source", "case"), CASES)
def test_a_stop_leaves_out_the_rest_of_the_heap(studio, build, source, case):
    take = studio.record(build(source), case)
    assert take.was_stopped
    studio.replay_exactly(take.path, take.stdout)
    if studio.run(build(source), "can_track").status:
        pytest.skip("this kernel does not track writes")
    # A moved mapping loses its protection.
    assert case in ("moved", "joined") or (take.path / "log").stat().st_size < HEAP / 8


def test_a_thread_that_wakes_goes_before_those_that_were_stopped(studio, tmp_path):
    take = studio.record(compile_source("large_heap", tmp_path), 1, 400_000_000)
    letters = {"clock_nanosleep": "w", "clock_gettime": "r", "stop": "s"}
    story = "".join(letters.get(event.name, "") for event in take.recording)
    waits = re.findall("w(s+)r", story)
    assert waits and sum(len(stops) > 1 for stops in waits) <= 1 + len(waits) // 10, story


def test_a_stopped_thread_does_not_cut_in_at_each_brief_call_of_another(studio, build):
    take = studio.record(build("convoy.c"), 200)
    assert 0 < sum(event.name == "stop" for event in take.recording) < 100
    studio.replay_exactly(take.path, take.stdout)

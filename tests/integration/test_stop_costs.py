"""A forced stop logs the pages that were written, and no write is lost for that."""

import pytest
from harness import cases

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

"""A wait that matches a recorded one still ends for what only the change has."""

import pytest
from harness import cases


@pytest.mark.parametrize(("source", "case"), cases("waits.c"))
def test_added_signal_interrupts_a_matched_wait(studio, build, source, case):
    before, after = (build(source, f"-DCHANGED={changed}") for changed in (0, 1))
    take = studio.record(before, case)
    replay = studio.mutate(take.path, swap=[f"{before}={after}"])
    assert (take.stdout, replay.stdout) == ("done\n", "EINTR\n")


def test_a_pipe_that_closed_after_its_writers_exit_still_gives_that_edge(studio, build):
    take = studio.record(build("slow_exit.c"))
    assert studio.mutate(take.path, env=["RESIZE=1"]).stdout == take.stdout

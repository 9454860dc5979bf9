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


@pytest.mark.parametrize(
    ("naps", "seconds", "verdict", "failure"),
    [
        (1, 300, "same-output", None),
        (1, 10**9, "inconclusive", "only sleeps and waits"),
        (10**6, 86400, "inconclusive", "only sleeps and waits"),
    ],
)
def test_long_wait_beside_a_ticker_ends(studio, build, naps, seconds, verdict, failure):
    before, after = (build("long_wait.c", f"-DNAPS={n}", f"-DSECONDS={seconds}") for n in (0, naps))
    replay = studio.replay(studio.record(before).path, swap=[f"{before}={after}"])
    assert replay.verdict == verdict
    assert failure in replay.report.reason if failure else replay.stdout == "done\n"

"""Timers, signals and processes that a change adds or alters behave as they do on Linux."""

import pytest
from harness import Studio, cases


@pytest.mark.parametrize(("source", "case"), cases("process_outcomes.c"))
def test_replay_agrees_with_a_real_run(studio, build, tmp_path_factory, source, case):
    before, after = (build(source, f"-DCHANGED={changed}") for changed in (0, 1))
    real = Studio(tmp_path_factory.mktemp("real")).run(after, case)
    assert (real.status, real.stderr) == (0, "")
    take = studio.record(before, case)
    assert take.stdout != real.stdout, "the change makes no difference"

    replay = studio.mutate(take.path, swap=[f"{before}={after}"])
    assert (replay.stdout, replay.stderr) == (real.stdout, "")
    assert (replay.verdict, replay.report.exit.replayed) == ("different-output", 0)

"""A bug in the replayer, or a damaged plan, is reported as that: it never becomes a verdict."""

import os
import sys

import pytest
from checked_engine import make, substitute

from overdub.abi.plan import Plan, Step
from overdub.explorer.engine import driver


@pytest.mark.parametrize("env", [[], ["UNUSED=1"]], ids=["exact", "changed"])
@pytest.mark.parametrize(
    "bug, words",
    [
        (1001, "broken.c:17: size != 1001 does not hold"),
        (1002, "signal 11 at 0x0"),
        (1003, "signal 11 at 0x6f"),
        (1004, "it uses memory that is not allocated"),
    ],
    ids=["assertion", "call", "store", "freed"],
)
def test_bug_in_the_replayer(studio, monkeypatch, env, bug, words):
    substitute(monkeypatch, make("broken-replayer"))
    take = studio.record(sys.executable, "-IS", "-c", f"import posix; posix.getrandom({bug})")
    report = studio.replay(take.path, env=env).report
    assert report.verdict == "inconclusive" and report.exit.replayed is None
    assert "internal error in the replayer" in report.reason and words in report.reason


def test_steps_of_an_ended_task_do_not_use_its_descriptors(studio, build, checked):
    """This crashed a changed `go test`."""
    replay = studio.replay(studio.record(build("early_end.c")).path, env=["EARLY=1"])
    replay.require(replay.verdict == "different-output", "the crash is not reported")
    assert replay.stdout == "-6\n"


@pytest.mark.parametrize(
    "field, words",
    [
        ("next", "step 1 is not its task's next"),
        ("next_input", "step 0 names a step out of place"),
        ("object", "step 0 names no object"),
        ("link_count", "step 0 reaches past the last"),
    ],
)
def test_damaged_plan(studio, monkeypatch, field, words):
    def build_and_damage(recording, fd, progress, build=driver.build_plan):
        plan = build(recording, fd, progress)
        os.pwrite(fd, b"\xff" * 4, Plan.SIZE + Step.offset_of(field))
        return plan

    monkeypatch.setattr(driver, "build_plan", build_and_damage)
    report = studio.replay(studio.record("true").path).report
    assert report.verdict == "inconclusive"
    assert report.reason == f"the plan of the replay is damaged: {words}"

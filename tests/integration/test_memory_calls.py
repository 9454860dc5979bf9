"""Seeded runs of memory calls agree natively, recorded, replayed, and replayed with a change.

OVERDUB_SEEDS=500 runs more of them.
"""

import os

import pytest

SEEDS = range(int(os.environ.get("OVERDUB_SEEDS", "6")))
STEPS = 150


@pytest.mark.parametrize("seed", SEEDS)
def test_all_runs_agree(studio, build, seed):
    studio.write("constant", "".join(letter * 4096 for letter in "abcde"))
    command = [build("memory_calls.c"), seed, STEPS]
    alone = studio.run(*command)
    assert (alone.status, alone.stderr) == (0, "")
    take = studio.record(*command, check=seed % 2 == 0)
    assert take.stdout.splitlines() == alone.stdout.splitlines()
    replay = studio.replay(take.path)
    assert replay.stdout.splitlines() == alone.stdout.splitlines(), replay.report.reason
    assert replay.verdict == "identical"
    changed = studio.replay(take.path, env=["HARMLESS=1"], output=studio / "saved")
    assert changed.stdout.splitlines() == alone.stdout.splitlines(), changed.report.reason
    assert changed.verdict == "same-output"
    studio.replay_exactly(studio / "saved", alone.stdout)

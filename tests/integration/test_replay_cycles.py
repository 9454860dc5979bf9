"""The concurrent cases, recorded and replayed over and over. `make cycles` runs 1,000."""

import itertools
import os
import shutil

from harness import cases

CYCLES = int(os.environ.get("OVERDUB_CYCLES", "10"))
SOURCES = ("threads.c", "memory.c", "processes.c", "signals.c", "descriptors.c", "spinning.c")
MODES = ({}, {"chaos": True}, {"check": True}, {"chaos": True, "check": True})


def test_no_cycle_diverges(studio, build):
    """A recording that diverged stays in the test's folder."""
    rounds = itertools.cycle(itertools.product(MODES, cases(*SOURCES)))
    diverged = []
    for mode, parameter in itertools.islice(rounds, CYCLES):
        source, case = parameter.values
        take = studio.record(build(source), case, **mode)
        try:
            replay = studio.replay_exactly(take.path, take.stdout)
        except AssertionError as error:
            diverged.append(f"{parameter.id} {mode}: {error}")
        else:
            shutil.rmtree(take.path)
            shutil.rmtree(replay.export, ignore_errors=True)
    assert not diverged, "\n".join(diverged)

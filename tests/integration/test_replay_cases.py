"""Each small case behaves under the recorder as it does alone, and then replays exactly.

Without chaos, the replay also compares all memory at every call.
"""

import pytest
from harness import cases, steady

SOURCES = (
    "inputs.c",
    "processes.c",
    "threads.c",
    "descriptors.c",
    "memory.c",
    "signals.c",
    "spinning.c",
    "interfaces.c",
    "surroundings.c",
)


@pytest.mark.parametrize("chaos", [False, True], ids=["checked", "chaos"])
@pytest.mark.parametrize(("source", "case"), cases(*SOURCES))
def test_case(studio, build, source, case, chaos):
    alone = studio.run(build(source), case)
    assert (alone.status, alone.stderr) == (0, "")
    assert alone.stdout
    take = studio.record(build(source), case, chaos=chaos, check=not chaos)
    assert steady(take.stdout) == steady(alone.stdout)
    assert not take.recording.warnings
    studio.replay_exactly(take.path, take.stdout)


def test_spinning_threads_are_stopped_by_force(studio, build):
    assert studio.record(build("spinning.c"), "threads").was_stopped

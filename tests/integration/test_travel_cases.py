"""Every small case runs in the stepper as recorded, and steps forwards and back again.

OVERDUB_TEST_TRAVEL=all takes all cases and each of their processes, and not just a sample.
"""

import os

import pytest
from harness import cases
from test_replay_cases import SOURCES
from travel_rig import bind_now, run_to_end, travelling, wander  # noqa: F401

THOROUGH = os.environ.get("OVERDUB_TEST_TRAVEL") == "all"


@pytest.mark.parametrize(("source", "case"), cases(*SOURCES)[:: 1 if THOROUGH else 3])
def test_case(studio, build, source, case):
    take = studio.record(build(source), case)
    with travelling(take.path) as timeline:
        run_to_end(timeline)
        assert take.stdout.startswith(timeline.printed.decode())
        assert timeline.status == 0
        assert wander(timeline, case, visits=3, steps=25)
    pids = dict.fromkeys(task.pid for task in take.recording.tasks if task.event_count > 1)
    for pid in list(pids)[1 : 4 if THOROUGH else 2]:
        with travelling(take.path, pid=pid) as timeline:
            assert timeline.halt.pid == pid
            run_to_end(timeline)
            if timeline.end.tick > timeline.begin.tick:
                wander(timeline, case, visits=2, steps=25)

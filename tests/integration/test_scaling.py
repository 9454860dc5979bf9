"""The replayer's work grows as the program's does, and it keeps nothing of what has ended.

Work is a count of accesses to memory, so no test here depends on the machine's speed.
"""

from typing import NamedTuple

import pytest
from checked_engine import ASKS_FOR_COST, Cost
from harness import cases

pytestmark = pytest.mark.usefixtures("checked")

FEW, MANY = 250, 1000
LOGARITHM = 1.1
"""By how much n log n may outgrow n between the two."""
INDEXES = 48
"""Bytes for each recorded task or object, in the arrays that its number indexes."""
PLANNED = 4096
"""Bytes of the plan for each, at most. A thread's stacks are hundreds of times that."""


class Gap(NamedTuple):
    ways: str
    reason: str


GAPS = {
    "brief_pipes": Gap("exact matched", "closed pipes of the recording are kept"),
    "brief_sockets": Gap("exact matched", "closed sockets of the recording are kept"),
    "many_threads": Gap("matched added", "a wake looks at every task"),
}


def record(studio, program, name, count):
    return studio.record("env", f"COUNT={count}", program, name, status=ASKS_FOR_COST).path


@pytest.mark.parametrize("way", ["exact", "matched", "added"])
@pytest.mark.parametrize("source, name", cases("crowds.c"))
def test_cost(request, studio, build, source, name, way):
    if way in (gap := GAPS.get(name, Gap("", ""))).ways:
        request.applymarker(pytest.mark.xfail(reason=gap.reason))
    program = build(source)

    def cost(count):
        path = record(studio, program, name, 0 if way == "added" else count)
        command = ["env", f"COUNT={count}", program, name] if way == "added" else []
        changes = {} if way == "exact" else {"env": ["UNUSED=1"], "command": command}
        replay = studio.replay(path, **changes)
        replay.require(replay.verdict != "inconclusive", "the replay has no verdict")
        return Cost.of(replay)

    none, few, many = map(cost, (0, FEW, MANY))
    growth = (many.accesses - none.accesses) / (few.accesses - none.accesses)
    print(f"{growth=:.1f}", none, few, many)
    assert growth < MANY / FEW * LOGARITHM
    if name.startswith("brief"):
        assert many.shared - few.shared <= (MANY - FEW) * INDEXES
        assert many.private - few.private <= (MANY - FEW) * PLANNED

"""Counts of instructions and calls, and how those of neighbouring intervals are joined."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from overdub.abi.debug import IN_FILE, OFFSET_BITS, Tally, TallyKind

_TALLY = Tally.layout_of("kind", "task", "place", "target", "count", "cost", "stack")


class Place(NamedTuple):
    """Where code lies: in a stored file, or with file 0, at an address."""

    file: int
    offset: int

    @classmethod
    def of(cls, packed: int) -> "Place":
        if packed < IN_FILE:
            return cls(0, packed)
        return cls(*divmod(packed - IN_FILE, 1 << OFFSET_BITS))


Call = tuple[Place, Place]
"""The calling instruction, and the first that it leads to."""


@dataclass
class Profile:
    instructions: Counter[Place] = field(default_factory=Counter)
    """How often each ran."""
    calls: Counter[Call] = field(default_factory=Counter)
    call_costs: Counter[Call] = field(default_factory=Counter)
    """The instructions that ran under each."""
    warnings: list[str] = field(default_factory=list)

    def add_calls(self, call: Call, count: int, cost: int) -> None:
        self.calls[call] += count
        self.call_costs[call] += cost


class _Frame(NamedTuple):
    call: Call
    stack: int
    start: int


def join(intervals: Iterable[bytes]) -> Profile:
    """Each holds one interval's od_tallies. The result does not depend on where they were cut."""
    profile = Profile()
    packed: Counter[int] = Counter()
    stacks: defaultdict[int, list[_Frame]] = defaultdict(list)
    elapsed: Counter[int] = Counter()
    for tallies in intervals:
        opened: list[tuple[int, _Frame]] = []
        for kind, task, place, target, count, cost, stack in _TALLY.iter_unpack(tallies):
            if kind == TallyKind.INSTRUCTION:
                packed[place] += count
            elif kind == TallyKind.CALL:
                profile.add_calls((Place.of(place), Place.of(target)), count, cost)
            elif kind == TallyKind.RISE:
                while stacks[task] and stacks[task][-1].stack < stack:
                    frame = stacks[task].pop()
                    profile.add_calls(frame.call, 1, elapsed[task] + cost - frame.start)
            elif kind == TallyKind.OPEN:
                call = Place.of(place), Place.of(target)
                opened.append((task, _Frame(call, stack, elapsed[task] + cost)))
            else:
                elapsed[task] += cost
        for task, frame in reversed(opened):
            stacks[task].append(frame)
    for task, frames in stacks.items():
        for frame in frames:
            profile.add_calls(frame.call, 1, elapsed[task] - frame.start)
    profile.instructions.update({Place.of(place): count for place, count in packed.items()})
    return profile

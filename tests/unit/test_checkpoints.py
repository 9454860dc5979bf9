"""Which checkpoints are kept, with an engine that only counts."""

import errno
from itertools import pairwise

from overdub.abi.control import Do, Obeyed
from overdub.explorer.engine.checkpoints import Checkpoints, Policy


class Engine:
    """Each checkpoint could hold 100 bytes, and does hold 10."""

    def __init__(self, capacity=1000):
        self.slots, self.capacity = set(), capacity

    def direct(self, what, slot=0, room=0, fds=()):
        assert (slot in self.slots) == (what is not Do.SAVE)
        self.answer = Obeyed(size=10)
        if what is Do.DROP:
            self.slots.remove(slot)
        elif what is Do.SAVE and (room < 100 or len(self.slots) == self.capacity):
            self.answer = Obeyed(error=errno.EFBIG if room < 100 else errno.ENOMEM)
        elif what is Do.SAVE:
            self.slots.add(slot)
            self.answer = Obeyed(size=100)

    def obeyed(self):
        return self.answer


def fill(engine, saves, **policy):
    checkpoints = Checkpoints(Policy(**{"memory": 1 << 30, "count": 999, "spacing": 0} | policy))
    for position in range(saves):
        assert checkpoints.save(engine, position, lambda: None, pinned=not position)
    assert {kept.slot for kept in checkpoints} == engine.slots
    return checkpoints


def test_going_back_costs_about_as_much_as_the_distance():
    places = [kept.position for kept in fill(Engine(), 1000, count=16)]
    assert (len(places), places[0], places[-1]) == (16, 0, 999)
    assert all(later - earlier <= 3 * (1000 - later) for earlier, later in pairwise(places))


def test_what_they_hold_counts_and_not_what_they_could():
    assert 25 <= len(fill(Engine(), 100, memory=300)) <= 30


def test_a_strict_budget_has_room_for_all_that_the_latest_could_hold():
    assert 15 <= len(fill(Engine(), 100, memory=300, strict=True)) <= 21


def test_one_that_passes_the_budget_alone_is_kept_unless_that_is_strict():
    assert len(fill(Engine(), 5, memory=5)) == 2
    engine, strict = Engine(), Checkpoints(Policy(memory=5, count=9, spacing=0, strict=True))
    assert (strict.save(engine, 0, lambda: None), engine.slots) == (None, set())


def test_others_give_way_for_lack_of_memory_but_not_for_lack_of_room():
    engine = Engine(capacity=4)
    checkpoints = fill(engine, 20)
    assert (checkpoints.save(engine, 20, lambda: None, room=1), len(checkpoints)) == (None, 4)

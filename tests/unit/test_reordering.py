"""The moves that the search for a parallel recording's order proposes, and those that it keeps."""

from itertools import pairwise

from overdub.explorer.search.reordering import Faults, Reordering, Site

SECOND = 10**9
A, B, C = (Site(n * SECOND, n * SECOND + 1000, n) for n in (1, 2, 3))


def moved(shifts):
    assert all(one.end < other.start for one, other in pairwise(shifts))
    return {one.task: one.seed for one in shifts}


def test_nothing_is_tried_without_a_fault():
    assert Reordering(Faults()).propose() is None


def test_misses_are_tried_together_and_each_keeps_the_move_that_ended_it():
    order = Reordering(Faults(frozenset({A, B})))
    assert moved(order.propose()) == {1: 0, 2: 0}
    order.learn(Faults(frozenset({B})))
    assert moved(order.propose()) == {1: 0, 2: 1}
    assert order.in_vain == 0
    order.learn(Faults(frozenset({B})))
    assert order.in_vain == 1


def test_nothing_behind_a_slip_is_tried_until_it_is_put_off():
    order = Reordering(Faults(frozenset({C}), [A, B]))
    assert moved(order.propose()) == {1: 0}
    order.learn(Faults(frozenset({C}), [B]))
    assert moved(order.propose()) == {1: 0, 2: 0}


def test_move_that_brings_an_earlier_slip_is_dropped():
    order = Reordering(Faults(slips=[B]))
    order.propose()
    order.learn(Faults(slips=[A]))
    assert moved(order.propose()) == {2: 1}

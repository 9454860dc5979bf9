"""The policy: which event a call takes at first, given what lies in the way."""

import random
from itertools import count, repeat

import pytest
from model_engine import find_candidates

from overdub.abi.divergence import MAX_CANDIDATES, CallSummary, EventSummary
from overdub.abi.divergence import CallTraits as Does
from overdub.abi.divergence import EventTraits as Is
from overdub.abi.tuning import FAR, FEW, LOST, NEAR, REACH, SPINNING
from overdub.explorer.search.divergence import ADD, offered, ranked

PLAIN, KEY = 0, 7
SAME = Is.ALIKE | Is.SAME
COMMON = 1000


def diverge(traits, events, streak=0, occurrences=COMMON, agrees=False):
    keys = (KEY if agrees else KEY + 1,) * FEW
    call = CallSummary(1, 0, traits, occurrences, streak, keys)
    return find_candidates(call, map(EventSummary, count(1), repeat(KEY), events))


def taken(*arguments, **facts):
    """The index of the event, or None if the call is added."""
    divergence = diverge(*arguments, **facts)
    choice = ranked(divergence)[0]
    return None if choice == ADD else divergence.candidates[choice - 1].position - 1


@pytest.mark.parametrize(
    ("call", "reach"),
    [(PLAIN, REACH), (Does.DISTINCT, NEAR), (Does.STARTS_TASK, NEAR), (Does.READS_CLOCK, 0)],
)
def test_call_deletes_as_much_as_its_reach(call, reach):
    assert taken(call, [PLAIN] * reach + [SAME]) == reach
    assert taken(call, [PLAIN] * (reach + 1) + [SAME]) is None


def test_other_contents_replace_only_the_next_event_and_lose_to_the_same_ones():
    assert taken(PLAIN, [Is.ALIKE]) == 0
    assert taken(PLAIN, [PLAIN, Is.ALIKE]) is None
    assert taken(PLAIN, [Is.ALIKE, SAME]) == 1


def test_weightless_events_cost_nothing():
    assert taken(Does.READS_CLOCK, [Is.WEIGHTLESS] * 500 + [SAME]) == 500


def test_added_calls_that_agree_with_the_log_extend_the_reach():
    events = [PLAIN] * 2000 + [SAME]
    assert taken(PLAIN, events, streak=FEW) is None
    assert taken(PLAIN, events, streak=FEW, agrees=True) == 2000


def test_barrier_outweighs_a_distinct_call():
    assert taken(Does.DISTINCT, [Is.BARRIER, SAME]) is None


def test_call_that_would_wait_takes_the_nearest_candidate():
    events = [Is.AWAITED, *[PLAIN] * 900, Is.ALIKE, SAME]
    assert taken(Does.WOULD_WAIT, events) == 901


@pytest.mark.parametrize(
    ("call", "way", "stake"),
    [
        pytest.param(PLAIN, [Is.CONNECTION], SPINNING, id="getpid-past-a-connection"),
        pytest.param(PLAIN, [Is.WORK, Is.OUTSIDE_SIGNAL], SPINNING, id="signal-after-work"),
        pytest.param(Does.POLLS, [Is.CONNECTION], LOST, id="poll-past-a-connection"),
        pytest.param(Does.POLLS | Does.WOULD_WAIT, [Is.OWED], SPINNING, id="owed-answer"),
        pytest.param(PLAIN, [Is.AWAITED], LOST, id="input"),
        pytest.param(Does.STANDS_IN, [Is.AWAITED], SPINNING, id="input-of-an-idle-log"),
        pytest.param(Does.LOCKS, [PLAIN], LOST, id="futex"),
        pytest.param(Does.READS_CLOCK, [Is.STOP_AHEAD], LOST, id="clock-before-a-stop"),
        pytest.param(Does.WRITES, [Is.STOP_AHEAD], LOST, id="print-before-a-stop"),
        pytest.param(Does.MOVES_ON, [Is.RESERVED], SPINNING, id="reserved-clone"),
    ],
)
def test_no_likeness_outweighs_a_stake(call, way, stake):
    call, events = call | Does.DISTINCT, [*way, *[Is.TRIVIAL] * FEW, SAME]
    assert not offered(diverge(call, events, streak=stake - 1, agrees=True))
    assert taken(call, events, streak=stake, agrees=True) == len(events) - 1


@pytest.mark.parametrize(
    ("call", "event"),
    [
        pytest.param(Does.LOCKS, Is.TRIVIAL, id="wake-past-a-dropped-clock-read"),
        pytest.param(Does.MOVES_ON, Is.CONNECTION, id="connection-left-behind"),
        pytest.param(PLAIN, Is.OUTSIDE_SIGNAL, id="signal-that-ends-no-work"),
        pytest.param(Does.MOVES_ON, Is.STOP_AHEAD, id="computing-that-is-gone"),
    ],
)
def test_nothing_is_at_stake(call, event):
    assert taken(call, [event, SAME]) == 1


def test_randomness_past_a_connection_is_added_but_stays_on_offer():
    divergence = diverge(Does.DRAWS, [Is.CONNECTION, SAME])
    assert ranked(divergence) == [ADD, 1]
    assert divergence.candidates[0].drops_connection


def test_thread_does_not_take_its_next_jobs_event_before_that_request():
    assert taken(PLAIN, [Is.REST, SAME | Is.AFTER_REQUEST]) is None
    assert taken(PLAIN, [Is.REST, SAME]) == taken(PLAIN, [PLAIN, SAME | Is.AFTER_REQUEST]) == 1


@pytest.mark.parametrize(("occurrences", "horizon"), [(COMMON, NEAR), (1, FAR)])
def test_endless_log_is_read_only_to_the_horizon(occurrences, horizon):
    read = count()
    diverge(PLAIN, (PLAIN for _ in read), occurrences=occurrences)
    assert next(read) == horizon + 1


def test_equal_shapes_share_a_signature():
    near, like, far = (diverge(PLAIN, [PLAIN] * n + [SAME]).signature for n in (17, 20, 40))
    assert near == like != far


def test_any_window_gives_few_candidates_in_order():
    chance = random.Random(0)
    for _ in range(300):
        keys = tuple(chance.choices([1, 2], k=FEW))
        call = CallSummary(1, 0, chance.getrandbits(len(Does)), 1, 2**32 - 1, keys)
        kinds = [Is.ALIKE] * 20 + [SAME, *Is]
        events = [EventSummary(n, chance.choice(keys), chance.choice(kinds)) for n in range(1, 99)]
        divergence = find_candidates(call, events)
        assert 0 < divergence.candidate_count <= MAX_CANDIDATES
        positions = [each.position for each in offered(divergence)]
        assert positions == sorted(set(positions))

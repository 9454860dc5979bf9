"""The search, with the replayer's own policy and lists of calls for programs."""

from itertools import pairwise

import pytest
from model_engine import CLOCK, OPEN, READ, STAT, WRITE, Call, Engine, measure, optimum, planted

from overdub.abi.divergence import Candidate, Divergence
from overdub.explorer.model.report import EventCounts
from overdub.explorer.search.divergence import cost
from overdub.explorer.search.log import SearchLog
from overdub.explorer.search.search import Budget, RunEnd, search


def requests(count, *calls):
    """Each request is a read, then `calls`, with its number in their contents."""
    return [
        call
        for n in range(count)
        for call in [
            Call(READ, "socket"),
            *(Call(c.number, c.target, c.contents.format(n)) for c in calls),
        ]
    ]


@pytest.mark.parametrize("edits", [1, 3, 12])
def test_planted_edits_give_a_valid_alignment_that_can_be_repeated(edits):
    for seed in range(100):
        log, program = planted(seed, edits)
        found = search(Engine(log, program))
        pairs, counts = found.outcome.result, found.outcome.counts
        assert found.outcome.finished
        assert all(a < c and b < d for (a, b), (c, d) in pairwise(pairs))
        assert all(log[a].key == program[b].key for a, b in pairs)
        assert counts.matched == sum(log[a] == program[b] for a, b in pairs)
        assert (counts.deleted, counts.added) == (len(log) - len(pairs), len(program) - len(pairs))
        assert cost(counts) >= optimum(log, program)
        assert search(Engine(log, program)) == found


def test_cost_is_close_to_the_optimum():
    optimal, mean_excess, _, runs = measure(edits=3, seeds=200)
    assert optimal > 0.8 and mean_excess < 0.01 and runs < 1.5


REPLY, STAMP = Call(WRITE, "socket", "reply {}"), Call(CLOCK)
OLD_LINE, NEW_LINE = Call(WRITE, "log", "old {}"), Call(WRITE, "log", "new {}")


@pytest.mark.parametrize(
    "before, after, changes",
    [
        ([REPLY, OLD_LINE], [REPLY, NEW_LINE], {"replaced": 3000}),
        ([REPLY, OLD_LINE], [NEW_LINE, REPLY, OLD_LINE], {"added": 3000}),
        ([OLD_LINE, REPLY], [REPLY], {"deleted": 3000}),
        ([REPLY, STAMP], [STAMP, NEW_LINE, REPLY, STAMP], {"added": 6000}),
    ],
)
def test_change_in_every_request_takes_one_run_and_few_trips(before, after, changes):
    log = requests(3000, *before)
    found = search(Engine(log, requests(3000, *after)))
    matched = len(log) - changes.get("replaced", 0) - changes.get("deleted", 0)
    assert found.outcome.counts == EventCounts(matched=matched, **changes)
    assert found.statistics["runs"] == 1
    assert found.statistics["trips"] < 15 and found.statistics["nodes"] < 15


def test_loop_of_prints_that_never_pays_still_becomes_a_rule():
    log = [Call(STAT, "a"), Call(WRITE, "log", "done")]
    found = search(Engine(log, [Call(WRITE, "log", str(n)) for n in range(5000)] + log))
    assert found.outcome.counts == EventCounts(matched=2, added=5000)
    assert found.statistics["trips"] < 100


def moved_up(count):
    """Each request now begins with the call that it used to end with."""
    steps, moved = [Call(STAT, name) for name in "abcde"], Call(STAT, "moved")
    return Engine(requests(count, *steps, moved), requests(count, moved, *steps))


def test_regret_turns_a_match_into_an_addition_everywhere():
    found = search(moved_up(500))
    assert found.outcome.counts == EventCounts(matched=3000, added=500, deleted=500)
    assert found.statistics["runs"] == 2


def test_clock_read_after_a_removed_call_gets_its_recorded_value():
    log = [Call(STAT, "a"), STAMP, Call(OPEN, "b")]
    assert search(Engine(log, log[1:])).outcome.result == [(1, 0), (2, 1)]


def test_stuck_run_backtracks():
    log = [Call(STAT, "a"), Call(WRITE, "lock", "old"), Call(OPEN, "b")]
    vital = Call(WRITE, "lock", "new")
    found = search(Engine(log, [vital, log[2]], vital=[vital]))
    assert found.outcome.finished
    assert found.statistics["runs"] == 2


def test_rising_cost_backtracks():
    body = [Call(OPEN, f"file {n}") for n in range(40)]
    moved = Call(OPEN, "moved")
    engine = Engine([*body, moved], [moved, *body])

    def without_regrets(advisor):
        advisor.regret = lambda signature: None
        return engine(advisor)

    assert search(without_regrets).outcome.counts == EventCounts(matched=40, added=1, deleted=1)


def test_new_code_alone_is_no_reason_to_backtrack():
    log = requests(5, REPLY)
    program = [NEW_LINE, *log[:4], *(Call(OPEN, f"module {n}") for n in range(500)), *log[4:]]
    assert search(Engine(log, program)).statistics["runs"] == 1


def scripted(*outcomes):
    """A runner that meets ten divergences, regrets each, and ends as the next outcome says."""
    remaining = iter(outcomes)

    def run(advisor):
        for signature in range(10):
            divergence = Divergence(signature, candidate_count=1, candidates=(Candidate(),))
            advisor.decide(divergence, EventCounts())
            advisor.regret(signature)
        return next(remaining)

    return run


def test_budget_bounds_a_hopeless_search_and_the_furthest_run_is_kept():
    outcomes = [RunEnd(n, EventCounts(matched=n), finished=False) for n in (1, 9, 2)]
    found = search(scripted(*outcomes), Budget(rescues=2))
    assert found.outcome.result == 9
    assert found.statistics["unexplored"] > 0


def test_timeout_ends_the_search_and_keeps_the_finished_run():
    finished = RunEnd("first", EventCounts(matched=5, deleted=5), finished=True)
    late = RunEnd("late", EventCounts(matched=9), finished=False, retry=False)
    assert search(scripted(finished, late)).outcome is finished


def test_void_run_is_not_kept_though_it_got_further():
    stuck = RunEnd("stuck", EventCounts(matched=1), finished=False)
    void = RunEnd("void", EventCounts(matched=9), finished=False, retry=False, void=True)
    assert search(scripted(stuck, void)).outcome is stuck


def test_long_recording_gets_one_improvement():
    outcome = RunEnd(None, EventCounts(matched=10**6, deleted=5), finished=True)
    assert search(scripted(*[outcome] * 9)).statistics["runs"] == 2


def test_log_shows_where_a_better_run_left_the_first():
    log = SearchLog()
    found = search(moved_up(500), log=log)
    graph = log.to_json()
    first, chosen = graph["runs"][0], graph["runs"][graph["chosen"]]
    assert len(graph["runs"]) == found.statistics["runs"]
    assert chosen["cost"] == found.statistics["cost"] < first["cost"]
    assert (chosen["state"], chosen["parent"], chosen["fork"]) == ("finished", 0, 0)
    forks = [run["decisions"][0] for run in (first, chosen)]
    assert [fork["choices"][fork["chosen"]]["action"] for fork in forks] == ["match", "add"]
    assert forks[0]["call"] == "stat"

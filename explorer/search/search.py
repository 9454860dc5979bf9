"""Best-first search for the replay of a changed program that is closest to the recording.

The replayer continues in place with the best estimate at each divergence, so the usual search is
one run. The decisions form a tree, and each other choice at a doubted decision is a branch that
a later run can take. docs/search.md explains when that happens.
"""

import heapq
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from overdub.abi.control import Reply
from overdub.abi.divergence import CallTraits, Divergence
from overdub.abi.tuning import COST_EDIT, COST_MATCH, EVENT_BUDGET, IMPROVEMENTS, RESCUES
from overdub.explorer.model.report import EventCounts
from overdub.explorer.search.attempt import Attempt, Decision, Route, Trouble, consumed, slump
from overdub.explorer.search.divergence import ADD, cost, estimates, ranked
from overdub.explorer.search.log import SearchLog

if TYPE_CHECKING:
    import networkx as nx

R_co = TypeVar("R_co", covariant=True)
R = TypeVar("R")

_ROOT = 0
_REGRET_GAIN = 2 * COST_EDIT - COST_MATCH
"""What one regretted call would gain as a match, in place of an addition and a deletion."""


class Advisor(Protocol):
    """Answers the replayer during one run."""

    def decide(self, divergence: Divergence, counts: EventCounts) -> Reply | None:
        """Return the reply, or None to give this run up."""

    def regret(self, signature: int) -> None:
        """Note that a call would have matched, had `signature` been decided otherwise."""

    def would_repeat(self, decisions: Sequence[Decision]) -> bool:
        """Say whether it would begin with these decisions, if it met their divergences."""

    def resume(
        self, decisions: Sequence[Decision], regrets: Iterable[int], counts: EventCounts
    ) -> None:
        """Take over a beginning that it would repeat, and go on where that reached `counts`."""


@dataclass(frozen=True)
class RunEnd(Generic[R_co]):
    """How a run ended. `result` is the runner's own."""

    result: R_co
    counts: EventCounts
    finished: bool
    retry: bool = True
    """False if no other decisions can help, as after a timeout."""
    void: bool = False
    """Whether any other run is of more use, however far this one got."""


class Runner(Protocol[R_co]):
    def __call__(self, advisor: Advisor, /) -> RunEnd[R_co]:
        """Replay from the start or from a checkpoint, asking `advisor` at each divergence."""


@dataclass(frozen=True)
class Budget:
    rescues: int = RESCUES
    """Further runs while none has finished."""
    improvements: int = IMPROVEMENTS
    """Further runs that look for a cheaper replay than a finished one."""
    events: int = EVENT_BUDGET
    """Once this many events have been replayed, only a first improvement is still tried."""


@dataclass(frozen=True)
class Found(Generic[R_co]):
    outcome: RunEnd[R_co]
    """The cheapest finished run, or else the one that got furthest."""
    statistics: dict[str, int]


def search(runner: Runner[R], budget: Budget = Budget(), log: SearchLog | None = None) -> Found[R]:
    """Run until nothing is in doubt or the budget is spent. Equal runs favour the earlier."""
    tree, log = _Tree(), log or SearchLog()
    run = best_run = Attempt(Route())
    log.began(run)
    outcome = best = runner(run)
    log.ended(outcome.counts, outcome.finished, best_run)
    runs, decisions, events, improvements = 1, len(run.decisions), consumed(outcome.counts), 0

    def may_go_on() -> bool:
        if not best.finished:
            return runs <= budget.rescues
        return improvements < budget.improvements and (events < budget.events or not improvements)

    tree.grow(run, outcome, doubt=True)
    while outcome.retry and may_go_on() and (route := tree.pop(best)):
        improvements += best.finished
        run = Attempt(route, rival=best.counts if best.finished else None)
        log.began(run)
        outcome = runner(run)
        runs, decisions = runs + 1, decisions + len(run.decisions)
        events += consumed(outcome.counts)
        if _rank(outcome) < _rank(best):
            best, best_run = outcome, run
        log.ended(outcome.counts, outcome.finished, best_run)
        tree.grow(run, outcome, doubt=not run.abandoned and (outcome is best or not best.finished))

    statistics = {
        "runs": runs,
        "trips": decisions,
        "rules": sum(decision.reply.rule for decision in best_run.decisions),
        "nodes": tree.size,
        "cost": cost(best.counts),
        "unexplored": tree.unexplored(best),
    }
    return Found(best, statistics)


def _rank(outcome: RunEnd[object]) -> tuple[bool, bool, int]:
    return outcome.void, not outcome.finished, cost(outcome.counts)


@dataclass(frozen=True, order=True)
class _Branch:
    """An untried choice at a node. Equal estimates come out oldest first."""

    estimate: float
    serial: int
    node: int = field(compare=False)
    choice: int = field(compare=False)
    preferences: dict[int, int] = field(compare=False)
    from_finished: bool = field(compare=False)


class _Tree:
    """Each node is a divergence, reached from the root by the decisions on its edges."""

    def __init__(self) -> None:
        self.size = 1
        self._frontier: list[_Branch] = []
        self._serials = itertools.count()

    @cached_property
    def _graph(self) -> "nx.DiGraph[int]":
        import networkx as nx  # It takes as long as a short replay.

        graph: nx.DiGraph[int] = nx.DiGraph()
        graph.add_node(_ROOT)
        return graph

    def unexplored(self, best: RunEnd[object]) -> int:
        return sum(self._is_open(branch, best) for branch in self._frontier)

    def grow(self, run: Attempt, outcome: RunEnd[object], *, doubt: bool) -> None:
        """Add the run's path and, with `doubt`, the branches that might do better."""
        doubts = list(_doubts(run, outcome)) if doubt else []
        if not doubts and not run.route.prefix:
            self.size += len(run.decisions)  # No second run will come, so it needs no graph.
            return
        nodes = self._add_path(run.decisions)
        self.size = len(self._graph)
        for index, choice, change, lasting in doubts:
            preferences = {**run.route.preferences, **lasting}
            estimate, serial = cost(outcome.counts) + change, next(self._serials)
            branch = _Branch(estimate, serial, nodes[index], choice, preferences, outcome.finished)
            heapq.heappush(self._frontier, branch)

    def pop(self, best: RunEnd[object]) -> Route | None:
        """Return the route to the most promising branch that might still beat `best`."""
        while self._frontier:
            branch = heapq.heappop(self._frontier)
            if self._is_open(branch, best):
                return self._route(branch)
        return None

    def _is_open(self, branch: _Branch, best: RunEnd[object]) -> bool:
        if branch.choice in self._graph.nodes[branch.node]["tried"]:
            return False
        return not best.finished or (branch.from_finished and branch.estimate < cost(best.counts))

    def _route(self, branch: _Branch) -> Route:
        import networkx as nx

        path = nx.shortest_path(self._graph, _ROOT, branch.node)[1:]
        signatures = [self._graph.nodes[node]["signature"] for node in path]
        replies = [self._graph.edges[edge]["reply"] for edge in itertools.pairwise(path)]
        prefix = zip(signatures, [*replies, Reply(branch.choice)], strict=True)
        return Route(tuple(prefix), branch.preferences)

    def _add_path(self, decisions: list[Decision]) -> list[int]:
        nodes = [_ROOT]
        reply = None
        for decision in decisions:
            nodes.append(self._child(nodes[-1], reply, decision.divergence.signature))
            reply = decision.reply
            self._graph.nodes[nodes[-1]]["tried"].add(reply.value)
        return nodes[1:]

    def _child(self, parent: int, reply: Reply | None, signature: int) -> int:
        for child, edge in self._graph[parent].items():
            if (edge["reply"], self._graph.nodes[child]["signature"]) == (reply, signature):
                return child
        child = len(self._graph)
        self._graph.add_node(child, signature=signature, tried=set())
        self._graph.add_edge(parent, child, reply=reply)
        return child


def _doubts(
    run: Attempt, outcome: RunEnd[object]
) -> Iterator[tuple[int, int, float, dict[int, int]]]:
    """Yield a decision, another choice, its likely change in cost, and the choices that last."""
    first: dict[int, int] = {}
    for index, decision in enumerate(run.decisions):
        first.setdefault(decision.divergence.signature, index)

    regretted = [each for each in first if run.regrets[each] and each not in run.route.preferences]
    # Values that were missed do not depend on each other, so one run may try to get them all.
    values = [each for each in regretted if _missed_value(run.decisions[first[each]])]
    for group in [[each] for each in regretted] + [values] * (len(values) > 1):
        choices = {each: _opposite(run.decisions[first[each]]) for each in group}
        times = sum(run.regrets[each] for each in group)
        yield first[group[0]], choices[group[0]], -_REGRET_GAIN * times, choices

    troubles = [slump(run.decisions, outcome.counts)]
    if not outcome.finished:
        troubles.append(Trouble(len(run.decisions) - 1, loss=0))
    ruled = {decision.divergence.signature for decision in run.decisions if decision.reply.rule}
    for trouble in filter(None, troubles):
        for index in _suspects(trouble, len(run.decisions)):
            decision = run.decisions[index]
            # What a rule decided can only be changed everywhere, from its first use.
            signature = decision.divergence.signature
            start = first[signature] if signature in ruled else index
            expected = estimates(decision.divergence)
            baseline = expected[decision.reply.value] + trouble.loss - abs(index - trouble.decision)
            for choice, estimate in enumerate(expected):
                lasting = {signature: choice} if signature in ruled else {}
                yield start, choice, estimate - baseline, lasting


def _suspects(trouble: Trouble, decisions: int) -> list[int]:
    """The nearest decisions, as many as the budget has further runs."""
    runs = RESCUES + IMPROVEMENTS
    return heapq.nsmallest(runs, range(decisions), key=lambda index: abs(index - trouble.decision))


def _missed_value(decision: Decision) -> bool:
    reads_value = decision.divergence.call.traits & (CallTraits.READS_CLOCK | CallTraits.DRAWS)
    return bool(reads_value) and decision.reply.value == ADD


def _opposite(decision: Decision) -> int:
    if decision.reply.value != ADD:
        return ADD
    return next((choice for choice in ranked(decision.divergence) if choice != ADD), ADD)

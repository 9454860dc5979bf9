"""One run of the search: the decisions made on the way, and the doubts left at its end."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from overdub.abi.control import Reply
from overdub.abi.divergence import CallTraits, Divergence
from overdub.abi.tuning import COST_MATCH, FEW, NEAR, SELDOM
from overdub.explorer.model.report import EventCounts
from overdub.explorer.search.divergence import ADD, cost, ranked


@dataclass(frozen=True)
class Decision:
    """A divergence, the counts when it arose, and the answer."""

    divergence: Divergence
    counts: EventCounts
    reply: Reply


@dataclass(frozen=True)
class Route:
    """How a run departs from the estimates."""

    prefix: tuple[tuple[int, Reply], ...] = ()
    """The signature and the reply at each of the first divergences."""
    preferences: Mapping[int, int] = field(default_factory=dict)
    """The choice for a signature, wherever it arises after those."""


@dataclass(frozen=True)
class Trouble:
    """The decision near which a run went wrong, and the cost that this added."""

    decision: int
    loss: int


def consumed(counts: EventCounts) -> int:
    """How many recorded events a run has left behind."""
    return counts.matched + counts.replaced + counts.deleted


class Attempt:
    """Advises the replayer along a route.

    With a `rival`, the counts of a finished run, it gives up once it cannot be the cheaper.
    """

    def __init__(self, route: Route, rival: EventCounts | None = None) -> None:
        self.route = route
        self.decisions: list[Decision] = []
        self.regrets: Counter[int] = Counter()
        self.abandoned = False
        self.skipped = 0
        """How many recorded events lay before the checkpoint at which it began."""
        self._rival = rival
        self._prefix = iter(route.prefix)
        self._latest_of_task: dict[int, Decision] = {}
        self._occurrences: Counter[int] = Counter()

    def decide(self, divergence: Divergence, counts: EventCounts) -> Reply | None:
        if self._is_beaten(counts):
            self.abandoned = True
            return None
        self._occurrences[divergence.signature] += 1
        reply = self._prescribed(divergence) or self._chosen(divergence)
        decision = Decision(divergence, counts, reply)
        self._notice_missed_clock(decision)
        self.decisions.append(decision)
        self._latest_of_task[divergence.call.task] = decision
        return reply

    def regret(self, signature: int) -> None:
        self.regrets[signature] += 1

    def would_repeat(self, decisions: Sequence[Decision]) -> bool:
        twin = Attempt(self.route, self._rival)
        return all(
            twin.decide(decision.divergence, decision.counts) == decision.reply
            for decision in decisions
        )

    def resume(
        self, decisions: Sequence[Decision], regrets: Iterable[int], counts: EventCounts
    ) -> None:
        for decision in decisions:
            self.decide(decision.divergence, decision.counts)
        self.regrets.update(regrets)
        self.skipped = consumed(counts)

    def _is_beaten(self, counts: EventCounts) -> bool:
        if self._rival is None:
            return False
        remaining = max(0, consumed(self._rival) - consumed(counts))
        return cost(counts) + COST_MATCH * remaining >= cost(self._rival)

    def _prescribed(self, divergence: Divergence) -> Reply | None:
        signature, reply = next(self._prefix, (None, None))
        if signature == divergence.signature:
            return reply
        # A task that was stopped by force may have run for longer this time.
        self._prefix = iter(())
        return None

    def _chosen(self, divergence: Divergence) -> Reply:
        signature = divergence.signature
        preferred = self.route.preferences.get(signature)
        rule = self._occurrences[signature] >= FEW
        return Reply(ranked(divergence)[0] if preferred is None else preferred, rule)

    def _notice_missed_clock(self, decision: Decision) -> None:
        """Regret an added clock read if the next decision deletes the one it stood for.

        Other additions get the same answer from the recorded world, but this one lost its value.
        """
        previous = self._latest_of_task.get(decision.divergence.call.task)
        if previous is None or decision.reply.value == ADD:
            return
        added_since = decision.divergence.call.streak - previous.divergence.call.streak
        agreed = decision.divergence.candidates[decision.reply.value - 1].run
        read_clock = previous.divergence.call.traits & CallTraits.READS_CLOCK
        if read_clock and previous.reply.value == ADD and 0 < added_since <= agreed:
            self.regret(previous.divergence.signature)


def slump(decisions: Sequence[Decision], end: EventCounts) -> Trouble | None:
    """Return where the cost began its greatest rise, if the run seems to have lost its place.

    New code only adds events and removed code only deletes them. A run that is lost does both.
    """
    samples = [*(decision.counts for decision in decisions), end]
    for rise, low, high in sorted(_rises(samples), reverse=True):
        before, after = samples[low], samples[high]
        lost = min(after.added - before.added, after.deleted - before.deleted)
        lost -= (after.weightless - before.weightless) // 2
        if rise >= NEAR and lost * SELDOM >= consumed(end):
            return Trouble(low, rise)
    return None


def _rises(samples: Sequence[EventCounts]) -> Iterator[tuple[int, int, int]]:
    """Yield, for each sample, how far it lies above the cheapest before it, and both indexes."""
    low = 0
    for index, counts in enumerate(samples):
        rise = cost(counts) - cost(samples[low])
        if rise <= 0:
            low = index
        else:
            yield rise, low, index

"""What the replayer asks at a divergence, and what each answer is likely to cost.

The types mirror kernel/abi/control.h. docs/search.md explains the estimates.
"""

from dataclasses import dataclass

from overdub.explorer.model.report import EventCounts

MATCH = -3
REPLACEMENT = -1
EDIT = 1
"""An added or a deleted event."""

WOULD_WAIT = 1

ADD = 0
"""The choice to add the call. Choice 1 + n takes candidate n."""

_CLOCK_CALLS = frozenset({96, 201, 228})  # gettimeofday, time, clock_gettime
_EXIT_CALLS = frozenset({60, 231})  # exit, exit_group
_BARRIER_CALLS = frozenset({56, 57, 58, 59, 322, 435})  # the clones, forks and execs

# How many ordinary events it is worth deleting to reach a candidate.
_DOUBTFUL_REACH = 0.5
_EXACT_REACH = 8.5
_DISTINCT_REACH = 48.5
_MOST_AGREEMENTS = 8
_REACH_PER_AGREEMENT = 4
"""The factor for each call just added that agrees with an event just before the candidate."""

# How many ordinary events one deleted input or barrier counts for.
_INPUT_BURDEN = 256
_BARRIER_BURDEN = 256


@dataclass(frozen=True)
class Match:
    """A later event that the call could be matched with: an `od_candidate`."""

    distance: int
    inputs: int = 0
    barriers: int = 0
    exact: bool = True
    distinct: bool = False
    run: int = 0


@dataclass(frozen=True)
class Divergence:
    """A call that does not match its task's next event: an `od_divergence`."""

    signature: int
    task: int
    call: int
    flags: int
    streak: int
    candidates: tuple[Match, ...]

    @property
    def reads_clock(self) -> bool:
        return self.call in _CLOCK_CALLS


@dataclass(frozen=True)
class Decision:
    """An `od_reply`."""

    value: int
    rule: bool = False


def cost(counts: EventCounts) -> int:
    edits = counts.added + counts.deleted - counts.weightless
    return MATCH * counts.matched + REPLACEMENT * counts.replaced + EDIT * edits


def estimates(divergence: Divergence) -> list[float]:
    """Return what each choice is expected to cost, indexed by the choice."""
    takes = [_estimate(divergence, candidate) for candidate in divergence.candidates]
    if takes and (divergence.flags & WOULD_WAIT or divergence.call in _EXIT_CALLS):
        # The events before the nearest candidate are lost whatever is decided.
        return [EDIT, MATCH, *(max(take, REPLACEMENT) for take in takes[1:])]
    return [EDIT, *takes]


def ranked(divergence: Divergence) -> list[int]:
    """Return the choices, best first. Ties go to adding, then to the nearer candidate."""
    expected = estimates(divergence)
    return sorted(range(len(expected)), key=expected.__getitem__)


def _estimate(divergence: Divergence, candidate: Match) -> float:
    """Rise from the full gain at distance 0 to an addition's cost at the candidate's reach."""
    gain = MATCH if candidate.exact else REPLACEMENT
    burden = (
        candidate.distance + _INPUT_BURDEN * candidate.inputs + _BARRIER_BURDEN * candidate.barriers
    )
    return gain + (EDIT - gain) * burden / _reach(divergence, candidate)


def _reach(divergence: Divergence, candidate: Match) -> float:
    agreement: int = _REACH_PER_AGREEMENT ** min(candidate.run, _MOST_AGREEMENTS)
    if candidate.distinct or divergence.call in _BARRIER_CALLS:
        return _DISTINCT_REACH * agreement + divergence.streak
    if candidate.exact and not divergence.reads_clock:
        return _EXACT_REACH * agreement + divergence.streak / 2
    # Added prints make such calls, so a long streak of them is no evidence either.
    return _DOUBTFUL_REACH * agreement

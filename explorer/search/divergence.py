"""The choices at a divergence. The replayer estimates them, by the table in abi/tuning.h."""

from overdub.abi.divergence import ESTIMATE_UNIT, Candidate, Divergence
from overdub.abi.tuning import COST_EDIT, COST_MATCH, COST_REPLACEMENT
from overdub.explorer.model.report import EventCounts

ADD = 0
"""The choice to add the call. Choice 1 + n takes candidate n."""


def cost(counts: EventCounts) -> int:
    edits = counts.added + counts.deleted - counts.weightless
    return COST_MATCH * counts.matched + COST_REPLACEMENT * counts.replaced + COST_EDIT * edits


def offered(divergence: Divergence) -> tuple[Candidate, ...]:
    return divergence.candidates[: divergence.candidate_count]


def estimates(divergence: Divergence) -> list[float]:
    """Return what each choice is expected to cost, indexed by the choice."""
    return [COST_EDIT, *(each.estimate / ESTIMATE_UNIT for each in offered(divergence))]


def ranked(divergence: Divergence) -> list[int]:
    """Return the choices, best first. Ties go to adding, then to the nearer candidate."""
    expected = estimates(divergence)
    return sorted(range(len(expected)), key=expected.__getitem__)

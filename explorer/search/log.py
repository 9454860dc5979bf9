"""What a search has tried so far, for those who watch it."""

from dataclasses import asdict, dataclass, field
from typing import Any

from overdub.explorer.model.report import EventCounts
from overdub.explorer.search.attempt import Attempt, Decision, consumed
from overdub.explorer.search.divergence import ADD, cost, estimates, offered
from overdub.logfmt import call_name


@dataclass
class _Entry:
    run: Attempt
    counts: EventCounts | None = None
    """None while it runs."""
    finished: bool = False


@dataclass
class SearchLog:
    """Give an empty one to `replay`. It can be read at any time, as from a progress callback."""

    _entries: list[_Entry] = field(default_factory=list)
    _best: Attempt | None = None

    def began(self, run: Attempt) -> None:
        self._entries.append(_Entry(run))

    def ended(self, counts: EventCounts, finished: bool, best: Attempt) -> None:
        self._entries[-1].counts, self._entries[-1].finished = counts, finished
        self._best = best

    def to_json(self) -> dict[str, Any]:
        """Return the tree of decisions, as one path for each run.

        A run meets the same divergences as its `parent` up to and including number `fork`, where
        it decides otherwise. It `skipped` the events before the checkpoint at which it began.
        `chosen` is the best run that has ended.
        """
        runs = [entry.run for entry in self._entries]
        return {
            "chosen": runs.index(self._best) if self._best else None,
            "runs": [_path(entry, runs[:index]) for index, entry in enumerate(self._entries)],
        }


def _path(entry: _Entry, earlier: list[Attempt]) -> dict[str, Any]:
    shared = [_agreement(entry.run, other) for other in earlier]
    counts = entry.counts
    return {
        "state": _state(entry),
        "parent": shared.index(max(shared)) if shared else None,
        "fork": max(shared, default=0),
        "skipped": entry.run.skipped,
        "events": counts and asdict(counts),
        "position": counts and consumed(counts),
        "cost": counts and cost(counts),
        "decisions": [_decision(decision) for decision in entry.run.decisions],
    }


def _state(entry: _Entry) -> str:
    if entry.counts is None:
        return "running"
    if entry.finished:
        return "finished"
    return "abandoned" if entry.run.abandoned else "stuck"


def _agreement(run: Attempt, other: Attempt) -> int:
    """How many decisions both runs begin with."""
    for index, (ours, theirs) in enumerate(zip(run.decisions, other.decisions, strict=False)):
        same_place = ours.divergence.signature == theirs.divergence.signature
        if not same_place or ours.reply.value != theirs.reply.value:
            return index
    return min(len(run.decisions), len(other.decisions))


def _decision(decision: Decision) -> dict[str, Any]:
    divergence = decision.divergence
    expected = estimates(divergence)
    choices = [{"action": "add", "deletes": 0, "estimate": expected[ADD]}]
    choices += [
        {
            "action": "match" if candidate.exact else "replace",
            "deletes": candidate.distance,
            "estimate": round(estimate, 2),
        }
        for candidate, estimate in zip(offered(divergence), expected[1:], strict=True)
    ]
    return {
        "task": divergence.call.task,
        "call": call_name(divergence.call.number),
        "position": consumed(decision.counts),
        "cost": cost(decision.counts),
        "choices": choices,
        "chosen": decision.reply.value,
        "rule": bool(decision.reply.rule),
    }

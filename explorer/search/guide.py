"""Puts the replayer's questions to the search, and remembers the answers."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from overdub.abi.divergence import Divergence
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.model.report import EventCounts
from overdub.explorer.search.attempt import Decision
from overdub.explorer.search.search import Advisor


@dataclass
class SearchGuide:
    advisor: Advisor
    on_divergence: Callable[["SearchGuide", EventCounts], None] | None = None
    """Called while the replayer waits for a decision, before that is among `decisions`."""
    decisions: list[Decision] = field(default_factory=list)
    regrets: list[int] = field(default_factory=list)

    def decide(self, divergence: bytes, counts: EventCounts) -> tuple[int, bool] | None:
        parsed = _parse(divergence)
        reply = self.advisor.decide(parsed, counts)
        if reply is None:
            return None
        if self.on_divergence:
            self.on_divergence(self, counts)
        self.decisions.append(Decision(parsed, counts, reply))
        return reply.value, bool(reply.rule)

    def regret(self, signature: int) -> None:
        self.regrets.append(signature)
        self.advisor.regret(signature)

    def resume(
        self, decisions: Sequence[Decision], regrets: Sequence[int], counts: EventCounts
    ) -> None:
        """Begin with what another run had met when it reached `counts`."""
        self.decisions, self.regrets = list(decisions), list(regrets)
        self.advisor.resume(decisions, regrets, counts)


def _parse(data: bytes) -> Divergence:
    try:
        return Divergence.unpack(data)
    except struct.error:
        raise Inconclusive("the replayer sent a malformed divergence") from None

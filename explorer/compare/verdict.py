"""The verdict on a replay that finished. It comes from the outputs, never from the cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from overdub.explorer.engine.spool import Guess
from overdub.explorer.model.report import Report, Verdict

if TYPE_CHECKING:
    from overdub.explorer.model.exchanges import Exchanges, UpstreamChanges

SWAPPED_STREAMS = "its requests are on other streams, so they got each other's answers"
OUT_OF_STEP = "it reads on before it sends what the recorded one had, and a peer may wait for that"
MISFITS = SWAPPED_STREAMS, OUT_OF_STEP
"""The notes of connections on which only a peer that reacts can tell."""

_REASONS_SHOWN = 8


class Findings(NamedTuple):
    """What the exchanges on the sockets showed."""

    exchanges: "Exchanges | None" = None
    upstream: "UpstreamChanges | None" = None
    crossing: str | None = None
    """Why the clients' answers prove nothing, from some point on."""


@dataclass(frozen=True)
class Caveats:
    """What the replay does not know."""

    guesses: Sequence[Guess] = ()
    differs_before_guess: bool = False
    end_unknown: bool = False
    """The log ends early, so a first process that has not ended might yet end in any way."""
    crossing: str | None = None


def with_verdict(report: Report, caveats: Caveats) -> Report:
    """A difference that a guess may have caused is no more earned than a pass after one."""
    deciding = [output for output in report.outputs if output.decides]
    ends = report.exit.recorded, report.exit.replayed
    differs = (
        (ends[0] != ends[1] and not (caveats.end_unknown and None in ends))
        or bool(report.effects)
        or any(output.same is False for output in deciding)
    )
    steered = any(guess.steers for guess in caveats.guesses)
    if differs and (not steered or caveats.differs_before_guess):
        return replace(report, verdict=Verdict.DIFFERENT_OUTPUT)

    reasons = [
        f"an answer was made up, and may have steered the program: {text}" if steers else text
        for text, steers in caveats.guesses
    ]
    if caveats.crossing:
        reasons.append(caveats.crossing)
    reasons += (f"{out.name}: {out.note}" for out in deciding if out.same is None)
    if len(reasons) > _REASONS_SHOWN:
        reasons[_REASONS_SHOWN:] = [f"and {len(reasons) - _REASONS_SHOWN:,} more"]
    if reasons:
        return replace(report, verdict=Verdict.INCONCLUSIVE, reason="\n".join(reasons))
    if report.events.changed or not all(out.same and not out.ignored for out in report.outputs):
        return replace(report, verdict=Verdict.SAME_OUTPUT)
    return replace(report, verdict=Verdict.IDENTICAL)


def unless_blind(report: Report) -> Report:
    """Take back a pass for which nothing but the exit status was compared."""
    if report.verdict is Verdict.SAME_OUTPUT and (reason := blind_spot(report)):
        return replace(report, verdict=Verdict.INCONCLUSIVE, reason=reason)
    return report


def blind_spot(report: Report, even_if_same: bool = False) -> str | None:
    """Say why none of the recorded output was compared, if so and if that may hide something."""
    deciding = [output for output in report.outputs if output.decides]
    if not deciding and (even_if_same or not all(output.same for output in report.outputs)):
        return "nothing was compared: there is no output of the kinds that --only names"
    recorded = sum(output.recorded_size or 0 for output in deciding)
    replayed = sum(output.replayed_size or 0 for output in deciding)
    if recorded and sum(output.ignored for output in deciding) >= recorded + replayed:
        return "nothing was compared: --ignore removes every byte of the outputs"
    return None

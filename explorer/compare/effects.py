"""Words what a changed program did to processes, from the replayer's counts."""

from collections.abc import Iterable, Iterator

from overdub.abi.control import Surplus, SurplusKind
from overdub.abi.plan import NO_STATUS
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.model.report import Effect, EffectKind
from overdub.explorer.plan.describe import signal_name

_KINDS: dict[int, EffectKind] = {
    SurplusKind.CRASH: EffectKind.CRASH,
    SurplusKind.DAEMON: EffectKind.DAEMON,
    SurplusKind.SIGNAL: EffectKind.SIGNAL,
}


def effects(surpluses: Iterable[Surplus]) -> Iterator[Effect]:
    """The replay's come first."""
    for surplus in sorted(surpluses, key=lambda one: (one.count < 0, one.kind, one.what, one.whom)):
        if surplus.kind == SurplusKind.CALL:
            continue
        if not (kind := _KINDS.get(surplus.kind)):
            raise Inconclusive("the replayer counted an effect that does not exist")
        side = "the replay" if surplus.count > 0 else "the recorded run"
        times = f", {abs(surplus.count):,} times" if abs(surplus.count) > 1 else ""
        yield Effect(kind, f"only in {side}, {_deed(kind, surplus)}{times}", surplus.count > 0)


def _deed(kind: EffectKind, surplus: Surplus) -> str:
    what, whom = surplus.what, surplus.whom
    if kind is EffectKind.CRASH:
        return f"a process is killed by {signal_name(what)}"
    if kind is EffectKind.SIGNAL:
        target = f"process {whom}" if whom > 0 else f"process group {-whom}"
        return f"{signal_name(what)} goes to {'every process' if whom == -1 else target}"
    if what == NO_STATUS:
        return "a daemon is still running at the end"
    return f"a daemon {f'is killed by {signal_name(-what)}' if what < 0 else f'exits with {what}'}"

"""Replays a window against a changed program, to which the snapshot's memory is of no use."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from overdub.explorer.compare.baseline import whole_baseline
from overdub.explorer.compare.evidence import Witness
from overdub.explorer.compare.verdict import unless_blind
from overdub.explorer.engine.driver import driving
from overdub.explorer.engine.watch import Watch
from overdub.explorer.host.scratch import private_directory
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.model.masking import with_masked_words
from overdub.explorer.model.options import Changes, Comparison
from overdub.explorer.model.report import Report, Verdict
from overdub.explorer.replay.export import export_files
from overdub.explorer.sandbox.mutation import BadChange, mutate
from overdub.explorer.sandbox.tree import recorded_tree
from overdub.explorer.steady.judge import judge_window
from overdub.explorer.steady.resumption import Beginning, beginnings, unbegun
from overdub.logfmt import Recording
from overdub.logfmt.joining import has_listened, join

_EARLY = (
    "the program had not listened by its first snapshot, where the start-up ends: "
    "if it is a service, give --last more time than it takes to start"
)


def replay_window(
    window: Recording,
    changes: Changes,
    comparison: Comparison,
    watch: Watch,
    cache: Path | None,
    export: Path | None,
    echo: bool,
    alone: bool,
    witness: Witness | None,
) -> Report:
    """The program starts as it did when recorded, and then gets the window's clients."""
    if not (startup := window.startup):
        raise BadChange(
            f"{window.path} was recorded with --pid, so it does not hold how its program starts, "
            "which a changed program needs: start the program under `overdub record --last`"
        )
    with private_directory() as scratch:
        joined = join(startup, window, scratch / "joined")
        recorded = recorded_tree(joined)
        mutation = mutate(joined, recorded, changes)
        with driving(joined, recorded, watch, mutation) as driver:
            earlier = _beginnings(startup, unbegun(driver.plan), watch)
            forward = dict(changes.forward)
            report, shown = judge_window(
                driver, earlier, mutation, forward, comparison, cache, witness
            )
            if shown and echo:
                shown.spool.echo()
            if shown and export:
                export_files(shown.written(), export)
    if report.verdict is Verdict.INCONCLUSIVE and not has_listened(startup):
        report = replace(report, reason=f"{report.reason}\n{_EARLY}")
    report = with_masked_words(unless_blind(report) if alone else report, comparison)
    return replace(report, seconds=watch.seconds)


def _beginnings(startup: Recording, addresses: set[str], watch: Watch) -> list[Beginning]:
    """From the part of the start-up that follows its first client."""
    if not addresses:
        return []
    with suppress(Inconclusive), driving(startup, recorded_tree(startup), watch) as driver:
        return beginnings(driver.plan, whole_baseline(driver, None), addresses)
    return []

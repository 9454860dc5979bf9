"""Searches for an order of a parallel recording's threads that gives its outputs again.

The unchanged program is replayed as a changed one is, so it may make other calls on its locks. Each
stretch of its code starts in the middle of the time for which it ran. Where an output comes out
otherwise, the stretches around it are moved, at all such places at once, and it runs again.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from overdub.abi.control import Ending
from overdub.abi.tuning import MOMENT, SELDOM
from overdub.explorer.compare.baseline import Baseline, keep_baseline, locked, new_baseline
from overdub.explorer.compare.channels import Channel, channels
from overdub.explorer.compare.judge import judge
from overdub.explorer.engine.driver import Driver, Run
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.model.options import Comparison
from overdub.explorer.model.report import Kind, Output, Report, ThreadOrder, Verdict
from overdub.explorer.plan.plan import Plan
from overdub.explorer.replay.exploration import explore
from overdub.explorer.sandbox.mutation import unchanged
from overdub.explorer.search.reordering import Faults, Reordering, Site
from overdub.logfmt import Recording

UNSETTLED = "no order of the threads was found that gives the recorded outputs"
_NOT_TO_BLAME = "it differs, but so may the original in the order that the threads were given"
_SHARE = 0.2
"""Of the timeout, where the search only prepares for a changed replay."""


@dataclass(frozen=True)
class Trial:
    run: Run
    report: Report
    faults: Faults

    @property
    def is_settled(self) -> bool:
        return self.report.verdict is not Verdict.INCONCLUSIVE

    @property
    def distance(self) -> tuple[bool, bool, int]:
        return not self.is_settled, not self.run.end.finished, len(self.faults.misses)


def settle(
    driver: Driver,
    save_in: Path | None,
    comparison: Comparison,
    patience: int = SELDOM,
    share: float = 1,
) -> Trial:
    """Return the closest run. The search ends after `patience` in a row that come no closer.

    Sockets always count: a peer that is told something else would not answer as recorded.
    """
    if comparison.only:
        comparison = replace(comparison, only=comparison.only | {Kind.SOCKET})
    best = latest = _try(driver, save_in, comparison)
    order, runs = Reordering(best.faults), 1
    while (
        not best.is_settled
        and order.in_vain < patience
        and latest.run.end.ending is not Ending.FAILED
        and not driver.watch.has_used(share)
        and (shifts := order.propose())
    ):
        with driver.shifted(shifts) as shifted:
            latest = _try(shifted, save_in, comparison)
        order.learn(latest.faults)
        best, runs = min(best, latest, key=lambda one: one.distance), runs + 1
    return replace(best, report=replace(best.report, search={"runs": runs}))


def settled_recording(
    driver: Driver, comparison: Comparison, cache: Path, is_service: bool
) -> Recording | None:
    """Return a recording that replays exactly, or leave in `cache` a baseline that needs none.

    A service has steady replays to fall back on, so its search is short.
    """
    place, tried = cache / "settled", cache / "settled.tried"
    with locked(cache / "settled.lock", driver.watch):
        if not tried.exists():
            stage = cache / f"settling-{driver.new_folder().name}"
            stage.mkdir(0o700, exist_ok=True)
            patience = 1 if is_service else SELDOM
            found = settle(driver, stage, Comparison(comparison.only), patience, _SHARE)
            if found.is_settled and found.run.saved:
                found.run.saved.rename(place)
            else:
                keep_baseline(_baseline_from(driver, found.run), cache)
            tried.touch()
    return Recording(place) if place.exists() else None


def without_blame(report: Report) -> Report:
    """What is left of a changed replay's report, if the recording was not settled."""
    if report.verdict in (Verdict.IDENTICAL, Verdict.SAME_OUTPUT):
        return replace(report, thread_order=ThreadOrder.CHANGED)

    def excused(output: Output) -> Output:
        doubted = replace(output, same=None, note=_NOT_TO_BLAME, difference=None, exchange=None)
        return doubted if output.same is False and output.recorded_size is not None else output

    return replace(
        report,
        verdict=Verdict.INCONCLUSIVE,
        reason="\n".join(filter(None, (f"{UNSETTLED}, even with no change", report.reason))),
        outputs=tuple(map(excused, report.outputs)),
        exchanges=None,
        upstream=None,
        thread_order=ThreadOrder.CHANGED,
    )


def _baseline_from(driver: Driver, run: Run) -> Baseline:
    sure = run.results.files_repeated
    return replace(new_baseline(driver), effects=run.upper.effects(), has_recorded_files=sure)


def _try(driver: Driver, save_in: Path | None, comparison: Comparison) -> Trial:
    original = unchanged(driver.recording, driver.recorded)
    run, _ = explore(driver, original, save_in, None, share=0)
    report = judge(driver, run, original, comparison, None)
    if report.verdict in (Verdict.IDENTICAL, Verdict.SAME_OUTPUT):
        return Trial(run, replace(report, thread_order=ThreadOrder.KEPT), Faults())
    reason = f"{UNSETTLED}: {report.reason or _first_difference(report)}"
    report = replace(report, verdict=Verdict.INCONCLUSIVE, reason=reason)
    slips = [site for at in run.spool.slips() for site in _site_at(driver.plan, at, 0)]
    return Trial(run, report, Faults(frozenset(_misses(driver, run, report)), slips))


def _first_difference(report: Report) -> str:
    names = (one.name for one in report.outputs if one.decides and one.same is False)
    return f"{next(names, 'how the program ends')} differs in the closest"


def _misses(driver: Driver, run: Run, report: Report) -> Iterator[Site]:
    plan = driver.plan
    if not run.end.finished:
        yield from _site_at(plan, plan.position_of(run.end.event or 0), 0)
        return
    if not run.results.files_repeated:
        yield from _site_at(plan, run.results.unrepeated_near or run.results.unrepeated, 0)
    differing = {
        channel.number: channel
        for channel, output in zip(channels(plan, run), report.outputs, strict=False)
        if output.decides and not output.same and channel.recorded_size is not None
    }
    try:
        yield from _missed_writes(plan, run, differing)
    except Inconclusive:
        return


def _missed_writes(plan: Plan, run: Run, differing: dict[int, Channel]) -> Iterator[Site]:
    """Of each run of writes that differ, the first. The rest may only be cut otherwise."""
    replayed = {
        number: run.spool.pieces(number, one.agreed, one.size) for number, one in differing.items()
    }
    passed: Counter[int] = Counter()
    astray: set[int] = set()
    for number, position, before, data in plan.writes():
        if number not in differing or data is None:
            continue
        passed[number] += len(data)
        if passed[number] <= differing[number].agreed:
            continue
        if next(replayed[number], None) == data:
            astray.discard(number)
        elif number not in astray:
            astray.add(number)
            yield from _site_at(plan, position, before)


def _site_at(plan: Plan, position: int, since: int) -> Iterator[Site]:
    """Both are positions, or 0. The second is of the input that led to the first."""
    if position:
        end = plan.time_at(position)
        start = plan.time_at(since) if since else end
        yield Site(max(start, end - MOMENT), end, plan.task_at(position))

"""Compares what two replays wrote."""

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import starmap, zip_longest
from pathlib import Path

from overdub.explorer.compare.baseline import Baseline, exact_run, new_baseline, shared_baseline
from overdub.explorer.compare.channels import (
    Channel,
    channels,
    judge_contents,
    whole,
    with_fault,
    with_input,
)
from overdub.explorer.compare.early import EarlyBaseline, baseline_with
from overdub.explorer.compare.files import files_by_ledger, judge_files, list_files
from overdub.explorer.compare.streams import judge_bytes
from overdub.explorer.compare.verdict import Findings
from overdub.explorer.engine.beside import Beside
from overdub.explorer.engine.driver import Driver, Run, driving
from overdub.explorer.engine.watch import Progress, Watch
from overdub.explorer.model.options import Comparison
from overdub.explorer.model.report import Kind, Output, Role
from overdub.explorer.plan.plan import Plan
from overdub.explorer.sandbox.tree import recorded_tree
from overdub.logfmt import Recording


def exact_outputs(plan: Plan, run: Run, comparison: Comparison) -> tuple[Output, ...]:
    """An exact replay that finished has made every recorded write."""
    streams = (channel.output(comparison, True) for channel in channels(plan, run))
    return (*streams, *list_files(run, comparison, True))


def settling_outputs(driver: Driver, run: Run, comparison: Comparison) -> tuple[Output, ...]:
    """Those of the unchanged program, against its parallel recording."""
    plan = driver.plan
    found = list(channels(plan, run))
    baseline = new_baseline(driver, {one.number: 0 for one in found if one.suspect})
    judged = ((one, judge_contents(one, plan, run, baseline, comparison)) for one in found)
    return (*(with_fault(*pair) for pair in judged), *files_by_ledger(plan, run, comparison))


def mutated_outputs(
    driver: Driver,
    run: Run,
    comparison: Comparison,
    cache: Path | None = None,
    early: EarlyBaseline | None = None,
) -> tuple[tuple[Output, ...], Findings]:
    """A recording holds only checksums of its outputs, so this may take an exact replay.

    Replays of one recording that have the same `cache` share that one.
    """
    plan = driver.plan
    found = list(channels(plan, run))
    files_in_doubt = comparison.decides(Kind.FILE) and bool(
        driver.recorded.changed or run.upper.effects().files
    )
    baseline = None
    keyed = _counted_with_keys(plan, found, comparison)
    if files_in_doubt or keyed or any(comparison.decides(one.kind) for one in found if one.suspect):
        if cache:
            baseline = shared_baseline(driver, cache)
        else:
            starts = _starts(found, comparison) | dict.fromkeys(keyed, 0)
            baseline = baseline_with(driver, starts, early)
    judged = {
        one.number: (one, judge_contents(one, plan, run, baseline, comparison)) for one in found
    }
    findings = _findings(plan, run, baseline, comparison, judged)
    streams = (with_fault(*pair) for pair in judged.values())
    if baseline is None:
        return (*streams, *list_files(run, comparison, None)), findings
    return (*streams, *judge_files(baseline, run, comparison, plan.truncated)), findings


def _findings(
    plan: Plan,
    run: Run,
    baseline: Baseline | None,
    comparison: Comparison,
    judged: dict[int, tuple[Channel, Output]],
) -> Findings:
    """The protocols are slow to load, so only what is needed is."""
    sockets = [pair for pair in judged.values() if pair[0].kind is Kind.SOCKET]
    if not sockets or not comparison.decides(Kind.SOCKET):
        return Findings()
    if baseline and any(output.difference for _, output in sockets):
        from overdub.explorer.compare.service import Service

        return Service(plan, run, baseline, comparison, judged).judge()

    from overdub.explorer.compare.counts import requests_on
    from overdub.explorer.model.exchanges import Exchanges, UpstreamChanges

    if not comparison.decides(Kind.SOCKET, Role.CLIENT):
        return Findings(None, UpstreamChanges())
    clients = _clients(one for one, _ in sockets)
    same = sum(requests_on(plan, number, baseline) for number in clients)
    return Findings(Exchanges(same), UpstreamChanges())


def _clients(found: Iterable[Channel]) -> list[int]:
    sockets = (one for one in found if one.kind is Kind.SOCKET and not one.datagram)
    return [one.number for one in sockets if one.role is not Role.UPSTREAM]


def _counted_with_keys(plan: Plan, found: Sequence[Channel], comparison: Comparison) -> list[int]:
    if not comparison.decides(Kind.SOCKET, Role.CLIENT) or not (clients := _clients(found)):
        return []
    from overdub.explorer.compare.counts import need_keys

    return list(need_keys(plan, clients))


def _starts(found: Sequence[Channel], comparison: Comparison) -> dict[int, int]:
    """From where to spool each output. Exchanges are cut from the start of a connection."""
    starts = {one.number: one.start(comparison) for one in found if one.suspect}
    if comparison.decides(Kind.SOCKET):
        asks_otherwise = any(one.suspect and one.role is Role.UPSTREAM for one in found)
        for one in found:
            serves = one.role is not Role.UPSTREAM
            if one.kind is Kind.SOCKET and asks_otherwise and serves:
                starts[one.number] = 0
    return starts


@contextmanager
def comparing_recordings(
    first: Recording,
    second: Recording,
    comparison: Comparison = Comparison(),
    *,
    timeout: float | None = None,
    progress: Progress | None = None,
) -> Iterator[Callable[[], tuple[Output, ...]]]:
    """Replay both exactly during the block. Yields a function that waits, and compares them.

    It pairs outputs by kind and name, with `first` as the "recorded" side, and raises OverdubError
    if either does not replay.
    """
    watch = Watch(timeout, progress)
    with ExitStack() as stack:

        def replayed(recording: Recording, watch: Watch) -> _Side:
            driver = stack.enter_context(driving(recording, recorded_tree(recording), watch))
            return _Side(driver.plan, exact_run(driver))

        def compared() -> tuple[Output, ...]:
            old, new = one.result(), other.result()
            files = judge_files(old.run, new.run, comparison, truncated=False)
            return (*_judge_pairs(old, new, comparison), *files)

        with (
            Beside(watch, partial(replayed, first)) as one,
            Beside(watch, partial(replayed, second)) as other,
        ):
            yield compared


class _Side:
    """An exact run with all its output spooled. Channels of one name pair up in their order."""

    def __init__(self, plan: Plan, run: Run) -> None:
        self.plan, self.run = plan, run
        self.channels: dict[tuple[Kind, str, int], Channel] = {}
        seen: Counter[tuple[Kind, str]] = Counter()
        for channel in channels(plan, run):
            seen[channel.kind, channel.name] += 1
            self.channels[channel.kind, channel.name, seen[channel.kind, channel.name]] = channel


def _have_same_writes(old: _Side, new: _Side, key: tuple[Kind, str, int]) -> bool:
    """As most outputs do, which then need not be laid out."""
    sides = ((side.run.spool, side.channels[key]) for side in (old, new))
    writes = (spool.pieces(channel.number, 0, channel.size) for spool, channel in sides)
    return all(starmap(operator.eq, zip_longest(*writes)))


def _judge_pairs(old: _Side, new: _Side, comparison: Comparison) -> Iterator[Output]:
    for key in old.channels | new.channels:
        kind, name, _ = key
        before, after = old.channels.get(key), new.channels.get(key)
        sizes = (before.size if before else None, after.size if after else None)
        output = Output(kind, name, None, comparison.decides(kind), *sizes)
        if before and after and not comparison.ignore and _have_same_writes(old, new, key):
            yield replace(output, same=True)
            continue
        output, parting = judge_bytes(
            output,
            whole(before, old.run) if before else b"",
            whole(after, new.run) if after else b"",
            comparison,
        )
        if parting and after:
            output = with_input(output, after, new.plan, new.run, parting.replayed, comparison)
        if not before or not after:
            same = output.same and not any(side and side.connection for side in (before, after))
            note = f"only the {'first' if before else 'second'} has it"
            output = replace(output, same=same, note=note)
        yield output

"""Profiles a replay in intervals of events, each a task of its own."""

import time
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from overdub.abi.control import NEVER
from overdub.abi.debug import Ask, Mode, Reason, Told
from overdub.abi.format import Registers
from overdub.explorer.cluster import Blob, Task, cores, open_cluster
from overdub.explorer.engine.watch import Progress
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.travel.profile import Profile, join
from overdub.explorer.travel.stepper import Stepper, stepping
from overdub.explorer.travel.timeline import Timeline
from overdub.explorer.travel.wire import FOREVER, Orders
from overdub.logfmt import BadInput, Recording

_REGISTER_BYTES = Registers.offset_of("rflags")
"""The general registers and the program counter."""


class _Landmark(NamedTuple):
    event: int
    thread: int = 0
    registers: bytes = b""


@dataclass(frozen=True)
class _Interval:
    """The code that begins to run with at least `start` events done, and fewer than `end`."""

    recording: Blob
    start: int
    end: int
    timeout: float | None


@dataclass(frozen=True)
class _Counted:
    tallies: bytes
    first: _Landmark
    last: _Landmark
    warnings: tuple[str, ...] = ()


def trace(
    recording: Recording,
    first: int = 0,
    last: int | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    timeout: float | None = None,
) -> Profile:
    """Count what all processes run between events `first` and `last`, by default to the end.

    Raises Inconclusive if the replay diverges, two intervals do not meet, or time runs out.
    """
    started = time.monotonic()
    final = recording.event_count - 1
    for event in (first, last or 0):
        if not 0 <= event <= final:
            raise BadInput(f"the events are 0 to {final}, so there is no {event}")
    if last is not None and last <= first:
        raise BadInput(f"nothing runs from event {first} to event {last}")
    span = max((final if last is None else last) - first, 1)
    count = min(jobs or cores(), span)
    cuts = [first + 1 + span * index // count for index in range(count)]
    cuts.append(NEVER if last is None else last + 1)
    results: dict[int, _Counted] = {}
    with open_cluster(scheduler, count, native=True) as cluster:
        blob = cluster.ship(recording.path)
        intervals = [_Interval(blob, start, end, timeout) for start, end in pairwise(cuts)]
        for index, done in cluster.map(_count, intervals):
            _check_time(started, timeout)
            results[index] = done.value
            if progress:
                progress("tracing", span * len(results) // count, span)
    counted = [results[index] for index in range(count)]
    for before, after in pairwise(counted):
        if before.last != after.first:
            raise Inconclusive(f"two intervals disagree on the state at event {before.last.event}")
    profile = join(interval.tallies for interval in counted)
    profile.warnings += [warning for interval in counted for warning in interval.warnings]
    return profile


def _check_time(started: float, timeout: float | None) -> None:
    if timeout is not None and time.monotonic() - started > timeout:
        raise Inconclusive(f"timed out after {timeout:g} s")


def _count(task: Task, interval: _Interval) -> _Counted:
    started = time.monotonic()

    def check(*_: object) -> None:
        task.check()
        _check_time(started, interval.timeout)

    def interrupted() -> bool:
        check()
        return False

    tallies: list[bytes] = []
    warnings: list[str] = []
    recording = Recording(task.fetch(interval.recording))
    with stepping(recording, check) as stepper:
        stepper.while_waiting(check)
        if stepper.halt.event < interval.start:
            stepper.run(Orders(Mode.NATIVELY, event=interval.start), 0, FOREVER)
        first = _landmark(stepper)
        if not first.thread or first.event >= interval.end:
            return _Counted(b"", first, first)
        timeline = Timeline(stepper, focus=0)
        timeline.interrupted, timeline.warn = interrupted, warnings.append
        stepper.listeners[Told.TALLIES] = lambda _, more: tallies.append(more)
        while not timeline.profile(interval.end):
            stepper.ask(Ask.SEND_PROFILE)
            tallies.clear()
        stepper.ask(Ask.SEND_PROFILE)
        return _Counted(b"".join(tallies), first, _landmark(stepper), tuple(warnings))


def _landmark(stepper: Stepper) -> _Landmark:
    halt = stepper.halt
    if stepper.trouble:
        raise Inconclusive(stepper.trouble, halt.event)
    if halt.here.reason is Reason.END:
        return _Landmark(halt.event)
    registers = stepper.registers(halt.here.thread)[:_REGISTER_BYTES]
    return _Landmark(halt.event, halt.here.thread, registers)

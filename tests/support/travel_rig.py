"""Checks that a timeline repeats itself, wherever it is entered and in either direction."""

import contextlib
import random
import zlib

import pytest

import overdub
from overdub.abi.debug import Reason, Told
from overdub.explorer.travel.start import open_timeline
from overdub.explorer.travel.stepper import stepping
from overdub.explorer.travel.wire import Moment, Step, Stops
from overdub.tools.gdb.registers import signal_information

EDGE = 96 << 10
"""How much of each end of a mapping is compared."""


@pytest.fixture(autouse=True)
def bind_now(monkeypatch):
    """Lazy binding puts an XSAVE header on the stack, in which a processor is free to vary."""
    monkeypatch.setenv("LD_BIND_NOW", "1")


@contextlib.contextmanager
def travelling(path, **options):
    """Yield a timeline. Its `printed` and `warnings` collect what the user would be shown."""
    recording = overdub.Recording(path)
    with stepping(recording) as stepper:
        printed, warnings = bytearray(), []
        stepper.listeners[Told.PRINTED] = lambda fd, data: printed.extend(data * (fd == 1))
        timeline = open_timeline(recording, stepper, warn=warnings.append, **options)
        timeline.printed, timeline.warnings = printed, warnings
        yield timeline


def run_to_end(timeline):
    while timeline.forward(Stops()).reason is not Reason.END:
        pass
    assert not timeline.stepper.trouble
    assert not timeline.warnings


def registers(timeline):
    states = {tid: timeline.stepper.registers(tid) for tid in timeline.stepper.threads()}
    return {tid: state.replace(signal_information(state), b"", 1) for tid, state in states.items()}


def memory(timeline):
    read = timeline.stepper.read
    return {
        (mapping.start, mapping.end): zlib.crc32(
            read(mapping.start, size) + read(mapping.end - size, size)
        )
        for mapping in timeline.stepper.mappings()
        if mapping.protection & 2 and (size := min(mapping.end - mapping.start, EDGE))
    }


def step_there_and_back(timeline, count):
    """Returns how many steps were undone."""
    way = []
    before = None
    for _ in range(count):
        hit = timeline.forward(Stops(), Step())
        if hit.reason is Reason.END:
            break
        if hit.reason is Reason.STEP:
            before = before or memory(timeline)
            way.append((hit, registers(timeline)))
    for hit, expected in reversed(way):
        if hit.thread in timeline.stepper.threads() and hit.moment != timeline.now:
            timeline.step_back(Stops(), hit.thread)
        else:
            timeline.seek(hit.moment)
        assert timeline.now == hit.moment
        assert registers(timeline) == expected
    assert not way or memory(timeline) == before
    return len(way)


def wander(timeline, seed, visits, steps):
    """From random moments of a timeline whose end is known, step forwards and back again."""
    chance = random.Random(seed)
    undone, seen = 0, {}
    for _ in range(visits):
        timeline.seek(Moment(chance.randrange(timeline.begin.tick, timeline.end.tick) + 1))
        # Half of the walks cross an event, which a random tick seldom lies near.
        if chance.random() < 0.5:
            timeline.seek_event(timeline.halt.event + 1)
            timeline.seek(Moment(max(timeline.now.tick - 2, timeline.begin.tick + 1)))
        undone += step_there_and_back(timeline, chance.randint(1, steps))
        seen[timeline.now] = registers(timeline), memory(timeline)
    for moment in chance.sample(list(seen), len(seen)):
        timeline.seek(moment)
        assert (registers(timeline), memory(timeline)) == seen[moment]
    return undone

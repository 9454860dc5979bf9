"""How long replay takes, and how that grows with the recording."""

import time
from collections import deque
from functools import partial

from overdub.logfmt import Recording
from overdub.tools.bench import memory, recordings, takes
from overdub.tools.bench.processes import scratch
from overdub.tools.bench.results import Row, Series, Target, Unit, ratio
from overdub.tools.bench.rounds import Settings, interleave

_REQUESTS_PER_SECOND = 50_000
_GROWTH = 10


def measure_speed(exact_target: Target, changed_target: Target, settings: Settings) -> list[Row]:
    with scratch() as folder:
        take, load = takes.record_wrk(folder, settings.seconds)
        exact, pairs = interleave(
            settings.rounds,
            partial(takes.replay_exactly, take),
            lambda: (takes.replay_verbosely(take), takes.replay_by_default(take)),
        )
    changed, compared = map(list, zip(*pairs, strict=True))
    recorded = [load.seconds] * settings.rounds
    return [
        ratio("exact replay, to the recorded time", recorded, exact, Unit.SECONDS, exact_target),
        ratio("new log format, to exact replay", exact, changed, Unit.SECONDS, changed_target),
        ratio("the same, with files compared", exact, compared, Unit.SECONDS, changed_target),
    ]


def measure_reading(target: Target, settings: Settings) -> list[Row]:
    """Every event, in replay order, as an object in Python."""
    rates = []
    with scratch() as folder:
        takes.record_wrk(folder, settings.seconds)
        for _ in range(settings.rounds):
            began = time.perf_counter()
            recording = Recording(folder / recordings.NAME)
            deque(recording, maxlen=0)
            rates.append(recording.event_count / (time.perf_counter() - began) / 1e6)
    return [Row("events read", Series(rates, Unit.MILLION_EVENTS), target)]


def measure_growth(time_target: Target, memory_target: Target, settings: Settings) -> list[Row]:
    few = settings.seconds * _REQUESTS_PER_SECOND
    many = few * _GROWTH
    replays = {"exact": takes.replay_exactly, "new log format": takes.replay_verbosely}
    rows = []
    with scratch() as small_folder, scratch() as large_folder:
        small = takes.record_requests(small_folder, few)
        large = takes.record_requests(large_folder, many)
        for name, replay in replays.items():
            times = interleave(settings.rounds, partial(replay, small), partial(replay, large))
            title = f"{name}: {many:,} requests to {few:,}"
            rows.append(ratio(title, *times, Unit.SECONDS, time_target))

            # Sampling slows a replay down, so it has runs of its own.
            before, after = (
                Series([replay(take, memory.peak) / 1e6], Unit.MEGABYTES) for take in (small, large)
            )
            rows.append(Row(f"{name}: peak memory", after, memory_target, before, after))
    return rows

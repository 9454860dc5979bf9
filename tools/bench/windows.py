"""What `record --last` costs, beyond plain recording."""

from collections.abc import Sequence
from functools import partial

from overdub.tools.bench import loads, recordings, servers, throughput
from overdub.tools.bench.processes import Failure, compile_source, run, scratch
from overdub.tools.bench.results import Row, Series, Target, Unit, ratio
from overdub.tools.bench.rivals import Wrap
from overdub.tools.bench.rounds import Settings, together
from overdub.tools.bench.throughput import Workload

_HEAP_MEGABYTES = 1024
_PERIOD = 1
"""Seconds. A service would have a hundredth of these snapshots."""


def measure_pause(target: Target, settings: Settings) -> list[Row]:
    pauses = []
    with scratch() as build:
        command = [str(compile_source("ticker", build)), str(_HEAP_MEGABYTES), str(5 * _PERIOD)]
        for _ in range(settings.rounds):
            with scratch() as folder:
                output = run(recordings.last(f"{_PERIOD}s", command), folder).output
                pauses.append(float(output.split()[0]))
                if not recordings.check(folder, 1).facts.snapshot:
                    raise Failure("no snapshot was taken")
    return [Row("longest pause of a process of 1 GB", Series(pauses, Unit.MILLISECONDS), target)]


def measure_cost(target: Target, settings: Settings) -> list[Row]:
    wraps: list[Wrap] = [recordings.recorded, partial(recordings.last, f"{_PERIOD}s")]
    serve = partial(
        throughput.serve, Workload(servers.nginx, loads.wrk), seconds=settings.seconds + _PERIOD
    )

    def rates(sides: Sequence[Wrap]) -> list[float]:
        """One after another: in slices, snapshots would come more often than they are asked for."""
        return [throughput.rate(*serve([wrap])) for wrap in sides]

    (plain, windowed), control = together(settings.rounds, wraps, rates, key=float)
    title = f"nginx's throughput under --last {_PERIOD}s, to plain recording"
    return [ratio(title, plain, windowed, Unit.RATE, target), control]

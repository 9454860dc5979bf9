"""How much of a server's throughput is left while it is recorded."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from overdub.tools.bench import recordings
from overdub.tools.bench.loads import Load
from overdub.tools.bench.processes import Command, scratch
from overdub.tools.bench.results import Row, Series, Target, Unit, ratio
from overdub.tools.bench.rounds import Settings, interleave
from overdub.tools.bench.servers import free_port, serving


@dataclass(frozen=True)
class Workload:
    server: Callable[[Path, int], Command]
    """Takes a folder and a port."""
    client: Callable[[Path, int, int], Load]
    """Takes a folder, a port and seconds."""


def measure(workload: Workload, target: Target, settings: Settings) -> list[Row]:
    def load(folder: Path, wrap: Callable[[Command], Command]) -> Load:
        port = free_port()
        with serving(wrap(workload.server(folder, port)), folder, port):
            return workload.client(folder, port, settings.seconds)

    def plain() -> float:
        with scratch() as folder:
            return load(folder, list).rate

    def recorded() -> tuple[float, float]:
        with scratch() as folder:
            served = load(folder, recordings.recorded)
            recording = recordings.check(folder, served.requests)
            return served.rate, recording.log_size / served.requests

    baseline, measured = interleave(settings.rounds, plain, recorded)
    rates, sizes = zip(*measured, strict=True)
    return [
        ratio("throughput while recorded", baseline, rates, Unit.RATE, target),
        Row("log size for each request", Series(sizes, Unit.BYTES)),
    ]

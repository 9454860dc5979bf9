"""How much of a server's throughput is left while it is recorded."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from overdub.explorer.host.usage import process_tree
from overdub.tools.bench import prebuilt, recordings
from overdub.tools.bench.loads import Load
from overdub.tools.bench.processes import Command, scratch
from overdub.tools.bench.results import Row, Series, Target, Unit, ratio
from overdub.tools.bench.rivals import Wrap, rivals
from overdub.tools.bench.rounds import Settings, with_control
from overdub.tools.bench.servers import free_port, serving


@dataclass(frozen=True)
class Workload:
    server: Callable[[Path, int], Command]
    """Takes a folder and a port."""
    client: Callable[[Path, int, int], Load]
    """Takes a folder, a port and seconds."""
    record: Wrap = recordings.recorded
    warm_up: int = 0
    """Seconds of load that are not measured."""
    has_floor: bool = False
    """Whether it also runs under floor.c, which sees only calls through libc."""


@dataclass(frozen=True)
class Targets:
    throughput: Target
    latency: Target | None = None
    log_size: Target | None = None
    cost: Target | None = None


@dataclass(frozen=True)
class _Served:
    load: Load
    server_seconds: float
    """Processor time, with the recorder's drain."""
    client_seconds: float
    log_size: int


def measure(workload: Workload, targets: Targets, settings: Settings) -> list[Row]:
    def serve(wrap: Wrap, seconds: int = settings.seconds) -> _Served:
        with scratch() as folder:
            port = free_port()
            with serving(wrap(workload.server(folder, port)), folder, port) as job:
                if workload.warm_up:
                    workload.client(folder, port, workload.warm_up)
                server, client = _family_seconds(job.process.pid), _children_seconds()
                load = workload.client(folder, port, seconds)
                server = _family_seconds(job.process.pid) - server
                client = _children_seconds() - client
            is_recorded = wrap is workload.record
            size = recordings.check(folder, load.requests).log_size if is_recorded else 0
            return _Served(load, server, client, size)

    wraps = [workload.record] + [prebuilt.at_the_floor] * workload.has_floor
    found = with_control(
        settings.rounds,
        lambda: serve(list),
        lambda: [*map(serve, wraps)],
        key=_rate,
    )
    recorded, *floors = zip(*found.measurements, strict=True)
    rows = [*_rows(found.baselines, recorded, targets)]
    for floor in floors:
        for title, figure, unit in _FLOOR_ROWS:
            values = [*map(figure, found.baselines)], [*map(figure, floor)]
            rows.append(ratio(f"the floor: {title}", *values, unit))
    rows.append(found.control)
    for name, wrap in rivals():
        rates = [serve(list, 1).load.rate], [serve(wrap, 1).load.rate]
        rows.append(ratio(f"throughput under {name}", *rates, Unit.RATE))
    return rows


def _rows(plain: Sequence[_Served], recorded: Sequence[_Served], targets: Targets) -> Iterator[Row]:
    def compare(
        title: str, figure: Callable[[_Served], float], unit: Unit, target: Target | None = None
    ) -> Row:
        return ratio(title, [*map(figure, plain)], [*map(figure, recorded)], unit, target)

    yield compare("throughput while recorded", _rate, Unit.RATE, targets.throughput)
    if targets.latency:
        yield compare("99th-percentile latency", _latency, Unit.MICROSECONDS, targets.latency)
    yield compare("processor time for each request", _cost, Unit.MICROSECONDS, targets.cost)
    clients, servers = (
        [getattr(served, side) / served.load.seconds * 100 for served in plain]
        for side in ("client_seconds", "server_seconds")
    )
    yield ratio(
        "unrecorded: the server's share of a core to the client's", clients, servers, Unit.PERCENT
    )
    sizes = [served.log_size / served.load.requests for served in recorded]
    yield Row("log size for each request", Series(sizes, Unit.BYTES), targets.log_size)


def _latency(served: _Served) -> float:
    return served.load.slowest_percent or float("nan")


def _cost(served: _Served) -> float:
    return served.server_seconds / served.load.requests * 1e6


def _rate(served: _Served) -> float:
    return served.load.rate


_FLOOR_ROWS = ("throughput", _rate, Unit.RATE), ("processor time", _cost, Unit.MICROSECONDS)


def _family_seconds(root: int) -> float:
    """Each process's own time, and that of the children that it has waited for."""
    ticks = 0
    for pid in process_tree(root):
        with suppress(FileNotFoundError, ProcessLookupError):
            after_name = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2]
            ticks += sum(map(int, after_name.split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def _children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system

"""How much of a server's throughput is left while it is recorded."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from overdub.explorer.host.usage import process_tree
from overdub.tools.bench import prebuilt, recordings, slices
from overdub.tools.bench.loads import Client, Length, Load
from overdub.tools.bench.processes import Command, Job, scratch
from overdub.tools.bench.results import Row, Series, Target, Unit, ratio
from overdub.tools.bench.rivals import Wrap, rivals
from overdub.tools.bench.rounds import Settings, interleave, together
from overdub.tools.bench.servers import free_port, serving


@dataclass(frozen=True)
class Workload:
    server: Callable[[Path, int], Command]
    """Takes a folder and a port."""
    client: Callable[[Path, int, Length], Client]
    """Takes a folder and a port."""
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
class Served:
    load: Load
    server_seconds: float
    """Processor time, with the recorder's drain."""
    client_seconds: float
    log_size: float
    """For each request, counting those of the warm-up, which the log holds too."""


def serve(workload: Workload, wraps: Sequence[Wrap], seconds: int) -> list[Served]:
    """Start a server under each of `wraps`, and load them in slices."""
    with ExitStack() as stack:
        folders = [stack.enter_context(scratch()) for _ in wraps]
        with ExitStack() as running:
            servers = [
                running.enter_context(_started(workload, wrap, folder))
                for wrap, folder in zip(wraps, folders, strict=True)
            ]
            lengths = filter(None, (workload.warm_up, seconds))
            runs = [_load(workload, servers, length) for length in lengths]
        return [_with_log_size(folder, its) for folder, *its in zip(folders, *runs, strict=True)]


def _with_log_size(folder: Path, runs: Sequence[Served]) -> Served:
    """The last of a server's runs."""
    if not (folder / recordings.NAME).exists():
        return runs[-1]
    requests = sum(run.load.requests for run in runs)
    return replace(runs[-1], log_size=recordings.check(folder, requests).log_size / requests)


class _Server(NamedTuple):
    job: Job
    folder: Path
    port: int


@contextmanager
def _started(workload: Workload, wrap: Wrap, folder: Path) -> Iterator[_Server]:
    port = free_port()
    with serving(wrap(workload.server(folder, port)), folder, port) as job:
        yield _Server(job, folder, port)


def _load(workload: Workload, servers: Sequence[_Server], seconds: int) -> list[Served]:
    length = Length(seconds, len(servers))
    clients = [workload.client(folder, port, length) for _, folder, port in servers]
    before = [_family_seconds(server.job.process.pid) for server in servers]
    spent = slices.share(
        [
            slices.Party(client.command, server.folder, [server.job])
            for client, server in zip(clients, servers, strict=True)
        ]
    )
    served = []
    for server, client, earlier, its in zip(servers, clients, before, spent, strict=True):
        load = client.parse(its.output)
        load = replace(load, rate=load.requests / its.seconds)
        used = _family_seconds(server.job.process.pid) - earlier
        served.append(Served(load, used, its.processor_seconds, 0))
    return served


def measure(workload: Workload, targets: Targets, settings: Settings) -> list[Row]:
    wraps = [list, workload.record] + [prebuilt.at_the_floor] * workload.has_floor
    (plain, recorded, *floors), control = together(
        settings.rounds, wraps, partial(serve, workload, seconds=settings.seconds), key=rate
    )
    rows = [*_rows(plain, recorded, targets)]
    if targets.latency:
        rows.append(_measure_latency(workload, targets.latency, settings))
    for floor in floors:
        for title, figure, unit in _FLOOR_ROWS:
            values = [*map(figure, plain)], [*map(figure, floor)]
            rows.append(ratio(f"the floor: {title}", *values, unit))
    rows.append(control)
    for name, wrap in rivals():
        rates = ([rate(*serve(workload, [one], 1))] for one in (list, wrap))
        rows.append(ratio(f"throughput under {name}", next(rates), next(rates), Unit.RATE))
    return rows


def _measure_latency(workload: Workload, target: Target, settings: Settings) -> Row:
    """Each server runs alone: a request that waited for its next slice would be the slowest."""

    def latency(wrap: Wrap) -> float:
        [served] = serve(workload, [wrap], settings.seconds)
        return served.load.slowest_percent or float("nan")

    sides = interleave(settings.rounds, lambda: latency(list), lambda: latency(workload.record))
    return ratio("99th-percentile latency", *sides, Unit.MICROSECONDS, target)


def _rows(plain: Sequence[Served], recorded: Sequence[Served], targets: Targets) -> Iterator[Row]:
    def compare(
        title: str, figure: Callable[[Served], float], unit: Unit, target: Target | None = None
    ) -> Row:
        return ratio(title, [*map(figure, plain)], [*map(figure, recorded)], unit, target)

    yield compare("throughput while recorded", rate, Unit.RATE, targets.throughput)
    yield compare("processor time for each request", cost, Unit.MICROSECONDS, targets.cost)
    clients, servers = (
        [getattr(served, side) / served.load.seconds * 100 for served in plain]
        for side in ("client_seconds", "server_seconds")
    )
    yield ratio(
        "unrecorded: the server's share of a core to the client's", clients, servers, Unit.PERCENT
    )
    sizes = [served.log_size for served in recorded]
    yield Row("log size for each request", Series(sizes, Unit.BYTES), targets.log_size)


def cost(served: Served) -> float:
    return served.server_seconds / served.load.requests * 1e6


def rate(served: Served) -> float:
    return served.load.rate


_FLOOR_ROWS = ("throughput", rate, Unit.RATE), ("processor time", cost, Unit.MICROSECONDS)


def _family_seconds(root: int) -> float:
    """Each process's own time, and that of the children that it has waited for."""
    ticks = 0
    for pid in process_tree(root):
        with suppress(FileNotFoundError, ProcessLookupError):
            after_name = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2]
            ticks += sum(map(int, after_name.split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")

"""Every benchmark, with its targets and the programs that it needs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from overdub.tools.bench import (
    calls,
    gates,
    jobs,
    listings,
    loads,
    paging,
    recordings,
    replays,
    servers,
    stops,
    throughput,
    tls_gates,
    travel,
    validations,
    windows,
)
from overdub.tools.bench.results import Row, Target
from overdub.tools.bench.rounds import Settings
from overdub.tools.bench.throughput import Targets, Workload


@dataclass(frozen=True)
class Benchmark:
    programs: tuple[str, ...]
    measure: Callable[[Settings], list[Row]]


_ONE_THREAD = Targets(Target(">=", 0.95), latency=Target("<=", 1.1))
_BUSIER = Targets(Target(">=", 0.85))
_NODE = Workload(servers.node_service, loads.wrk, warm_up=1)


def _call(name: str, nanoseconds: int, *, armed: bool) -> Benchmark:
    return Benchmark(("gcc",), partial(calls.measure, name, Target("<", nanoseconds), armed=armed))


def _server(programs: tuple[str, ...], workload: Workload, targets: Targets = _BUSIER) -> Benchmark:
    return Benchmark(programs, partial(throughput.measure, workload, targets))


def _parallel(programs: tuple[str, ...], workload: Workload) -> Benchmark:
    workload = replace(workload, record=recordings.in_parallel)
    return _server(programs, workload, Targets(Target(">=", 0.9)))


def _redis(depth: int, usual_rate: int, targets: Targets) -> Benchmark:
    client = partial(loads.redis, depth=depth, usual_rate=usual_rate)
    workload = Workload(servers.redis, client, has_floor=True)
    return _server(("redis-server", "redis-benchmark", "gcc"), workload, targets)


def _job(
    programs: tuple[str, ...], task: jobs.Task, factor: float, replay: Target | None = None
) -> Benchmark:
    return Benchmark(programs, partial(jobs.measure, task, Target("<=", factor), replay))


BENCHMARKS = {
    "getppid": _call("getppid", nanoseconds=40, armed=True),
    "clock_gettime": _call("clock_gettime", nanoseconds=15, armed=False),
    "nginx": _server(
        ("nginx", "wrk", "gcc"),
        Workload(servers.nginx, loads.wrk, has_floor=True),
        Targets(Target(">=", 0.88), _ONE_THREAD.latency, Target("<", 40), Target("<=", 1.08)),
    ),
    "nginx-pipelined": _server(
        ("nginx", "wrk", "gcc"),
        Workload(servers.nginx, partial(loads.wrk, depth=16), has_floor=True),
        Targets(Target(">=", 0.93)),
    ),
    "nginx-workers": _server(
        ("nginx", "wrk"), Workload(partial(servers.nginx, workers=2), loads.wrk)
    ),
    "apache": _server(("apache2", "wrk"), Workload(servers.apache, loads.wrk)),
    "redis": _redis(1, 75_000, _ONE_THREAD),
    "redis-pipelined": _redis(16, 750_000, Targets(Target(">=", 0.92))),
    "memcached": _server(("memcached", "gcc"), Workload(servers.memcached, loads.memcached)),
    "postgresql": _server(("pgbench",), Workload(servers.postgresql, loads.postgresql)),
    "mariadb": _server(("mariadbd", "mariadb-slap"), Workload(servers.mariadb, loads.mariadb)),
    "node": _server(("node", "wrk"), _NODE),
    "apache-parallel": _parallel(
        ("apache2", "wrk", "gcc"), Workload(servers.apache, loads.wrk, has_floor=True)
    ),
    "postgresql-parallel": _parallel(
        ("pgbench", "gcc"), Workload(servers.postgresql, loads.postgresql, has_floor=True)
    ),
    "mariadb-parallel": _parallel(
        ("mariadbd", "mariadb-slap", "gcc"),
        Workload(servers.mariadb, loads.mariadb, has_floor=True),
    ),
    "go-parallel": _parallel(("go", "wrk"), Workload(servers.go_service, loads.wrk)),
    "java-parallel": _parallel(
        ("javac", "wrk", "gcc"),
        Workload(servers.java_service, loads.wrk, warm_up=3, has_floor=True),
    ),
    "node-parallel": _parallel(("node", "wrk"), _NODE),
    "threads-parallel": _job(("gcc",), jobs.THREADS, 1.05),
    "cp": _job(("cp",), jobs.COPY, 1.4),
    "make": _job(("make", "gcc"), jobs.BUILD, 1.12, replay=Target("<=", 1)),
    "compute": _job(("gcc",), jobs.COMPUTE, 1.03),
    "jit": _job(("node",), jobs.JIT, 1.03),
    "stops": Benchmark(("gcc",), partial(stops.measure, Target("<", 1.1), Target("<", 50))),
    "snapshot": Benchmark(("gcc",), partial(windows.measure_pause, Target("<", 50))),
    "last": Benchmark(("nginx", "wrk"), partial(windows.measure_cost, Target(">=", 0.97))),
    "start": Benchmark((), partial(jobs.measure_start, Target("<=", 50), Target("<=", 300))),
    "replay": Benchmark(
        ("nginx", "wrk"), partial(replays.measure_speed, Target("<=", 0.2), Target("<=", 1.3))
    ),
    "growth": Benchmark(
        ("nginx",), partial(replays.measure_growth, Target("<=", 11), Target("<", 300))
    ),
    "paging": Benchmark(("nginx",), partial(paging.measure, Target("<", 1), Target("<=", 5))),
    "listings": Benchmark(("nginx",), partial(listings.measure, Target("<=", 2), Target("<=", 3))),
    "reading": Benchmark(("nginx", "wrk"), partial(replays.measure_reading, Target(">=", 5))),
    "validate": Benchmark(("micromamba",), partial(validations.measure_cost, Target("<=", 5))),
    "validate-workers": Benchmark(
        ("micromamba",), partial(validations.measure_workers, Target(">=", 1.7))
    ),
    "gate": Benchmark(("redis-server",), partial(gates.measure, Target("<=", 3), Target("<=", 6))),
    "gate-growth": Benchmark(
        ("redis-server",), partial(gates.measure_growth, Target("<=", 11), Target("<", 500))
    ),
    "gate-tls": Benchmark(("openssl",), partial(tls_gates.measure, Target("<=", 2))),
    "checkpoint": Benchmark(("gcc",), partial(travel.measure_checkpoint, Target("<", 10))),
    "reverse": Benchmark(("gcc", "gdb"), partial(travel.measure_reverse, Target("<", 1))),
    "history": Benchmark(
        ("gcc", "gdb"),
        partial(travel.measure_history, Target("<", 1.5), Target("<", 200), Target("<", 2)),
    ),
    "trace": Benchmark(("gcc",), partial(travel.measure_trace, Target(">=", 1.7))),
}

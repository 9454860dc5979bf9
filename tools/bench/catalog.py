"""Every benchmark, with its targets and the programs that it needs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from overdub.tools.bench import build, calls, loads, replays, servers, throughput
from overdub.tools.bench.results import Row, Target
from overdub.tools.bench.rounds import Settings
from overdub.tools.bench.throughput import Workload


@dataclass(frozen=True)
class Benchmark:
    programs: tuple[str, ...]
    measure: Callable[[Settings], list[Row]]


def _call(name: str, nanoseconds: int) -> Benchmark:
    return Benchmark(("gcc",), partial(calls.measure, name, Target("<", nanoseconds)))


def _server(programs: tuple[str, ...], workload: Workload, share: float = 0.70) -> Benchmark:
    return Benchmark(programs, partial(throughput.measure, workload, Target(">=", share)))


def _redis(depth: int, usual_rate: int) -> Benchmark:
    client = partial(loads.redis, depth=depth, usual_rate=usual_rate)
    return _server(("redis-server", "redis-benchmark"), Workload(servers.redis, client))


BENCHMARKS = {
    "getppid": _call("getppid", nanoseconds=150),
    "clock_gettime": _call("clock_gettime", nanoseconds=50),
    "nginx": _server(("nginx", "wrk"), Workload(servers.nginx, loads.wrk), share=0.80),
    "nginx-workers": _server(
        ("nginx", "wrk"), Workload(partial(servers.nginx, workers=2), loads.wrk)
    ),
    "apache": _server(("apache2", "wrk"), Workload(servers.apache, loads.wrk)),
    "redis": _redis(depth=1, usual_rate=75_000),
    "redis-pipelined": _redis(depth=16, usual_rate=750_000),
    "memcached": _server(("memcached", "gcc"), Workload(servers.memcached, loads.memcached)),
    "make": Benchmark(("make", "gcc"), partial(build.measure, Target("<=", 1.5))),
    "replay": Benchmark(
        ("nginx", "wrk"), partial(replays.measure_speed, Target("<", 1), Target("<=", 3))
    ),
    "growth": Benchmark(
        ("nginx",), partial(replays.measure_growth, Target("<=", 12), Target("<", 500))
    ),
}

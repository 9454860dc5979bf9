"""What it costs to gate a change to a web service."""

import sys
import time
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

from overdub.tools.bench import memory, prices, recordings, servers
from overdub.tools.bench.processes import TIME_LIMIT, Command, Failure, scratch, start
from overdub.tools.bench.results import Row, Series, Target, Unit, ratio
from overdub.tools.bench.rounds import Settings, interleave

EXCHANGES = 10_000
_PER_SECOND = 100_000
"""Exchanges in the largest recording, for each of `Settings.seconds`."""


def measure(same: Target, different: Target, settings: Settings) -> list[Row]:
    rows = []
    with scratch() as folder:
        _record(folder, EXCHANGES)
        for change, status, outcome, target in (
            ("log", 0, "none differs", same),
            ("bug", 1, "1% differ", different),
            ("log,bug", 1, "1% differ, with steady replays", different),
        ):
            exact, gate = partial(recordings.replay, folder), partial(_gate, folder, change, status)
            title = f"{EXCHANGES:,} exchanges, {outcome}, to exact replay"
            rows.append(
                ratio(title, *interleave(settings.rounds, exact, gate), Unit.SECONDS, target)
            )
    return rows


def measure_growth(time_target: Target, memory_target: Target, settings: Settings) -> list[Row]:
    """With steady replays, which take the most of both. It has one round, as each takes minutes."""
    most = _PER_SECOND * settings.seconds
    seconds, peaks = [], []
    for count in (most // 10, most):
        with scratch() as folder:
            _record(folder, count)
            with start(_command("log,bug"), folder, TIME_LIMIT * count // EXCHANGES) as job:
                peaks.append(Series([memory.peak(job, status=1) / 1e6], Unit.MEGABYTES))
                seconds.append([time.monotonic() - job.started])
                if f"{count // 100:,} of {count:,} exchanges differ" not in job.output():
                    raise job.failure("did not find the bug")
    title = f"{most:,} exchanges to {most // 10:,}"
    return [
        ratio(f"{title}: time", seconds[0], seconds[1], Unit.SECONDS, time_target),
        Row(f"{title}: peak memory", peaks[1], memory_target, *peaks),
    ]


def _record(folder: Path, count: int) -> None:
    redis_port = servers.free_port()
    with servers.serving(servers.redis(folder, redis_port), folder, redis_port):
        port = servers.free_port()
        service = [sys.executable, "-IS", prices.__file__, str(port), str(redis_port)]
        with (
            servers.serving(recordings.recorded(service), folder, port),
            closing(HTTPConnection(servers.HOST, port, timeout=TIME_LIMIT)) as client,
        ):
            for number in range(count):
                client.request("GET", f"/items/{number}")
                if not client.getresponse().read():
                    raise Failure("the service gave an empty answer")
    recordings.check(folder, count)


def _gate(folder: Path, change: str, status: int) -> float:
    with start(_command(change), folder) as job:
        return job.wait(status)


def _command(change: str) -> Command:
    return ["overdub", "validate", recordings.NAME, f"--env=CHANGE={change}", "--only=sockets"]

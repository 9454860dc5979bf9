"""What it costs to gate a change to a web service."""

import sys
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

from overdub.tools.bench import prices, recordings, servers
from overdub.tools.bench.processes import TIME_LIMIT, Failure, scratch, start
from overdub.tools.bench.results import Row, Target, Unit, ratio
from overdub.tools.bench.rounds import Settings, interleave

EXCHANGES = 10_000


def measure(same: Target, different: Target, settings: Settings) -> list[Row]:
    rows = []
    with scratch() as folder:
        _record(folder)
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


def _record(folder: Path) -> None:
    redis_port = servers.free_port()
    with servers.serving(servers.redis(folder, redis_port), folder, redis_port):
        port = servers.free_port()
        service = [sys.executable, "-IS", prices.__file__, str(port), str(redis_port)]
        with (
            servers.serving(recordings.recorded(service), folder, port),
            closing(HTTPConnection(servers.HOST, port, timeout=TIME_LIMIT)) as client,
        ):
            for number in range(EXCHANGES):
                client.request("GET", f"/items/{number}")
                if not client.getresponse().read():
                    raise Failure("the service gave an empty answer")
    recordings.check(folder, EXCHANGES)


def _gate(folder: Path, change: str, status: int) -> float:
    options = [f"--env=CHANGE={change}", "--only=sockets"]
    with start(["overdub", "validate", recordings.NAME, *options], folder) as job:
        return job.wait(status)

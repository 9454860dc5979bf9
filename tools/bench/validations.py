"""What it costs to validate a release of Redis, and what a second worker gains."""

import json
import socket
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import overdub
from overdub.tools.bench import recordings, servers
from overdub.tools.bench.processes import TIME_LIMIT, Failure, run, scratch
from overdub.tools.bench.results import Row, Target, Unit, ratio
from overdub.tools.bench.rounds import Settings, interleave

RECORDED = "7.2.0"
LATER = ("7.2.11", "8.8.0")
"""One of the same branch, and one that has another thread and other descriptors."""
VALIDATIONS = 16

_COMMANDS_PER_SECOND = 50_000
_COMMANDS = ("SET k{0} v", "APPEND k{0} w", "INCRBY n {0}", "HSET h f {0}", "ZADD z {0} a")
"""Each is answered in one line."""


def measure_cost(target: Target, settings: Settings) -> list[Row]:
    count = settings.seconds * _COMMANDS_PER_SECOND
    rows = []
    with scratch() as folder:
        record(folder, count)
        for version in LATER:
            validate = partial(_validate, folder, _release(version))
            times = interleave(settings.rounds, partial(_replay, folder), validate)
            title = f"{RECORDED} to {version}, {count:,} commands, to exact replay"
            rows.append(ratio(title, *times, Unit.SECONDS, target))
    return rows


def measure_workers(target: Target, settings: Settings) -> list[Row]:
    """Both sides are Dask clusters of local processes, and their times include starting them."""
    with scratch() as folder:
        record(folder, settings.seconds * _COMMANDS_PER_SECOND)
        two, one = interleave(
            settings.rounds, partial(_on_workers, folder, 2), partial(_on_workers, folder, 1)
        )
    title = f"{VALIDATIONS} validations: one worker's time to two's"
    return [ratio(title, two, one, Unit.SECONDS, target)]


def record(folder: Path, count: int) -> None:
    """Each command waits for the answer to the last, so that it has calls of its own."""
    port = servers.free_port()
    _, *arguments = servers.redis(folder, port)
    command = recordings.recorded([_release(RECORDED) / "bin/redis-server", *arguments])
    with (
        servers.serving(command, folder, port),
        socket.create_connection((servers.HOST, port), TIME_LIMIT) as connection,
        connection.makefile("rb") as answers,
    ):
        for number in range(count):
            text = _COMMANDS[number % len(_COMMANDS)].format(number // len(_COMMANDS) % 1000)
            connection.sendall(f"{text}\r\n".encode())
            if (answer := answers.readline())[:1] not in (b"+", b":"):
                raise Failure(f"{text} got the reply {answer!r}")
    recordings.check(folder, count)


def _release(version: str) -> Path:
    try:
        from scenarios.framework.fetch import conda
    except ModuleNotFoundError:
        raise Failure("the releases come from scenarios/, so run this in a checkout") from None
    return conda("redis-server", version)


def _replay(folder: Path) -> float:
    """An exact replay that diverges exits with 125."""
    return run(["overdub", "replay", recordings.NAME], folder).seconds


def _validate(folder: Path, release: Path) -> float:
    options = [f"--each={_release(RECORDED)}={release}", "--only=sockets", "--json=report.json"]
    seconds = run(["overdub", "validate", recordings.NAME, *options], folder).seconds
    results = json.loads((folder / "report.json").read_text())["results"]
    _require_same([result["verdict"] for result in results])
    return seconds


def _on_workers(folder: Path, count: int) -> float:
    changes = overdub.Changes((overdub.Swap(_release(RECORDED), _release(LATER[0])),))
    sockets = overdub.Comparison.parse(only=["sockets"])
    started = time.monotonic()
    with overdub.open_cluster(jobs=count, isolated=True) as cluster:
        validation = overdub.validate(
            folder / recordings.NAME, [changes] * VALIDATIONS, sockets, cluster=cluster
        )
    seconds = time.monotonic() - started
    _require_same([result.verdict for result in validation])
    return seconds


def _require_same(verdicts: Sequence[str]) -> None:
    if set(verdicts) != {overdub.Verdict.SAME_OUTPUT}:
        raise Failure(f"the verdicts are {', '.join(verdicts)}, and should be same-output")

"""A recording of nginx, and the two replays of it that are measured. Each checks its result."""

import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from overdub.explorer.model.report import Verdict
from overdub.tools.bench import loads, recordings, servers
from overdub.tools.bench.processes import Command, Failure, Job, start

Meter = Callable[[Job], float]
"""Waits for a replay to end, and returns what it measured."""


@dataclass(frozen=True)
class Take:
    folder: Path
    agents: Sequence[str]
    """The user agent of each request, in any order."""


def record_wrk(folder: Path, seconds: int) -> tuple[Take, loads.Load]:
    port = servers.free_port()
    with servers.serving(_recorded_nginx(folder, port), folder, port):
        load = loads.wrk(folder, port, loads.Length(seconds)).run(folder)
    recordings.check(folder, load.requests)
    # nginx also logs the requests that were in flight when wrk stopped counting.
    return Take(folder, [loads.WRK_AGENT] * len(_log(folder))), load


def record_requests(folder: Path, count: int) -> Take:
    port = servers.free_port()
    agents = [f"agent-{number}" for number in range(count)]
    with servers.serving(_recorded_nginx(folder, port), folder, port):
        loads.browse(port, agents)
    recordings.check(folder, count)
    return Take(folder, agents)


def replay_exactly(take: Take, meter: Meter = Job.wait) -> float:
    return _replay(take, [], Verdict.IDENTICAL, meter)


def replay_verbosely(take: Take, meter: Meter = Job.wait) -> float:
    """Replay with the user agent added to the log format."""
    export = take.folder / "export"
    changes = ["--swap", "nginx.conf=verbose.conf", "--only", "sockets", "--export", export.name]
    figure = _replay(take, changes, Verdict.SAME_OUTPUT, meter)
    lines = [line.partition(" ") for line in _log(export / take.folder.relative_to("/"))]
    if [status for status, _, _ in lines] != _log(take.folder):
        raise Failure("the replayed log does not have the recorded requests")
    if sorted(agent for _, _, agent in lines) != sorted(take.agents):
        raise Failure("the replayed log does not have the user agents that were sent")
    shutil.rmtree(export)
    return figure


def replay_by_default(take: Take) -> float:
    """The same change, with the access log compared too."""
    changes = ["--swap", "nginx.conf=verbose.conf"]
    return _replay(take, changes, Verdict.DIFFERENT_OUTPUT, Job.wait)


def _recorded_nginx(folder: Path, port: int) -> Command:
    servers.nginx(folder, port, log_format=servers.VERBOSE, name="verbose.conf")
    return recordings.recorded(servers.nginx(folder, port))


def _replay(take: Take, changes: Sequence[str], expected: Verdict, meter: Meter) -> float:
    report = take.folder / "report.json"
    command: Command = ["overdub", "replay", recordings.NAME, "--json", report, *changes]
    with start(command, take.folder) as job:
        figure = meter(job)
    verdict = json.loads(report.read_text())["verdict"]
    if verdict != expected:
        raise Failure(f"the replay's verdict is {verdict}, and should be {expected}")
    return figure


def _log(folder: Path) -> list[str]:
    return (folder / "access.log").read_text().splitlines()

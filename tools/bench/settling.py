"""How many parallel recordings of loaded servers replay to their outputs.

`python -m overdub.tools.bench.settling COUNT [SERVER...]` prints a table in Markdown.
"""

import filecmp
import json
import random
import socket
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from overdub.explorer.model.report import Verdict
from overdub.tools.bench import loads, recordings, servers
from overdub.tools.bench.processes import TIME_LIMIT, Command, Failure, scratch, start

_REQUESTS = 2048
_KEYS = 64
_TIMEOUT = 10
_CALM = 0.05
"""Seconds before the first request, and between the last and the signal that stops the server.

Apache closes idle connections while its workers have yet to start.
"""


@dataclass(frozen=True)
class Outcome:
    is_settled: bool
    runs: int
    seconds: float


def _share_keys(folder: Path, port: int) -> None:
    """One request in four is a set, and any connection may ask for any key."""
    with ExitStack() as stack:
        links = [
            stack.enter_context(socket.create_connection((servers.HOST, port), TIME_LIMIT))
            for _ in range(loads.CONNECTIONS)
        ]
        for _ in range(_REQUESTS // len(links)):
            for link in links:
                key, value = random.randrange(_KEYS), random.randbytes(8).hex()
                store = f"set k{key} 0 0 {len(value)}\r\n{value}\r\n"
                link.sendall(random.choice([store, *[f"get k{key}\r\n"] * 3]).encode())
            for link in links:
                if not link.recv(4096).endswith((b"STORED\r\n", b"END\r\n")):
                    raise Failure("memcached gave a wrong reply")


def _browse(folder: Path, port: int) -> None:
    loads.browse(port, [f"agent-{number}" for number in range(_REQUESTS)])


def _query(folder: Path, port: int) -> None:
    """One client reads the table first, as a server that has been up for a while has it cached."""
    count = loads.DATABASE_CONNECTIONS
    loads.pgbench(folder, port, "-c1", f"-t{_REQUESTS // 4}").run(folder)
    loads.pgbench(folder, port, f"-c{count}", f"-t{_REQUESTS // count}").run(folder)


_SERVERS: dict[str, tuple[Callable[[Path, int], Command], Callable[[Path, int], None]]] = {
    "memcached": (servers.memcached, _share_keys),
    "apache": (servers.apache, _browse),
    "postgresql": (servers.postgresql, _query),
}


def attempt(name: str) -> Outcome:
    """Raises Failure at a wrong verdict: a difference, or a pass with other files."""
    server, client = _SERVERS[name]
    with scratch() as folder:
        port = servers.free_port()
        with servers.serving(recordings.in_parallel(server(folder, port)), folder, port):
            time.sleep(_CALM)
            client(folder, port)
            time.sleep(_CALM)
        options = ["--json", "report.json", "--export", "export", "--timeout", str(_TIMEOUT)]
        with start(["overdub", "replay", recordings.NAME, *options], folder) as job:
            job.process.wait(TIME_LIMIT)
        report = json.loads((folder / "report.json").read_text())
        is_settled = report["verdict"] != Verdict.INCONCLUSIVE
        if report["verdict"] == Verdict.DIFFERENT_OUTPUT:
            raise Failure(f"{name} differs from itself")
        exported = folder / "export" / folder.relative_to("/")
        for file in filter(Path.is_file, exported.rglob("*")) if is_settled else ():
            if not filecmp.cmp(file, folder / file.relative_to(exported), shallow=False):
                raise Failure(f"{name} passes with another {file.name}")
        if not is_settled:
            print(f"{name}: {report['reason']}", file=sys.stderr)
        return Outcome(is_settled, report["search"]["runs"], report["seconds"])


def main(count: int, names: list[str]) -> None:
    print("| Server | Replay to their outputs | In one run | Most runs | Median time |")
    print("|---|--:|--:|--:|--:|")
    for name in names or _SERVERS:
        outcomes = [attempt(name) for _ in range(count)]
        runs = [one.runs for one in outcomes if one.is_settled]
        cells = f"{len(runs)} of {count}", runs.count(1), max(runs, default=0)
        seconds = median(one.seconds for one in outcomes)
        print(f"| {name} | {' | '.join(map(str, cells))} | {seconds:.1f} s |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])

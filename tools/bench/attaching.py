"""Attaches to loaded servers again and again: `make attaching`.

It fails if a request does, or if a recording does not replay exactly.
"""

import argparse
import http.client
import shutil
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path

from overdub.logfmt import OverdubError
from overdub.tools.bench import processes, recordings, servers
from overdub.tools.bench.processes import Command, Failure

_CLIENTS = 4
_FOR_EACH_CONNECTION = 200
_PAUSE = 0.001
_Client = Callable[[int], Iterator[None]]
"""Takes a port, and makes a request for each item."""


def _http(port: int) -> Iterator[None]:
    with closing(http.client.HTTPConnection(servers.HOST, port, 10)) as connection:
        for _ in range(_FOR_EACH_CONNECTION):
            connection.request("GET", "/index.html")
            answer = connection.getresponse()
            if answer.status != 200 or not answer.read():
                raise Failure(f"a request got the status {answer.status}")
            yield


def _redis(port: int) -> Iterator[None]:
    with socket.create_connection((servers.HOST, port), 10) as link, link.makefile("rb") as lines:
        key = time.monotonic_ns()
        for number in range(1, _FOR_EACH_CONNECTION):
            link.sendall(b"INCR %d\r\n" % key)
            if lines.readline() != b":%d\r\n" % number:
                raise Failure("Redis has lost count")
            yield


_SERVERS: dict[str, tuple[Callable[[Path, int], Command], _Client]] = {
    "redis": (servers.redis, _redis),
    "nginx": (partial(servers.nginx, workers=2), _http),
    "go": (servers.go_service, _http),
    "java": (servers.java_service, _http),
}


def _load(client: _Client, port: int, done: threading.Event) -> tuple[int, float]:
    """Returns the number of requests, and the seconds that the slowest took."""
    requests, slowest = count(), 0.0
    while not done.is_set():
        began = time.monotonic()
        for _ in client(port):
            next(requests)
            slowest = max(slowest, time.monotonic() - began)
            time.sleep(_PAUSE)
            began = time.monotonic()
    return next(requests), slowest


def _visit(name: str, times: int) -> str:
    server, client = _SERVERS[name]
    port, done = servers.free_port(), threading.Event()
    with (
        processes.scratch() as folder,
        servers.serving(server(folder, port), folder, port) as job,
        ThreadPoolExecutor(_CLIENTS) as pool,
    ):
        loads = [pool.submit(_load, client, port, done) for _ in range(_CLIENTS)]
        attach = "overdub", "record", "--pid", str(job.process.pid), "--for", "200ms"
        try:
            for _ in range(times):
                processes.run([*attach, "-o", recordings.NAME], folder)
                recordings.replay(folder)
                shutil.rmtree(folder / recordings.NAME)
        finally:
            done.set()
        requests, waits = zip(*(load.result() for load in loads), strict=True)
    return f"| {name} | {times} | {sum(requests):,} | {max(waits) * 1e3:.0f} ms |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("times", type=int)
    parser.add_argument("servers", nargs="*", help=f"of {', '.join(_SERVERS)}")
    options = parser.parse_args()
    print("| Server | Recordings | Requests | The slowest |\n|---|--:|--:|--:|")
    try:
        for name in options.servers or _SERVERS:
            print(_visit(name, options.times), flush=True)
    except (OverdubError, OSError, http.client.HTTPException) as error:
        print(f"attaching: {name}: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

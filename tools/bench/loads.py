"""Clients that load a server on loopback. A load that sees any error raises Failure."""

import csv
import re
import socket
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from overdub.tools.bench.processes import TIME_LIMIT, Failure, compile_source, run
from overdub.tools.bench.servers import HOST, PAGE

CONNECTIONS = 32
WRK_AGENT = "wrk"


@dataclass(frozen=True)
class Load:
    requests: int
    rate: float
    """Requests a second."""

    @property
    def seconds(self) -> float:
        return self.requests / self.rate


def wrk(folder: Path, port: int, seconds: int) -> Load:
    options = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-H", f"User-Agent: {WRK_AGENT}"]
    return parse_wrk(run(["wrk", *options, f"http://{HOST}:{port}/index.html"], folder).output)


def parse_wrk(output: str) -> Load:
    """wrk exits with 0 whatever the server did, so its errors show only here."""
    if errors := re.search(r"(Socket errors|Non-2xx).*", output):
        raise Failure(f"wrk saw errors: {errors[0]}")
    totals = re.search(r"(\d+) requests in .*Requests/sec: +([\d.]+)", output, re.DOTALL)
    if not totals or int(totals[1]) == 0:
        raise Failure("wrk completed no request")
    return Load(int(totals[1]), float(totals[2]))


def redis(folder: Path, port: int, seconds: int, *, depth: int, usual_rate: int) -> Load:
    """redis-benchmark takes a count and not a time, so `usual_rate` turns one into the other."""
    requests = seconds * usual_rate
    options = f"-h {HOST} -p {port} -c {CONNECTIONS} -n {requests} -P {depth} -t set --csv"
    output = run(["redis-benchmark", *options.split()], folder).output
    match list(csv.reader(output.splitlines())):
        case [["test", "rps", *_], ["SET", rate, *_]]:
            return Load(requests, float(rate))
    raise Failure(f"redis-benchmark saw errors: {output.strip()}")


def memcached(folder: Path, port: int, seconds: int) -> Load:
    client = compile_source("memcached_load", folder)
    requests, rate = run([client, str(port), str(CONNECTIONS), str(seconds)], folder).output.split()
    return Load(int(requests), float(rate))


def browse(port: int, agents: Sequence[str]) -> None:
    """Fetch the page once as each user agent. Unlike wrk, this makes an exact count of requests."""
    deadline = time.monotonic() + TIME_LIMIT
    try:
        with ExitStack() as stack:
            connections = [
                stack.enter_context(socket.create_connection((HOST, port), TIME_LIMIT))
                for _ in range(CONNECTIONS)
            ]
            for first in range(0, len(agents), CONNECTIONS):
                if time.monotonic() > deadline:
                    raise Failure(f"only {first:,} requests were served in {TIME_LIMIT} s")
                _fetch_together(connections, agents[first : first + CONNECTIONS])
    except OSError as error:
        raise Failure(f"a request failed: {error}") from error


def _fetch_together(connections: Sequence[socket.socket], agents: Sequence[str]) -> None:
    for connection, agent in zip(connections, agents, strict=False):
        request = f"GET /index.html HTTP/1.1\r\nHost: {HOST}\r\nUser-Agent: {agent}\r\n\r\n"
        connection.sendall(request.encode())
    page = PAGE.encode()
    for connection in connections[: len(agents)]:
        reply = b""
        while not reply.endswith(page):
            part = connection.recv(4096)
            reply += part
            if not part or not reply.startswith(b"HTTP/1.1 200"):
                raise Failure(f"a request got the reply {reply[:40]!r}")

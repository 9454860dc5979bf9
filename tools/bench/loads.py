"""Clients that load a server on loopback. A load that sees any error raises Failure."""

import csv
import re
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from overdub.tools.bench.processes import TIME_LIMIT, Command, Failure, compile_source, run
from overdub.tools.bench.servers import HOST, PAGE, ROWS

CONNECTIONS = 32
WRK_AGENT = "wrk"

DATABASE_CONNECTIONS = 8
_PIPELINE = """
function init() batch = string.rep(wrk.format(), {depth}) end
function request() return batch end
"""
_QUERY = "SELECT v FROM t WHERE id ="


@dataclass(frozen=True)
class Load:
    requests: int
    rate: float
    """Requests a second."""
    slowest_percent: float | None = None
    """The 99th percentile of the latency in microseconds, if the client reports it."""

    @property
    def seconds(self) -> float:
        return self.requests / self.rate


@dataclass(frozen=True)
class Length:
    seconds: int
    parties: int = 1
    """That share the machine in slices. A client that goes by the clock must allow for them."""

    @property
    def by_the_clock(self) -> int:
        return self.seconds * self.parties


@dataclass(frozen=True)
class Client:
    command: Command
    parse: Callable[[str], Load]

    def run(self, folder: Path) -> Load:
        return self.parse(run(self.command, folder).output)


def wrk(folder: Path, port: int, length: Length, *, depth: int = 1) -> Client:
    options = [
        "-t1",
        "--latency",
        f"-c{CONNECTIONS}",
        f"-d{length.by_the_clock}s",
        "-H",
        f"User-Agent: {WRK_AGENT}",
    ]
    if depth > 1:
        (folder / "pipeline.lua").write_text(_PIPELINE.format(depth=depth))
        options += ["-s", "pipeline.lua"]
    return Client(["wrk", *options, f"http://{HOST}:{port}/index.html"], parse_wrk)


def parse_wrk(output: str) -> Load:
    """wrk exits with 0 whatever the server did, so its errors show only here."""
    if errors := re.search(r"(Socket errors|Non-2xx).*", output):
        raise Failure(f"wrk saw errors: {errors[0]}")
    totals = re.search(r"(\d+) requests in .*Requests/sec: +([\d.]+)", output, re.DOTALL)
    if not totals or int(totals[1]) == 0:
        raise Failure("wrk completed no request")
    tail = re.search(r" 99% +([\d.]+)(us|ms|s)\b", output)
    latency = float(tail[1]) * {"us": 1, "ms": 1e3, "s": 1e6}[tail[2]] if tail else None
    return Load(int(totals[1]), float(totals[2]), latency)


def redis(folder: Path, port: int, length: Length, *, depth: int, usual_rate: int) -> Client:
    """redis-benchmark takes a count and not a time, so `usual_rate` turns one into the other."""
    requests = length.seconds * usual_rate
    options = f"-h {HOST} -p {port} -c {CONNECTIONS} -n {requests} -P {depth} -t set --csv"

    def parse(output: str) -> Load:
        match list(csv.reader(output.splitlines())):
            case [["test", "rps", *_, "p99_latency_ms", _], ["SET", rate, *_, latency, _]]:
                return Load(requests, float(rate), float(latency) * 1e3)
        raise Failure(f"redis-benchmark saw errors: {output.strip()}")

    return Client(["redis-benchmark", *options.split()], parse)


def memcached(folder: Path, port: int, length: Length) -> Client:
    def parse(output: str) -> Load:
        requests, rate = output.split()
        return Load(int(requests), float(rate))

    program = compile_source("memcached_load", folder)
    return Client([program, *map(str, (port, CONNECTIONS, length.by_the_clock))], parse)


def postgresql(folder: Path, port: int, length: Length) -> Client:
    return pgbench(folder, port, f"-c{DATABASE_CONNECTIONS}", f"-T{length.by_the_clock}")


def pgbench(folder: Path, port: int, *options: str) -> Client:
    address = ["-h", HOST, "-p", str(port), "-U", "bench"]
    run(["sh", "-c", 'until pg_isready -q "$@"; do sleep 0.05; done', "sh", *address], folder)
    (folder / "query.sql").write_text(f"\\set id random(1, {ROWS})\n{_QUERY} :id;\n")
    return Client(["pgbench", *address, "-nf", "query.sql", *options, "postgres"], _parse_pgbench)


def _parse_pgbench(output: str) -> Load:
    totals = re.search(r"actually processed: (\d+).*tps = ([\d.]+)", output, re.DOTALL)
    if not totals:
        raise Failure(f"pgbench saw errors: {output.strip()}")
    return Load(int(totals[1]), float(totals[2]))


def mariadb(folder: Path, port: int, length: Length) -> Client:
    """mariadb-slap, too, takes a count."""
    requests = length.seconds * 32_000
    options = f"--no-defaults -h {HOST} -P {port} --create-schema=bench"
    options += f" --concurrency={DATABASE_CONNECTIONS} --number-of-queries={requests}"

    def parse(output: str) -> Load:
        took = re.search(r"Average number of seconds to run all queries: ([\d.]+)", output)
        if not took or "mariadb-slap:" in output:
            raise Failure(f"mariadb-slap saw errors: {output.strip()}")
        return Load(requests, requests / float(took[1]))

    return Client(["mariadb-slap", *options.split(), f"--query={_QUERY} 42"], parse)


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

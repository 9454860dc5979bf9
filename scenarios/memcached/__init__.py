"""memcached, whose clients are spread over four worker threads."""

import time
from functools import partial
from pathlib import Path

from scenarios.framework import HOST, Lab, Session, Stage, check, fetch, scenario, together

_ROUNDS = 12
_PAUSE = 0.1
"""Between rounds. In all, the server's clock ticks and its background threads wake."""
_COMMANDS = (
    "set {0} 0 0 2\r\n40\r\nincr {0} {1}\r\nappend {0} 0 0 1\r\n0\r\nget {0} none\r\n",
    "add {0} 0 0 1\r\nx\r\ntouch {0} 3600\r\nmg {0} v s\r\ndelete {0}\r\ndecr {0} 1\r\n",
    "set {0}:large 0 0 30000\r\n" + "x" * 30_000 + "\r\nget {0}:large\r\n",
)


@scenario("memcached-debian", quick=True)
def security_update(lab: Lab) -> None:
    versions = fetch.debian_versions("memcached")
    old, new = (fetch.debian(["memcached"], version) for version in versions)
    take = lab.record(_session(old / "usr/bin/memcached"))
    take.replay("Debian's {} to {}".format(*versions), {old: new}, differs=False)


@scenario("memcached-layout", quick=True)
def other_threads(lab: Lab) -> None:
    server = fetch.debian(["memcached"]) / "usr/bin/memcached"
    take = lab.record(_session(server))
    for threads in (1, 3, 8):
        command = _command(server, lab.port, threads)
        take.replay(f"From 4 workers to {threads}", command=command, differs=False)


def _command(server: Path, port: int, threads: int = 4) -> list[str]:
    return [str(server), "-l", HOST, "-p", str(port), "-t", str(threads), "-u", "nobody"]


def _session(server: Path) -> Session:
    def perform(stage: Stage) -> bytes:
        with stage.serve(_command(server, stage.port)):
            return together(partial(_client, stage), range(6))

    return perform


def _client(stage: Stage, number: int) -> bytes:
    lines = []
    with stage.connect() as connection, connection.makefile("rb") as reader:
        for round_number in range(_ROUNDS):
            for commands in _COMMANDS:
                batch = commands.format(f"client{number}", round_number)
                connection.sendall(f"{batch}mn\r\n".encode())
                while (line := reader.readline()) != b"MN\r\n":
                    check(line, "the server hung up")
                    lines.append(line)
            time.sleep(_PAUSE)
    return b"".join(lines)

"""One small server, under other releases of its runtime and with other designs."""

import re
import time
from functools import partial
from pathlib import Path

from overdub.tools.bench.processes import Command
from scenarios.framework import DATE, Lab, Session, Stage, check, fetch, scenario, together

_HERE = Path(__file__).parent
_DESIGNS = {"threads": "a thread each", "pool": "a thread pool", "asyncio": "asyncio"}


@scenario("python-series")
def python_releases(lab: Lab) -> None:
    old, new = (fetch.conda("python", version) for version in ("3.11.9", "3.13.5"))
    for design, name in _DESIGNS.items():
        take = lab.record(_session(_python(old, lab, design)))
        take.replay(f"3.11 to 3.13, with {name}", command=_python(new, lab, design), differs=False)


@scenario("python-layout")
def python_designs(lab: Lab) -> None:
    prefix = fetch.conda("python", "3.13.5")
    for old in _DESIGNS:
        take = lab.record(_session(_python(prefix, lab, old)))
        for new in (design for design in _DESIGNS if design != old):
            change = f"From {_DESIGNS[old]} to {_DESIGNS[new]}"
            take.replay(change, command=_python(prefix, lab, new), differs=False)


@scenario("node-series")
def node_releases(lab: Lab) -> None:
    old, new = (fetch.conda("nodejs", version) for version in ("20.17.0", "22.13.0"))
    take = lab.record(_session([old / "bin/node", _HERE / "store.js", str(lab.port)]))
    take.replay("20 to 22", {old: new}, ignore=[DATE], differs=False)
    one = {"UV_THREADPOOL_SIZE": "1"}
    take.replay("From 4 threads for files to 1", env=one, ignore=[DATE], differs=False)


def _python(prefix: Path, lab: Lab, design: str) -> Command:
    return [prefix / "bin/python", "-BIS", _HERE / "store.py", str(lab.port), design]


def _session(command: Command) -> Session:
    def perform(stage: Stage) -> bytes:
        with stage.serve(command):
            return re.sub(DATE.encode(), b"", together(partial(_client, stage), range(4)))

    return perform


def _client(stage: Stage, number: int) -> bytes:
    lines = []
    for visit in range(3):
        with stage.connect() as connection, connection.makefile("rb") as reader:
            for value in range(10):
                connection.sendall(b"GET /%d/%d HTTP/1.1\r\nHost: x\r\n\r\n" % (number, value))
                while not (line := reader.readline()).startswith(b"["):
                    check(line, "the server hung up")
                    lines.append(line)
                lines.append(line)
        time.sleep(0.03 * visit)
    return b"".join(lines)

"""What TLS adds to the cost of gating a change to a web service."""

import ssl
import sys
from contextlib import closing
from functools import partial
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path

from overdub.tools.bench import receipts, recordings, servers
from overdub.tools.bench.processes import TIME_LIMIT, Failure, run, scratch, start
from overdub.tools.bench.results import Row, Target, Unit, ratio
from overdub.tools.bench.rounds import Settings, interleave

CONNECTIONS = 1_000


def measure(target: Target, settings: Settings) -> list[Row]:
    rows = []
    with scratch() as plain, scratch() as secure:
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "keys"]
        run(["openssl", "req", "-x509", *key, "-subj", "/CN=bench", "-out", "keys"], secure)
        _record(plain, None)
        _record(secure, secure / "keys")
        for change, status, outcome in (
            ("log", 0, "a log line"),
            ("log,bug", 1, "1% differ"),
            ("log,bug,cipher", 1, "1% differ, and each handshake"),
        ):
            gates = (partial(_gate, folder, change, status) for folder in (plain, secure))
            title = f"{CONNECTIONS:,} TLS connections, {outcome}, to the same in plain"
            rows.append(ratio(title, *interleave(settings.rounds, *gates), Unit.SECONDS, target))
    return rows


def _record(folder: Path, keys: Path | None) -> None:
    port = servers.free_port()
    service = [sys.executable, "-IS", receipts.__file__, str(port), *[str(keys)] * bool(keys)]
    connect = partial(HTTPConnection, servers.HOST, port, timeout=TIME_LIMIT)
    if keys:
        context = ssl.create_default_context(cafile=keys)
        context.check_hostname = False
        context.set_ecdh_curve("X25519")  # Browsers' choice, whatever this machine prefers.
        connect = partial(HTTPSConnection, servers.HOST, port, timeout=TIME_LIMIT, context=context)
    with servers.serving(recordings.recorded(service), folder, port):
        for number in range(CONNECTIONS):
            with closing(connect()) as client:
                client.request("GET", f"/items/{number}")
                if not client.getresponse().read():
                    raise Failure("the service gave an empty answer")
    recordings.check(folder, CONNECTIONS)


def _gate(folder: Path, change: str, status: int) -> float:
    options = [f"--env=CHANGE={change}", "--only=sockets"]
    with start(["overdub", "validate", recordings.NAME, *options], folder) as job:
        return job.wait(status)

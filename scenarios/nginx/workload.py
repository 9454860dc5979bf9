"""A master and two workers serve several clients at once."""

import os
import re
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from scenarios.framework import DATE, HOST, Session, Stage, together

BANNER = r"nginx/[\d.]+"

_CLIENTS = 4
_ROUNDS = 5
_PAUSE = 0.05
_MODIFIED = 1_700_000_000


def request(line: str, *headers: str, body: str = "") -> bytes:
    return "\r\n".join([f"{line} HTTP/1.1", "Host: example", *headers, "", body]).encode()


_REQUESTS = [
    request("GET /"),
    request("GET /large.html"),
    request("GET /large.html", "Range: bytes=100-4999"),
    request("GET /large.html", "Accept-Encoding: gzip"),
    request("HEAD /index.html"),
    request("GET /index.html", "If-Modified-Since: Tue, 14 Nov 2023 22:13:20 GMT"),
    request("GET /missing"),
    request("POST /index.html", "Content-Length: 5", body="hello"),
]
_LAST = request("GET /", "Connection: close")

REQUEST_COUNT = _CLIENTS * _ROUNDS * (len(_REQUESTS) + 1) + 1


def configuration(
    port: int, level: str = "notice", main: str = "worker_processes 2;", http: str = "sendfile on;"
) -> str:
    modules = ("client_body", "fastcgi", "proxy", "scgi", "uwsgi")
    return f"""
        daemon off;
        {main}
        user nobody nogroup;
        pid nginx.pid;
        error_log error.log {level};
        events {{}}
        http {{
            {" ".join(f"{module}_temp_path temp;" for module in modules)}
            {http}
            gzip on;
            access_log access.log;
            server {{
                listen {HOST}:{port};
                root www;
                location /brief/ {{ alias www/; keepalive_timeout 200ms; }}
            }}
        }}
        """


def session(server: Path, extra: Sequence[bytes] = ()) -> Session:
    """Each request in `extra` gets a connection of its own, which the server must close."""

    def perform(stage: Stage) -> bytes:
        pages = {"index": "x" * 1024, "large": "".join(f"{n:9}\n" for n in range(10_240))}
        for name, text in pages.items():
            os.utime(stage.write(f"www/{name}.html", text.encode()), (_MODIFIED, _MODIFIED))
        stage.write("nginx.conf", configuration(stage.port))
        with stage.serve([server, "-p", stage.folder, "-e", "error.log", "-c", "nginx.conf"]):
            seen = together(partial(_client, stage), range(1, 1 + _CLIENTS))
            for last in (request("GET /brief/index.html"), *extra):  # A timer ends the first.
                seen += _converse(stage, [last])
        return re.sub(DATE.encode(), b"", seen)

    return perform


def _client(stage: Stage, depth: int) -> bytes:
    """Send `depth` requests at a time, over a new connection in each round."""
    batches = [b"".join(_REQUESTS[at : at + depth]) for at in range(0, len(_REQUESTS), depth)]
    return b"".join(_converse(stage, [*batches, _LAST]) for _ in range(_ROUNDS))


def _converse(stage: Stage, batches: Sequence[bytes]) -> bytes:
    with stage.connect() as connection, connection.makefile("rb") as reader:
        for batch in batches:
            connection.sendall(batch)
            time.sleep(_PAUSE / len(batches))
        return reader.read()

"""How soon the service shows a long diff: that of nginx with another log format."""

import http.client
import json
import re
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from overdub.tools.bench import recordings, takes
from overdub.tools.bench.processes import TIME_LIMIT, Failure, scratch, start
from overdub.tools.bench.results import Row, Series, Target, Unit
from overdub.tools.bench.rounds import Settings

_EVENTS_PER_SECOND = 500_000
_EVENTS_PER_REQUEST = 7
"""At the least."""
_PAGE = 100
_WAIT = 900
_SIDE_PARTS = ("summary", "task", "name", "target", "traits", "text.0")
_FIRST_SCREEN = (
    "summary",
    *(f"rows.{name}" for name in ("first", "second", "change")),
    *(f"{side}.{name}" for side in ("first", "second") for name in _SIDE_PARTS),
)
"""The parts of the index that the web page needs before it shows anything."""


class _Client:
    def __init__(self, port: int, token: str) -> None:
        self._port, self._token = port, token

    def fetch(self, route: str, body: object = None) -> bytes:
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Accept-Encoding": "deflate",
            "Content-Type": "application/json",
        }
        method, sent = ("GET", None) if body is None else ("POST", json.dumps(body))
        with closing(http.client.HTTPConnection("127.0.0.1", self._port, _WAIT + 10)) as link:
            link.request(method, f"/api/{route}", sent, headers)
            answer = link.getresponse()
            data = answer.read()
        if answer.status != (200 if body is None else 202):
            raise Failure(f"{route} gave status {answer.status}: {data[:200]!r}")
        return zlib.decompress(data) if answer.getheader("Content-Encoding") else data

    def json(self, route: str, body: object = None) -> Any:
        return json.loads(self.fetch(route, body))


def measure(target: Target, index_target: Target, settings: Settings) -> list[Row]:
    """Each round asks a service that has just started, so nothing is in its memory."""
    events = settings.seconds * _EVENTS_PER_SECOND
    with scratch() as folder:
        takes.record_requests(folder, events // _EVENTS_PER_REQUEST + 1)
        with _service(folder) as client:
            job = _explored(client)
            started = time.monotonic()
            total = client.json(f"{job}/rows?limit=1&wait={_WAIT}")["total"]
            indexing = time.monotonic() - started
        if total < events:
            raise Failure(f"the diff has {total:,} rows, and should have {events:,}")
        pages, screens = [], []
        for _ in range(settings.rounds):
            with _service(folder) as client:
                pages.append(_time_page(client, job))
                screens.append(_time_screen(client, job))
    return [
        Row(f"first {_PAGE} changes, of {total:,} rows", Series(pages, Unit.SECONDS), target),
        Row("data for the web page's first screen", Series(screens, Unit.SECONDS), target),
        Row("building the index, once", Series([indexing], Unit.SECONDS), index_target),
    ]


def _explored(client: _Client) -> str:
    """Return the exploration's route. Its index is left to the first request for it."""
    request = {"recording": recordings.NAME, "swap": ["nginx.conf=verbose.conf"], "index": False}
    route = f"explorations/{client.json('explorations', request | {'only': ['sockets']})['id']}"
    job = client.json(f"{route}?wait={_WAIT}")
    if job["verdict"] != "same-output":
        raise Failure(f"the exploration ended as {job['verdict'] or job['error'] or job['state']}")
    return route


def _time_page(client: _Client, job: str) -> float:
    started = time.monotonic()
    rows = client.json(f"{job}/rows?changed=true&limit={_PAGE}")["rows"]
    seconds = time.monotonic() - started
    if len(rows) < _PAGE or "agent-" not in rows[-1]["second_text"]:
        raise Failure("the page does not show the changed log lines")
    return seconds


def _time_screen(client: _Client, job: str) -> float:
    started = time.monotonic()
    for part in _FIRST_SCREEN:
        client.fetch(f"{job}/parts/{part}")
    return time.monotonic() - started


@contextmanager
def _service(folder: Path) -> Iterator[_Client]:
    with start(["overdub", "serve", "--port", "0", "--data", "service"], folder) as job:
        while not (link := re.search(r":(\d+)/#token=(\S+)\n", job.output())):
            if job.process.poll() is not None or time.monotonic() > job.started + TIME_LIMIT:
                raise job.failure("did not start")
            time.sleep(0.05)
        client = _Client(int(link[1]), link[2])
        client.fetch("service")
        yield client

"""Steady replays keep the exchanges' bytes on disk."""

import sys
import threading
import tracemalloc
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer

from harness import PATIENCE, PROGRAMS, Studio, free_port, listening

import overdub
from overdub.explorer.steady import store

PAGES = 60
LARGE = 200_000


class Origin(BaseHTTPRequestHandler):
    """The path is /SIZE/NUMBER. Few of a page's words are long, as those are slow to index."""

    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self):
        page = self.path.encode().ljust(int(self.path.split("/")[1]))
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)


def record(folder, size):
    folder.mkdir()
    port = free_port()
    with HTTPServer(("127.0.0.1", 0), Origin) as origin:
        threading.Thread(target=origin.handle_request, daemon=True).start()
        command = sys.executable, "-S", PROGRAMS / "mirror.py", port, origin.server_port
        with (
            Studio(folder).serve(*command, ready=listening(port)) as take,
            closing(HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as client,
        ):
            for number in range(PAGES):
                client.request("GET", f"/{size}/{number}")
                assert len(client.getresponse().read()) == size
    return take


def peak_of_gate(take):
    changes = overdub.Changes.parse(env="CHANGE=log bug")
    tracemalloc.start()
    try:
        report = overdub.replay(take, changes, overdub.Comparison.parse("sockets"))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert report.steady
    assert (report.exchanges.same, report.exchanges.different) == (PAGES - 6, 6)
    return peak


def test_memory_does_not_grow_with_the_bytes_of_the_exchanges(tmp_path, monkeypatch):
    """Each page is in the script twice, and twice in each run."""
    monkeypatch.setattr(store, "ROOM", LARGE)
    small, large = (peak_of_gate(record(tmp_path / str(size), size)) for size in (100, LARGE))
    assert large - small < PAGES * LARGE // 2

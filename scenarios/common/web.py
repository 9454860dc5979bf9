"""A small web site, a server for it, and clients that browse it."""

import os
import random
import ssl
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from email.utils import formatdate
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from scenarios.framework import HOST
from scenarios.framework.stage import write

MODIFIED = 1_700_000_000
PAGES = {
    "/index.html": b'<a href="docs/guide.html">Guide</a> <img src="photo.bin">\n',
    "/docs/guide.html": b'<a href="../large.html">More</a> <a href="gone.html">Gone</a>\n',
    "/large.html": b"".join(b"<p>Paragraph %05d</p>\n" % line for line in range(4_500)),
    "/photo.bin": random.Random(0).randbytes(300_000),
}

_VOLATILE = {"date", "age", "expires"}


@dataclass(frozen=True)
class Request:
    path: str
    headers: Mapping[str, str] = field(default_factory=dict)
    method: str = "GET"


VISIT = [
    *map(Request, PAGES),
    Request("/large.html", {"Referer": "http://example.org/start"}),
    Request("/large.html", method="HEAD"),
    Request("/photo.bin", {"Range": "bytes=1000-1999"}),
    Request("/index.html", {"If-Modified-Since": formatdate(MODIFIED, usegmt=True)}),
    Request("/missing.html"),
]


def publish(folder: Path) -> Path:
    """Write the site into `folder`."""
    for path, contents in PAGES.items():
        os.utime(write(folder / path[1:], contents), (MODIFIED, MODIFIED))
    return folder


def browse(
    connection: HTTPConnection, agent: str, requests: Sequence[Request], prefix: str = ""
) -> bytes:
    """Return the responses, less the headers that tell the time. A proxy needs a `prefix`."""
    seen = []
    with closing(connection):
        for request in requests:
            headers = {"User-Agent": agent, **request.headers}
            connection.request(request.method, prefix + request.path, headers=headers)
            response = connection.getresponse()
            steady = [item for item in response.getheaders() if item[0].lower() not in _VOLATILE]
            seen += [f"{response.status} {steady}\n".encode(), response.read()]
    return b"".join(seen)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    pages: Mapping[str, bytes]

    def do_HEAD(self) -> None:
        self.send_response(200 if self.path in self.pages else 404)
        self.send_header("Content-Length", str(len(self._body())))
        self.send_header("Content-Type", "image/x-raw" if ".bin" in self.path else "text/html")
        self.send_header("Last-Modified", formatdate(MODIFIED, usegmt=True))
        self.send_header("Cache-Control", "max-age=3600" if self.path in self.pages else "no-store")
        self.end_headers()

    def do_GET(self) -> None:
        self.do_HEAD()
        self.wfile.write(self._body())

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _body(self) -> bytes:
        return self.pages.get(self.path, b"No such page\n")


@contextmanager
def origin(pages: Mapping[str, bytes] = PAGES, tls: ssl.SSLContext | None = None) -> Iterator[int]:
    """Serve the site from this process, outside any recording, and yield the port."""
    handler = type("Handler", (_Handler,), {"pages": pages})
    with ThreadingHTTPServer((HOST, 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()

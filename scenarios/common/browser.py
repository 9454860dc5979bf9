"""A client that keeps cookies, and notes what it sees."""

import gzip
import re
from collections.abc import Mapping
from http.client import HTTPConnection
from http.cookies import SimpleCookie
from urllib.parse import urlencode

from overdub.tools.bench.processes import TIME_LIMIT
from scenarios.framework import HOST, Stage, check


class Browser:
    """`volatile` matches what differs between two runs of one program, besides the dates."""

    def __init__(self, stage: Stage, volatile: str = "") -> None:
        self._connection = HTTPConnection(HOST, stage.port, timeout=TIME_LIMIT)
        self._cookies, self._seen = SimpleCookie(), list[bytes]()
        self._volatile = re.compile(rf"\w+, \d\d \w+ \d+ [\d:]+ GMT|{volatile}".encode())

    def ask(
        self,
        path: str,
        status: int = 200,
        method: str = "GET",
        body: str | None = None,
        headers: Mapping[str, str] = {},
    ) -> bytes:
        """Return the answer's body. It must come with `status`."""
        cookies = "; ".join(f"{name}={one.coded_value}" for name, one in self._cookies.items())
        sent = {"Cookie": cookies, **headers} if cookies else headers
        self._connection.request(method, path, body, sent)
        response = self._connection.getresponse()
        data = response.read()
        if response.getheader("Content-Encoding") == "gzip":
            data = gzip.decompress(data)
        check(response.status == status, f"{path} gives {response.status}: {data[:300]!r}")
        for cookie in response.headers.get_all("Set-Cookie", ()):
            self._cookies.load(cookie)
        head = sorted(f"{name}: {value}\n" for name, value in response.getheaders())
        self._seen += ["".join([f"{method} {path}\n", *head]).encode(), data]
        return data

    def post(self, path: str, form: Mapping[str, str], status: int = 302) -> bytes:
        kind = {"Content-Type": "application/x-www-form-urlencoded"}
        return self.ask(path, status, "POST", urlencode(form), kind)

    def leave(self) -> bytes:
        """Return all that it has seen."""
        self._connection.close()
        return self._volatile.sub(b"", b"".join(self._seen))

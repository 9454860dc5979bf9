"""HTTP/1.0 and 1.1.

llhttp decodes the messages. It does not say at which byte one ends, so the framer is ours.
"""

import re
from contextlib import suppress
from operator import itemgetter

import httptools

from overdub.explorer.protocols.bodies import body_fields, form_fields
from overdub.explorer.protocols.exchange import (
    MAX_TITLE,
    Exchange,
    Framer,
    Reading,
    Stream,
    at_once,
    starred,
)
from overdub.explorer.protocols.fields import Fields, Undecodable, named, text_of

MAX_HEAD = 1 << 20
DELIMITED = "delimited"
"""The note of an exchange whose answer says where it ends."""

_MAX_FIRST_LINE = 1 << 16
_REQUEST_LINE = re.compile(rb"[\r\n]*([A-Z][A-Z_-]{1,23}) (\S+) (HTTP/1\.[01])\r?\n")
_REQUEST_BEGUN = re.compile(rb"[A-Z_-]{1,24}(?: \S*(?: [HTP/.01]{0,8}\r?)?)?")
_STATUS_LINE = re.compile(rb"(HTTP/1\.[01]) (\d{3})(?: ([^\r\n]*))?\r?\n")
_HEAD_END = re.compile(rb"\n\r?\n")
_LINE_END = re.compile(rb"\n")
_FRAMING = re.compile(rb"\n(content-length|transfer-encoding):([^\n]*)", re.IGNORECASE)
_CHUNK = re.compile(rb"([0-9A-Fa-f]{1,15})[ \t]*(;[^\r\n]*)?\r\n")
_EXPECT = re.compile(rb"\nexpect:[ \t]*100-continue", re.IGNORECASE)


class HttpExchange(Exchange):
    __slots__ = ()
    protocol = "http"

    def _title(self) -> str:
        method, target, _ = request_line(self.request)
        return text_of(method + b" " + target[: 4 * MAX_TITLE])

    def _route(self) -> str:
        method, _, target = self.title.partition(" ")
        return f"{method} {starred(target.partition('?')[0])}"

    def _request_fields(self) -> Fields:
        return request_fields(self.request)

    def _answer_fields(self) -> Fields:
        stream = Stream(self.answer)
        method = request_line(self.request)[0] if self.request else b""
        start, status = at_once(_final_head(stream))
        version, code, reason = status.groups(b"")
        fields: Fields = {"status": code.decode(), "reason": reason, "version": version}
        if start:
            fields["interim"] = self.answer[:start]
        parts = _Parts(self.answer[start:], httptools.HttpResponseParser)
        if _has_no_body(method, code):
            return fields | named("header", sorted(parts.headers, key=itemgetter(0)))
        return fields | parts.fields(stream)


def request_line(request: bytes) -> tuple[bytes, bytes, bytes]:
    if not (line := _REQUEST_LINE.match(request)):
        raise Undecodable
    return line[1], line[2], line[3]


def request_fields(request: bytes) -> Fields:
    method, target, version = request_line(request)
    path, mark, query = target.partition(b"?")
    fields: Fields = {"method": method, "path": path, "version": version}
    if mark:
        try:
            fields |= form_fields("query", query)
        except Undecodable:
            fields["query"] = query
    stream = Stream(request)
    at_once(stream.until(_HEAD_END, MAX_HEAD))
    return fields | _Parts(request, httptools.HttpRequestParser).fields(stream)


class _Parts:
    """What llhttp finds in one message."""

    def __init__(
        self,
        message: bytes,
        parser: type[httptools.HttpRequestParser | httptools.HttpResponseParser],
    ) -> None:
        self.headers: list[tuple[bytes, bytes]] = []
        self._trailers: list[tuple[bytes, bytes]] = []
        self._section = self.headers
        self._body = bytearray()
        self._messages = 0
        try:
            parser(self).feed_data(message)
        except httptools.HttpParserUpgrade as upgrade:
            if upgrade.args[0] < len(message):
                raise Undecodable from None
        except httptools.HttpParserError:
            raise Undecodable from None
        if self._messages != 1 or self._section is self.headers:
            raise Undecodable

    def on_message_begin(self) -> None:
        self._messages += 1

    def on_header(self, name: bytes, value: bytes) -> None:
        self._section.append((name.lower(), value.strip(b" \t")))

    def on_headers_complete(self) -> None:
        self._section = self._trailers

    def on_body(self, data: bytes) -> None:
        self._body += data

    def fields(self, body: Stream) -> Fields:
        """Leaves out how the body was framed, and the order of headers with different names."""
        headers = [
            (name, value)
            for name, value in sorted(self.headers, key=itemgetter(0))
            if name != b"content-length" and (name, value.lower()) != _CHUNKED
        ]
        fields = named("header", headers)
        if self._all(_CHUNKED[0]).lower().endswith(_CHUNKED[1]):
            if extensions := at_once(_chunks(body)):
                fields["chunk-extensions"] = extensions
        elif not self._all(b"content-length") and body.at < len(body.data):
            fields["ends-at-close"] = "true"
        media_type, codings = self._all(b"content-type"), self._all(b"content-encoding")
        if self._all(b"content-range"):
            media_type, codings = b"", b""  # The peer joins these bytes to others.
        fields |= body_fields(bytes(self._body), media_type, codings)
        return fields | named("trailer", sorted(self._trailers, key=itemgetter(0)))

    def _all(self, header: bytes) -> bytes:
        return b",".join(value for name, value in self.headers if name == header)


_CHUNKED = b"transfer-encoding", b"chunked"


class HttpFramer(Framer):
    exchange = HttpExchange

    def __init__(self) -> None:
        self._method = b""

    @staticmethod
    def detect(client: bytearray, server: bytearray) -> bool | None:
        if _REQUEST_LINE.match(client):
            return True
        return None if len(client) < _MAX_FIRST_LINE and _REQUEST_BEGUN.fullmatch(client) else False

    def request(self, client: Stream) -> Reading[None]:
        head = yield from self.request_head(client)
        yield from self.request_body(client, head)

    def request_head(self, client: Stream) -> Reading[bytes]:
        head = yield from client.until(_HEAD_END, MAX_HEAD)
        self._method = request_line(head)[0]
        return head

    def request_body(self, client: Stream, head: bytes) -> Reading[None]:
        yield from _body(client, head, client.skip(0))

    def answer(self, server: Stream) -> Reading[None]:
        start, status = yield from _final_head(server)
        code = status[2]
        self.switched = code == b"101" or (self._method == b"CONNECT" and code.startswith(b"2"))
        self.note = DELIMITED
        if not _has_no_body(self._method, code):
            yield from _body(server, bytes(server.data[start : server.at]), self._rest(server))

    def _rest(self, server: Stream) -> Reading[None]:
        self.note = None
        yield from server.rest()

    def unasked(self, server: Stream) -> Reading[None]:
        self._method = b""
        return self.answer(server)


def expects_continue(head: bytes) -> bool:
    return bool(_EXPECT.search(head))


def without_interim(answer: bytes) -> bytes:
    """Leave out a leading "100 Continue"."""
    with suppress(Undecodable):
        head = at_once(Stream(answer[:MAX_HEAD]).until(_HEAD_END, MAX_HEAD))
        if (status := _STATUS_LINE.match(head)) and status[2] == b"100":
            return answer[len(head) :]
    return answer


def _final_head(server: Stream) -> Reading[tuple[int, re.Match[bytes]]]:
    """Read past interim answers. Returns where the last head starts, and its status line."""
    while True:
        start = server.at
        if not b"HTTP/1.".startswith(server.data[start : start + 7]):
            raise Undecodable
        head = yield from server.until(_HEAD_END, MAX_HEAD)
        if not (status := _STATUS_LINE.match(head)):
            raise Undecodable
        if not status[2].startswith(b"1") or status[2] == b"101":
            return start, status


def _has_no_body(method: bytes, code: bytes) -> bool:
    tunnel = method == b"CONNECT" and code.startswith(b"2")
    return tunnel or method == b"HEAD" or code in (b"101", b"204", b"304")


def _body(stream: Stream, head: bytes, unframed: Reading[None]) -> Reading[None]:
    lengths, coding = set(), None
    for name, value in _FRAMING.findall(head):
        if name.lower() == b"content-length":
            lengths.add(value.strip())
        else:
            coding = value.strip().lower()
    if coding is not None and coding.endswith(b"chunked"):
        yield from _chunks(stream)
    elif coding is not None or not lengths:
        yield from unframed
    elif (length := lengths.pop()).isdigit() and len(length) < 20 and not lengths:
        yield from stream.skip(int(length))
    else:
        raise Undecodable


def _chunks(stream: Stream) -> Reading[bytes]:
    """Returns the chunks' extensions."""
    extensions = bytearray()
    while True:
        if not (chunk := _CHUNK.fullmatch((yield from stream.until(_LINE_END, MAX_HEAD)))):
            raise Undecodable
        extensions += chunk[2] or b""
        if not (size := int(chunk[1], 16)):
            break
        yield from stream.skip(size)
        if (yield from stream.read(2)) != b"\r\n":
            raise Undecodable
    while (yield from stream.until(_LINE_END, MAX_HEAD)).strip():
        pass
    return bytes(extensions)

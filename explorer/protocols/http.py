"""HTTP/1.0 and 1.1.

llhttp decodes the messages. It does not say at which byte one ends, so the framer is ours.
"""

import re
from collections import defaultdict
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import groupby
from operator import itemgetter

import httptools

from overdub.explorer.protocols import http2, websocket
from overdub.explorer.protocols.bodies import body_fields, target_fields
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
from overdub.explorer.protocols.parts import HEADERS_BEGIN, part_at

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
_OTHER_HEADERS = rb"(?>(?:(?!(?i:content-length|transfer-encoding):)[^\r\n]++\r\n)*)"
PLAIN_REQUEST = re.compile(rb"(GET|DELETE|OPTIONS) \S++ HTTP/1\.[01]\r\n%s\r\n" % _OTHER_HEADERS)
_PLAIN_ANSWER = re.compile(
    rb"HTTP/1\.[01] (?!1|204|304)\d{3} [^\r\n]*+\r\n%s(?i:content-length): (\d{1,15})\r\n%s\r\n"
    % (_OTHER_HEADERS, _OTHER_HEADERS)
)
"""These two match the commonest heads at once."""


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
        if self.answer.startswith(HEADERS_BEGIN):
            return http2.answer_fields(self.answer)
        stream = Stream(self.answer)
        method = request_line(self.request)[0] if self.request else b""
        start, status = at_once(_final_head(stream))
        version, code, reason = status.groups(b"")
        fields: Fields = {"status": code.decode(), "reason": reason, "version": version}
        if start:
            fields["interim"] = self.answer[:start]
        head = _head(status.string, is_answer=True)
        if _has_no_body(method, code):
            if stream.at < len(self.answer):
                raise Undecodable
            return fields | named("header", head.headers)
        return fields | _content_fields(head, self.answer[start:], stream.at - start)


def request_line(request: bytes) -> tuple[bytes, bytes, bytes]:
    if not (line := _REQUEST_LINE.match(request)):
        raise Undecodable
    return line[1], line[2], line[3]


def request_fields(request: bytes) -> Fields:
    fields = target_fields(*request_line(request))
    head = at_once(Stream(request).until(_HEAD_END, MAX_HEAD))
    return fields | _content_fields(_head(head, is_answer=False), request, len(head))


class _Parts:
    """What llhttp finds in one message, or in its head. Headers are sorted by their names."""

    def __init__(self, message: bytes, is_answer: bool) -> None:
        self.is_answer = is_answer
        parser = httptools.HttpResponseParser if is_answer else httptools.HttpRequestParser
        self.headers: list[tuple[bytes, bytes]] = []
        self.trailers: list[tuple[bytes, bytes]] = []
        self.body = bytearray()
        self._section = self.headers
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
        self.headers.sort(key=itemgetter(0))
        self.trailers.sort(key=itemgetter(0))

    def on_message_begin(self) -> None:
        self._messages += 1

    def on_header(self, name: bytes, value: bytes) -> None:
        self._section.append((name.lower(), value.strip(b" \t")))

    def on_headers_complete(self) -> None:
        self._section = self.trailers

    def on_body(self, data: bytes) -> None:
        self.body += data

    @cached_property
    def fields(self) -> Fields:
        """Leaves out how the body is framed."""
        kept = (one for one in self.headers if (one[0], one[1].lower()) != _CHUNKED)
        return named("header", (one for one in kept if one[0] != b"content-length"))

    @cached_property
    def joined(self) -> defaultdict[bytes, bytes]:
        groups = groupby(self.headers, itemgetter(0))
        return defaultdict(bytes, {n: b",".join(map(itemgetter(1), group)) for n, group in groups})


_head = lru_cache(maxsize=8)(_Parts)
"""Most answers of a server have the head of one just before."""


def _content_fields(head: _Parts, message: bytes, head_size: int) -> Fields:
    fields, headers, body = head.fields.copy(), head.joined, message[head_size:]
    if headers[_CHUNKED[0]].lower().endswith(_CHUNKED[1]):
        if extensions := at_once(_chunks(Stream(body))):
            fields["chunk-extensions"] = extensions
        whole = _Parts(message, head.is_answer)
        fields |= named("trailer", whole.trailers)
        body = bytes(whole.body)
    elif not headers[b"content-length"]:
        if head.is_answer:
            fields["ends-at-close"] = "true"
    elif headers[b"content-length"] != b"%d" % len(body):
        raise Undecodable
    if headers[b"content-range"]:
        return fields | body_fields(body, b"", b"")  # The peer joins these bytes to others.
    return fields | body_fields(body, headers[b"content-type"], headers[b"content-encoding"])


_CHUNKED = b"transfer-encoding", b"chunked"


class HttpFramer(Framer):
    exchange = HttpExchange
    to_websocket = False

    def __init__(self) -> None:
        self._method = b""

    @staticmethod
    def detect(client: bytearray, server: bytearray) -> bool | None:
        if _REQUEST_LINE.match(client):
            return True
        return None if len(client) < _MAX_FIRST_LINE and _REQUEST_BEGUN.fullmatch(client) else False

    def request(self, client: Stream) -> Reading[None]:
        if plain := PLAIN_REQUEST.match(client.data):
            client.at, self._method = plain.end(), plain[1]
            return
        head = yield from self.request_head(client)
        yield from self.request_body(client, head)

    def request_head(self, client: Stream) -> Reading[bytes]:
        head = yield from client.until(_HEAD_END, MAX_HEAD)
        self._method = request_line(head)[0]
        return head

    def request_body(self, client: Stream, head: bytes) -> Reading[None]:
        yield from _body(client, head, client.skip(0))

    def answer(self, server: Stream) -> Reading[None]:
        while not server.data:
            yield from server.more()
        self.note = DELIMITED
        if self._method not in (b"HEAD", b"CONNECT") and (
            plain := _PLAIN_ANSWER.match(server.data)
        ):
            yield from server.skip(plain.end() + int(plain[1]))
            return
        if server.data.startswith(HEADERS_BEGIN):
            self.switched = True
            yield from _upgraded_answer(server)
            return
        start, status = yield from _final_head(server)
        code = status[2]
        self.to_websocket = code == b"101" and bool(websocket.UPGRADE.search(status.string))
        self.switched = code == b"101" or (self._method == b"CONNECT" and code.startswith(b"2"))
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


def _upgraded_answer(server: Stream) -> Reading[None]:
    """It came by HTTP/2, and is in parts."""
    while True:
        while not (found := part_at(server.data, server.at)):
            yield from server.more()
        part, server.at = found
        if part.is_last:
            return


def request_path(request: bytes) -> str:
    return text_of(request_line(request)[1].partition(b"?")[0][:MAX_TITLE])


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

"""RESP 2 and 3, the protocol of Redis and Valkey.

hiredis gives neither a reply's length nor its type on the wire, and both are compared here.
"""

import re
from itertools import pairwise

from overdub.explorer.protocols.exchange import (
    MAX_TITLE,
    Exchange,
    Framer,
    Reading,
    Stream,
    at_once,
    starred,
)
from overdub.explorer.protocols.fields import MAX_DEPTH, MAX_FIELDS, Fields, Undecodable, text_of

_MAX_LINE = 1 << 16
_LINE_END = re.compile(rb"\r\n")
_INLINE_END = re.compile(rb"\n")
_COMMAND = re.compile(rb"\*[1-9]\d{0,8}\r\n\$\d")
_COMMAND_BEGUN = re.compile(rb"\*\d{0,9}(?:\r(?:\n\$?)?)?")
_INLINE_PING = re.compile(rb"PING\r?\n", re.IGNORECASE)
_COUNT = re.compile(rb"-1|0|[1-9]\d{0,17}")
_PUBLISHED = re.compile(rb"[*>][34]\r\n\$[78]\r\n[ps]?message\r\n")
_CONFIRMED = re.compile(rb"[*>]3\r\n\$\d+\r\n[ps]?(?:un)?subscribe\r\n")
_SUBSCRIPTION = re.compile(rb"([PS]?)(UN)?SUBSCRIBE")
_BEFORE_SECRET = re.compile(rb"(?:pass(?:word|wd|phrase)?|secret|masterauth)$", re.IGNORECASE)
_UNFRAMED = re.compile(rb"(?:MONITOR|P?SYNC|CLIENT REPLY)\b", re.IGNORECASE)
_PLAIN_COMMAND = re.compile(rb"\*([1-9]\d{0,2})\r\n")
_PLAIN_WORD = re.compile(rb"\$([1-9]\d{0,2})\r\n([^\r]{1,999}+)\r\n")
_PLAIN_VALUE = re.compile(rb"[-+:][^\r]{0,999}+\r\n|\$-1\r\n")
"""These three match the commonest messages at once."""

_BLOBS, _LINES = b"$=!", b"+-:_#,("
_PARTS = {ord("*"): 1, ord("~"): 1, ord(">"): 1, ord("%"): 2, ord("|"): 2}


class RespExchange(Exchange):
    __slots__ = ()
    protocol = "resp"

    def _title(self) -> str:
        return title_of(at_once(command(Stream(self.request))))

    def _route(self) -> str:
        return " ".join(map(starred, self.title.split(" ")[:2]))

    def _request_fields(self) -> Fields:
        words = at_once(command(Stream(self.request)))
        if not words or len(words) > MAX_FIELDS:
            raise Undecodable
        fields: Fields = {"command": words[0].upper()}
        logs_in = False
        for index, (before, word) in enumerate(pairwise(words)):
            logs_in |= before.upper() in (b"AUTH", b"AUTH2")
            secret = logs_in or _BEFORE_SECRET.search(before[-16:])
            fields[f"{'password' if secret else 'argument'}[{index}]"] = word
        return fields

    def _answer_fields(self) -> Fields:
        stream, count = Stream(self.answer), 0
        fields: Fields = {}
        while stream.at < len(stream.data):
            at_once(_value(stream, fields, f"reply{count + 1}" if count else "reply"))
            count += 1
        return fields


def title_of(words: list[bytes]) -> str:
    return text_of(b" ".join(word[: 4 * MAX_TITLE] for word in words[:MAX_TITLE]))


def ends_framing(words: list[bytes]) -> bool:
    """After these commands, replies no longer go one to a request."""
    return bool(_UNFRAMED.match(b" ".join(words[:2])))


def command(client: Stream) -> Reading[list[bytes]]:
    """Read the words of one command."""
    while client.at == len(client.data):
        yield from client.more()
    if plain := _plain_command(client):
        return plain
    if client.data[client.at] != ord("*"):
        line = yield from client.until(_INLINE_END, _MAX_LINE)
        if b'"' in line or b"'" in line:
            raise Undecodable
        return line.split()
    words = []
    for _ in range(_count((yield from client.until(_LINE_END, _MAX_LINE)))):
        line = yield from client.until(_LINE_END, _MAX_LINE)
        if not line.startswith(b"$") or (size := _count(line)) < 0:
            raise Undecodable
        words.append((yield from client.read(size)))
        yield from _blob_end(client)
    return words


def _plain_command(client: Stream) -> list[bytes] | None:
    if not (found := _PLAIN_COMMAND.match(client.data, client.at)):
        return None
    words = []
    for _ in range(int(found[1])):
        found = _PLAIN_WORD.match(client.data, found.end())
        if not found or len(word := found[2]) != int(found[1]):
            return None
        words.append(word)
    client.at = found.end()
    return words


def _count(line: bytes) -> int:
    if not _COUNT.fullmatch(line, 1, len(line) - 2):
        raise Undecodable
    return int(line[1:])


def _blob_end(stream: Stream) -> Reading[None]:
    if (yield from stream.read(2)) != b"\r\n":
        raise Undecodable


def _value(
    stream: Stream, fields: Fields | None = None, path: str = "", depth: int = 0
) -> Reading[None]:
    """Read one value, and add it to `fields` if there are any. All but strings keep their sigil."""
    while stream.at == len(stream.data):
        yield from stream.more()
    if fields is None and not depth and (plain := _PLAIN_VALUE.match(stream.data, stream.at)):
        stream.at = plain.end()
        return
    line = yield from stream.until(_LINE_END, _MAX_LINE)
    kind = line[0]
    if depth > MAX_DEPTH or (fields and len(fields) > MAX_FIELDS):
        raise Undecodable
    if kind in _BLOBS and (size := _count(line)) >= 0:
        yield from stream.skip(size)
        if fields is not None:
            blob = bytes(stream.data[stream.at - size : stream.at])
            fields[path] = blob if kind == ord("$") else chr(kind) + text_of(blob)
        yield from _blob_end(stream)
    elif kind in _PARTS and (size := _count(line)) > 0:
        if fields is not None and kind != ord("*"):
            fields[f"{path}.type"] = chr(kind)
        for index in range(size * _PARTS[kind] + (kind == ord("|"))):
            yield from _value(stream, fields, path and f"{path}[{index}]", depth + 1)
    elif kind not in _BLOBS + _LINES and kind not in _PARTS:
        raise Undecodable
    elif fields is not None:
        fields[path] = text_of(line[:-2])


class RespFramer(Framer):
    exchange = RespExchange

    def __init__(self) -> None:
        self._replies = 0
        self._subscribing = False
        self._channels: dict[bytes, set[bytes]] = {b"": set(), b"P": set(), b"S": set()}

    @staticmethod
    def detect(client: bytearray, server: bytearray) -> bool | None:
        if _COMMAND.match(client):
            return True
        if _INLINE_PING.match(client):
            return server.startswith((b"+PONG", b"-NOAUTH", b"-LOADING")) if server else None
        return None if _COMMAND_BEGUN.fullmatch(client) else False

    def request(self, client: Stream) -> Reading[None]:
        words = yield from command(client)
        name = words[0].upper() if words else b""
        if ends_framing(words):
            raise Undecodable
        self._replies, self._subscribing = min(len(words), 1), False
        if change := _SUBSCRIPTION.fullmatch(name):
            channels = self._channels[change[1]]
            self._replies, self._subscribing = len(words) - 1 or len(channels) or 1, True
            if change[2]:
                channels -= set(words[1:] or channels)
            else:
                channels |= set(words[1:])

    def answer(self, server: Stream) -> Reading[None]:
        while self._replies:
            start = server.at
            yield from _value(server)
            if self._subscribing and _CONFIRMED.match(server.data, start):
                self._replies -= 1
            elif server.data[start] != ord(">") and not self._is_published(server, start):
                self._replies = 0

    def _is_published(self, server: Stream, start: int) -> bool:
        listening = self._subscribing or any(self._channels.values())
        return listening and bool(_PUBLISHED.match(server.data, start))

    def unasked(self, server: Stream) -> Reading[None]:
        return _value(server)

"""Counts a client's requests without the answers, which only an exact replay would give."""

import re
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache

from overdub.explorer.protocols.exchange import MAX_MESSAGE, Ended, Framer, Stream
from overdub.explorer.protocols.fields import Undecodable
from overdub.explorer.protocols.http import PLAIN_REQUEST, HttpFramer
from overdub.explorer.protocols.http2 import PREFACE
from overdub.explorer.protocols.resp import RespFramer

_BATCH = 1 << 16
_FRAME_HEADER, _HEADERS = struct.Struct("!IxI"), 1


@cache
def _plain_request(framer: type[Framer]) -> re.Pattern[bytes]:
    """Matches the commonest requests whole, many times faster than their framer."""
    if framer is HttpFramer:
        return PLAIN_REQUEST
    sizes = b"|".join(rb"%d\r\n.{%d}" % (size, size) for size in range(40))
    return re.compile(rb"\*\d++\r\n(?>(?:\$(?:%s)\r\n)+)(?=\*)" % sizes, re.DOTALL)


def count_requests(traffic: Iterable[bytes | None]) -> int:
    """`traffic` has what the client sent, and None for each write of the server.

    Protocols whose requests cannot be told apart without the answers are counted by turns.
    """
    turns = 0

    def batches() -> Iterator[bytearray]:
        nonlocal turns
        batch, answered = bytearray(), True
        for data in traffic:
            if data is None:
                answered = True
            elif data:
                turns, answered = turns + answered, False
                batch += data
                if len(batch) >= _BATCH:
                    yield batch
                    batch = bytearray()
        yield batch

    sent = batches()
    count, complete = _count_framed(sent)
    for _ in sent:
        pass
    return count if complete else max(count, turns)


def _count_framed(sent: Iterator[bytearray]) -> tuple[int, bool]:
    client, count = Stream(), 0

    def pull() -> None:
        batch = next(sent, None)
        client.data += batch or b""
        client.closed = batch is None or len(client.data) > MAX_MESSAGE

    pull()
    if client.data.startswith(PREFACE):
        return _count_streams(client, pull), True
    kinds = HttpFramer, RespFramer
    if kind := next((one for one in kinds if one.detect(client.data, bytearray(b"+PONG"))), None):
        framer, plain = kind(), _plain_request(kind).match
        with suppress(Ended, Undecodable):
            while True:
                while found := plain(client.data, client.at):
                    client.at, count = found.end(), count + 1
                client.take()
                if client.data.startswith(PREFACE):
                    return count + _count_streams(client, pull), True
                if client.data:
                    for _ in framer.request(client):
                        pull()
                    count += 1
                elif client.closed:
                    return count, True
                else:
                    pull()
    return count, False


def _count_streams(client: Stream, pull: Callable[[], None]) -> int:
    """Each HEADERS frame with a higher number than any before opens one."""
    count = highest = 0
    client.at = len(PREFACE)
    while True:
        while len(client.data) < client.at + _FRAME_HEADER.size:
            if client.closed:
                return count
            passed = min(client.at, len(client.data))
            del client.data[:passed]
            client.at -= passed
            pull()
        size_and_type, stream = _FRAME_HEADER.unpack_from(client.data, client.at)
        if size_and_type & 0xFF == _HEADERS and stream > highest:
            count, highest = count + 1, stream
        client.at += _FRAME_HEADER.size + (size_and_type >> 8)

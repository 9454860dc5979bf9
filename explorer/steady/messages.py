"""Shares the messages that a WebSocket client gets among its exchanges.

A message belongs to the latest request. But one that the server sends of its own accord, as to all
in a room, may come on either side of a request. So if there are as many as were recorded, each
exchange gets as many as it had.
"""

from collections.abc import Iterator
from itertools import accumulate, pairwise

from overdub.explorer.protocols.exchange import Exchange
from overdub.explorer.protocols.parts import take_parts
from overdub.explorer.protocols.websocket import WebSocketExchange
from overdub.explorer.steady.replies import Reply


class Messages:
    def __init__(self) -> None:
        self._exchanges: list[int] = []
        self._counts: list[int] = []
        """How many messages each had when it was recorded."""
        self._starts: list[int] = []
        """How many had come before each began."""
        self._received: list[bytes] = []
        self._expected: Iterator[bytes] = iter(())
        self._lead = 0

    @property
    def is_behind(self) -> bool:
        """Whether fewer have come than the exchanges so far had."""
        return self._lead < 0

    def begin(self, exchange: int, recorded: Reply) -> None:
        turns = (one.answer for one in recorded.parts if isinstance(one, WebSocketExchange))
        expected = _messages(b"".join(turns))
        self._exchanges.append(exchange)
        self._counts.append(len(expected))
        self._starts.append(len(self._received))
        self._expected, self._lead = iter(expected), self._lead - len(expected)

    def receive(self, data: bytes) -> list[tuple[Exchange, Exchange]]:
        """Returns the messages that stand for recorded ones, each after that one."""
        messages = _messages(data)
        self._received += messages
        self._lead += len(messages)
        return [
            (WebSocketExchange(b"", old), WebSocketExchange(b"", new))
            for new, old in zip(messages, self._expected, strict=False)
        ]

    def shares(self) -> Iterator[tuple[int, Exchange]]:
        recorded = accumulate(self._counts, initial=0)
        bounds = [*self._starts, len(self._received)] if self._lead else recorded
        for exchange, (start, end) in zip(self._exchanges, pairwise(bounds), strict=True):
            yield exchange, WebSocketExchange(b"", b"".join(self._received[start:end]))


def _messages(data: bytes) -> list[bytes]:
    """After a handshake that no endpoint could follow, the bytes are as they were sent."""
    parts = take_parts(rest := bytearray(data))
    return [*map(bytes, parts), *filter(None, [bytes(rest)])]

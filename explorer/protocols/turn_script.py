"""Plays a server whose protocol is unknown. Any request may be a write."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, pairwise

from overdub.explorer.protocols.exchange import Exchange, Reading
from overdub.explorer.protocols.question import Line, Pair, Question, Reader, Script

_TEXT = re.compile(rb"[^\0-\x08\x0e-\x1f]*")
_WORD = re.compile(rb"([\w.+/=-]+)")
_MAX_VALUES = 256


def turn_question(request: bytes) -> Question:
    """The values are the words of a text, or else slices of equal length."""
    title = Exchange(request, b"").title
    if _TEXT.fullmatch(request):
        parts = _WORD.split(request, _MAX_VALUES)
        return Question(("text", *parts[:-1:2]), (*parts[1::2], parts[-1]), title)
    step = max(4, len(request) // _MAX_VALUES)
    slices = tuple(request[at : at + step] for at in range(0, len(request), step))
    return Question(("binary", len(request)), slices, title)


class TurnScript(Script):
    def __init__(self) -> None:
        self.greeting = b""
        self._requests: set[bytes] = set()
        self._sorted: list[bytes] = []
        self._line_ends: set[bytes] = set()
        self._datagram_sizes: dict[int, tuple[int, ...]] = {}
        """By the length of an answer that came in several datagrams."""

    def reader(self) -> Reader:
        return self._pairs

    def _pairs(self, exchange: Exchange) -> Iterator[Pair]:
        request, answer = exchange.request, exchange.answer
        if not request:
            if exchange.answer_at or exchange.note:
                self.pushed += 1
            else:
                self.greeting = self.greeting or answer
            return
        self._requests.add(request)
        if answer:
            self._line_ends.add(next(end for end in (b"\r\n", b"\n", b"") if answer.endswith(end)))
        if exchange.note and len(exchange.note) > 1:
            self._datagram_sizes[len(answer)] = exchange.note
        yield turn_question(request), answer

    def serve(self, line: Line) -> Reading[None]:
        client = line.client
        while True:
            while not client.data or not (line.idle or self._is_whole(bytes(client.data))):
                yield
            client.at = len(client.data)
            answer = yield from line.ask(turn_question(client.take()))
            if answer is None and not (answer := self._empty_line()):
                yield from line.hang_up()
            line.send(answer or b"")

    def serve_datagram(self, line: Line, request: bytes) -> Reading[None]:
        if answer := (yield from line.ask(turn_question(request))):
            sizes = self._datagram_sizes.get(len(answer), (len(answer),))
            for start, end in pairwise(accumulate(sizes, initial=0)):
                line.send(answer[start:end])

    def _is_whole(self, request: bytes) -> bool:
        """Whether it was recorded, and no longer request begins with it."""
        if request not in self._requests:
            return False
        if len(self._sorted) < len(self._requests):
            self._sorted = sorted(self._requests)
        after = bisect_left(self._sorted, request) + 1
        return after == len(self._sorted) or not self._sorted[after].startswith(request)

    def _empty_line(self) -> bytes:
        """The nearest thing to an error, for a server that answers in lines."""
        return min(self._line_ends, key=len, default=b"")

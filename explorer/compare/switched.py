"""A changed program's output on a connection that has turned to HTTP/2 or to WebSocket."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from heapq import merge
from operator import itemgetter

from overdub.explorer.compare.connections import Piece, Strand, split
from overdub.explorer.compare.verdict import OUT_OF_STEP
from overdub.explorer.protocols.decoder import Side
from overdub.explorer.protocols.exchange import Exchange
from overdub.explorer.protocols.follower import Output
from overdub.explorer.protocols.http2 import Http2Exchange, stream_exchange
from overdub.explorer.protocols.multiplex import Demultiplexer
from overdub.explorer.protocols.parts import take_parts

CUT_SHORT = "some of the answer is missing, but the recorded client may have left too early for it"


class SwitchedOutput:
    """`recorded` gives the connection's traffic, each time that it is called."""

    def __init__(self, recorded: Callable[[], Iterator[Piece]]) -> None:
        self.has_begun = False
        self.misfit: str | None = None
        """Why the recorded client would not have talked so to this program."""
        self.added_messages = 0
        """How many more it has sent on a WebSocket than were recorded."""
        self._recorded = recorded
        self._streams: dict[int, Exchange] = {}
        self._fault: str | None = None

    def begin(self, offset: int, output: Output) -> Output:
        """Returns stream 0's part of `output`, which answers the client's bytes from `offset`."""
        self.has_begun = True
        written = (Piece(position, 0, 0, Side.SERVER, data) for position, data in output)
        traffic = merge(_requests(self._recorded(), offset), written, key=itemgetter(0))
        switch, plain = Demultiplexer(), []
        for one in split(traffic, switch):
            if isinstance(one, Strand):
                self._streams[one.stream] = one.placed().exchange
            elif one.side is Side.SERVER and one.data:
                plain.append((one.position, one.data))
                self.added_messages += _count_messages(one, switch)
        if switch.websocket:
            recorded = Demultiplexer()
            for one in split(self._recorded(), recorded):
                self.added_messages -= _count_messages(one, recorded)
        self._check_limits(switch)
        return iter(plain)

    def answer(self, recorded: Http2Exchange) -> Exchange:
        found = self._streams.pop(recorded.stream, None)
        if not isinstance(found, Http2Exchange):
            return stream_exchange(recorded.stream, recorded.request, b"")
        if found.request == recorded.request and found.lags_behind(recorded):
            self.misfit = self.misfit or OUT_OF_STEP
        return replace(found, request=recorded.request)

    def doubt(self, recorded: Exchange, replayed: Exchange) -> str | None:
        """Why the replay may have caused a difference between the two.

        A server drops what it has yet to send when its client leaves, and the recorded one does
        not wait for it.
        """
        if not self.has_begun or self.misfit:
            return self.misfit
        is_shorter = recorded.whole or len(replayed.answer) < len(recorded.answer)
        is_cut_short = self.added_messages < 0 or (is_shorter and not replayed.whole)
        return CUT_SHORT if is_cut_short else None

    def rest(self) -> Iterator[Exchange]:
        """What no request asked for, and where the connection broke its rules."""
        faults = (text.encode() for text in (self._fault, self.misfit) if text)
        for answer in (*(one.answer for one in self._streams.values()), *faults):
            yield Exchange(b"", answer, answer_at=len(answer))

    def _check_limits(self, switch: Demultiplexer) -> None:
        fault, unfit = excess(switch, Side.SERVER), misfit(switch, Side.SERVER)
        if not fault and not unfit:
            return
        recorded = Demultiplexer()
        for _ in split(self._recorded(), recorded):
            pass
        if fault and not excess(recorded, Side.SERVER):
            self._fault = f"({fault})"
        if unfit and not misfit(recorded, Side.SERVER):
            self.misfit = f"the recorded client would have kept to other HTTP/2 limits: {unfit}"


def has_switched(traffic: Iterable[Piece]) -> bool:
    switch = Demultiplexer()
    return any(switch.has_switched for _ in split(traffic, switch)) or switch.has_switched


def excess(switch: Demultiplexer, program: Side) -> str | None:
    """How the program has sent more than its peer allowed."""
    if not switch.http2:
        return None
    return switch.http2[program].usage.excess(switch.http2[program.other].usage)


def misfit(switch: Demultiplexer, program: Side) -> str | None:
    """How the peer has sent more than the program allowed, or is said to have."""
    if switch.http2 and (complaint := switch.http2[program].usage.complaint):
        return complaint.decode()
    return excess(switch, program.other)


def _count_messages(traffic: Piece | Strand, switch: Demultiplexer) -> int:
    if not switch.websocket or not isinstance(traffic, Piece) or traffic.side is Side.CLIENT:
        return 0
    return len(take_parts(bytearray(traffic.data)))


def _requests(traffic: Iterable[Piece], offset: int) -> Iterator[Piece]:
    for piece in traffic:
        if piece.side is Side.CLIENT:
            if offset < len(piece.data):
                yield piece._replace(data=piece.data[offset:])
            offset = max(offset - len(piece.data), 0)

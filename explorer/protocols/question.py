"""What a request means, and what every protocol provides so that it can be answered by that.

An answer is bytes that do not depend on the connection, nor on the names of its statements.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field

from overdub.explorer.protocols.exchange import Exchange, Reading, Stream

THEN_SILENCE, THEN_HANG_UP = b"\0\xffsilence\xff\0", b"\0\xffhang-up\xff\0"
"""These end an answer that the recorded server never finished."""
NO_ANSWER = b"overdub: the recording has no answer to this request"


@dataclass(frozen=True, slots=True)
class Question:
    shape: Hashable
    """The request without its values, and the state of the connection that gives it meaning."""
    values: tuple[bytes, ...]
    title: str = field(compare=False)
    writes: bool = field(default=True, compare=False)
    """False only if it is known to change nothing."""
    session: bool = field(default=False, compare=False)
    """It sets a connection up or checks it, so how often it is asked depends on the pool."""

    @property
    def size(self) -> int:
        return sum(map(len, self.values))


Lookup = Callable[[Question], bytes | None]
Pair = tuple[Question, bytes]


class Line:
    """A stand-in's end of one connection."""

    def __init__(self, lookup: Lookup) -> None:
        self.client = Stream()
        self.sent: list[bytes] = []
        self.missed: list[Question] = []
        self.closed = False
        self.idle = False
        """The program sends no more until it gets an answer."""
        self._lookup = lookup

    def send(self, data: bytes) -> None:
        if data:
            self.sent.append(data)

    def ask(self, question: Question, default: bytes | None = None) -> Reading[bytes | None]:
        """`default` is what any server would answer. An unfinished answer never returns."""
        answer = self._lookup(question)
        if answer is None:
            if default is None:
                self.missed.append(question)
            return default
        if answer.endswith((THEN_SILENCE, THEN_HANG_UP)):
            self.send(answer[: -len(THEN_SILENCE)])
            self.closed = answer.endswith(THEN_HANG_UP)
            yield from self.ignore()
        return answer

    def hang_up(self) -> Reading[None]:
        self.closed = True
        return self.ignore()

    def ignore(self) -> Reading[None]:
        while True:
            self.client.data.clear()
            yield


Reader = Callable[[Exchange], Iterator[Pair]]
"""Gives the questions in each exchange of one connection. It may raise Undecodable."""


class Script:
    """What the recorded connections to one upstream teach about playing it, in one protocol."""

    pushed = 0
    """How many messages the server sent unasked. No question leads to them."""

    def reader(self) -> Reader:
        raise NotImplementedError

    def serve(self, line: Line) -> Reading[None]:
        """Returns, or raises Undecodable, when the rest of the connection goes by turns."""
        raise NotImplementedError

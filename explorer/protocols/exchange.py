"""What every protocol module provides: a kind of exchange, and a framer that finds its ends."""

import re
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeVar

from overdub.explorer.model.descriptors import DescriptorSets
from overdub.explorer.protocols.fields import Fields, Undecodable, text_of

MAX_TITLE = 200
MAX_MESSAGE = 64 << 20
"""A connection with a longer message is cut by turns from there on, and so is a longer turn."""

T = TypeVar("T")
Reading = Generator[None, None, T]
"""A parse that yields whenever it needs more bytes."""


@dataclass(slots=True)
class Exchange:
    """A request and its answer. Either may be empty: a greeting has no request.

    This class is a turn in an unknown protocol. Each known one has a subclass.
    """

    protocol: ClassVar[str] = "bytes"

    request: bytes
    answer: bytes
    request_at: int = 0
    """The request's offset in what the client sent."""
    answer_at: int = 0
    whole: bool = True
    """False if the connection ended before the request or the answer did."""
    note: Any = None
    """What the protocol's framer knew of the connection, and the bytes do not say."""

    @property
    def title(self) -> str:
        if not self.request:
            return "(sent unasked)" if self.answer_at else "(greeting)"
        try:
            return shortened(self._title())
        except Undecodable:
            return shortened(Exchange._title(self))

    @property
    def route(self) -> str:
        """What the titles of requests of one kind have in common."""
        return shortened(self._route()) if self.request else self.title

    @property
    def by_turns(self) -> bool:
        """Whether the end of its answer depends on when the next request came."""
        return type(self) is Exchange

    def described(self, descriptors: DescriptorSets) -> Self:
        """The same, with its protobuf fields named."""
        return self

    def request_fields(self) -> Fields:
        try:
            return self._request_fields() if self.request else {}
        except Undecodable:
            return {"bytes": self.request}

    def answer_fields(self) -> Fields:
        if not self.answer:
            return {}
        try:
            return self._answer_fields() if self.whole else {"bytes": self.answer}
        except Undecodable:
            return {"bytes": self.answer}

    def _title(self) -> str:
        line = self.request[: MAX_TITLE + 1].strip().partition(b"\n")[0].rstrip()
        if line and _is_text(line):
            return text_of(line)
        return f"({len(self.request)} bytes: {self.request[:16].hex(' ')})"

    def _route(self) -> str:
        title = self.title
        return "(binary)" if title.startswith("(") else starred(title.partition(" ")[0])

    def _request_fields(self) -> Fields:
        raise Undecodable

    def _answer_fields(self) -> Fields:
        raise Undecodable


def _is_text(line: bytes) -> bool:
    """A stray control character does not make a line binary."""
    text = text_of(line)
    return text.isprintable() or (
        0 not in line and sum(map(str.isprintable, text)) > 0.8 * len(text)
    )


def shortened(title: str) -> str:
    return title if len(title) <= MAX_TITLE else title[: MAX_TITLE - 1] + "…"


TLS_HANDSHAKE = b"\x16\x03"
_IDENTIFIER = re.compile(r"(?<![^/:])(?!v\d+(?:/|$))[^/:\d]*\d[^/:]*")


def starred(name: str) -> str:
    """Put a star for each part of a path or key that holds a digit, but for a version."""
    return _IDENTIFIER.sub("*", name[: MAX_TITLE + 1])


class Ended(Exception):
    """The stream was closed in the middle of a message."""


class Stream:
    """One direction of a connection, from the start of the message that is being read."""

    def __init__(self, data: bytes = b"") -> None:
        self.data = bytearray(data)
        self.at = 0
        """How much of `data` has been read."""
        self.offset = 0
        """How many bytes came before `data`."""
        self.closed = False

    def more(self) -> Reading[None]:
        if self.closed:
            raise Ended
        yield

    def skip(self, size: int) -> Reading[None]:
        while len(self.data) - self.at < size:
            yield from self.more()
        self.at += size

    def read(self, size: int) -> Reading[bytes]:
        yield from self.skip(size)
        return bytes(self.data[self.at - size : self.at])

    def until(self, end: re.Pattern[bytes], limit: int) -> Reading[bytes]:
        """Read up to and including `end`, which matches at most four bytes."""
        start = searched = self.at
        while not (found := end.search(self.data, searched, start + limit)):
            if len(self.data) - start >= limit:
                raise Undecodable
            searched = max(start, len(self.data) - 3)
            yield from self.more()
        self.at = found.end()
        return bytes(self.data[start : self.at])

    def begins_tls(self) -> Reading[bool]:
        """Whether a handshake record comes next. Nothing is read."""
        while len(self.data) - self.at < len(TLS_HANDSHAKE):
            yield from self.more()
        return self.data.startswith(TLS_HANDSHAKE, self.at)

    def rest(self) -> Reading[None]:
        while not self.closed:
            yield
        self.at = len(self.data)

    def take(self) -> bytes:
        """Remove what has been read."""
        taken = bytes(self.data[: self.at])
        del self.data[: self.at]
        self.offset += self.at
        self.at = 0
        return taken


def at_once(reading: Reading[T]) -> T:
    """The result of a parse that has all of its bytes."""
    try:
        next(reading)
    except StopIteration as done:
        result: T = done.value
        return result
    except Ended:
        pass
    raise Undecodable


class Framer:
    """Finds where the messages of one connection end.

    The decoder calls `request` and `answer` in turn, however far the client is ahead. Each reads
    one message, or raises Undecodable, after which the connection is cut by turns.
    """

    exchange: ClassVar[type[Exchange]]
    note: Any = None
    """Becomes the note of the exchange that has just been read."""
    switched = False
    """Set when what follows this exchange is another protocol, such as TLS."""

    @staticmethod
    def detect(client: bytearray, server: bytearray) -> bool | None:
        """Whether a connection that begins so speaks this protocol. None if it is too early."""
        raise NotImplementedError

    def request(self, client: Stream) -> Reading[None]:
        raise NotImplementedError

    def answer(self, server: Stream) -> Reading[None]:
        raise NotImplementedError

    def unasked(self, server: Stream) -> Reading[None]:
        """Read a message that the server sent with no request open."""
        raise Undecodable

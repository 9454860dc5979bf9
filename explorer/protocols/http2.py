"""An HTTP/2 stream as an exchange. Its request and answer are parts, and have HTTP/1.1's fields."""

from dataclasses import replace
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import NamedTuple, Self

from overdub.explorer.model.descriptors import DescriptorSets
from overdub.explorer.protocols import grpc
from overdub.explorer.protocols.bodies import body_fields, target_fields
from overdub.explorer.protocols.exchange import MAX_TITLE, Exchange, starred
from overdub.explorer.protocols.fields import Fields, Undecodable, named, text_of
from overdub.explorer.protocols.parts import Header, Kind, Part, joined, part_at, parts_of

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
UNFINISHED = "unfinished"
"""The field of a message that its sender did not end."""

_VERSION = b"HTTP/2"


class Note(NamedTuple):
    stream: int
    descriptors: DescriptorSets = ()
    awaited: tuple[tuple[int, int], ...] = ()
    """Where a call's client went on after messages of the server's: how many bytes of its request
    were still to come, and how many messages it had got."""


class Http2Exchange(Exchange):
    __slots__ = ()
    protocol = "http2"

    @property
    def stream(self) -> int:
        return int(self.note.stream)

    @property
    def is_call(self) -> bool:
        return grpc.is_grpc(self._head.get(b"content-type", b""))

    def lags_behind(self, recorded: "Http2Exchange") -> bool:
        """Whether it needed more of the request for some message than `recorded` did."""
        given = dict(self.note.awaited)
        return any(given.get(left, 0) < count for left, count in recorded.note.awaited)

    def described(self, descriptors: DescriptorSets) -> Self:
        return (
            replace(self, note=self.note._replace(descriptors=descriptors)) if descriptors else self
        )

    def answer_fields(self) -> Fields:
        """Even if it is not whole: many streams are not meant to end."""
        try:
            return self._answer_fields() if self.answer else {}
        except Undecodable:
            return {"bytes": self.answer}

    def as_far_as_it_got(self, answer: bytes) -> Self | None:
        """Another answer to this unfinished call, with no more messages. None if it is no call."""
        if not self.is_call:
            return None
        own, parts = parts_of(self.answer), parts_of(answer)[:2]
        count = sum(len(grpc.take_messages(bytearray(one.data))) for one in own[1:2])
        if count and len(parts) > 1 and parts[1].kind is Kind.DATA:
            messages = grpc.take_messages(bytearray(parts[1].data))[:count]
            parts[1] = Part(Kind.DATA, b"".join(messages))
        return replace(self, answer=joined(parts[: len(own)]))

    @property
    def _head(self) -> dict[bytes, bytes]:
        found = part_at(self.request, 0)
        return dict(found[0].headers) if found else {}

    def _title(self) -> str:
        head = self._head
        target = head.get(b":path") or head.get(b":authority", b"")
        return text_of(head.get(b":method", b"") + b" " + target[: 4 * MAX_TITLE])

    def _route(self) -> str:
        method, _, target = (title := self.title).partition(" ")
        if self.is_call:
            return title
        return f"{method} {starred(target.partition('?')[0])}"

    def _request_fields(self) -> Fields:
        message = _Message(self.request)
        if not (method := message.pseudo.pop(b":method", b"")) or message.interim:
            raise Undecodable
        target = message.pseudo.pop(b":path", b"")
        if (authority := message.pseudo.pop(b":authority", None)) is not None:
            message.headers.insert(0, (b"host", authority))
        message.join_cookies()
        fields = target_fields(method, target, _VERSION)
        return fields | message.fields(target, False, self.note.descriptors)

    def _answer_fields(self) -> Fields:
        return answer_fields(self.answer, self._head.get(b":path", b""), self.note.descriptors)


def answer_fields(answer: bytes, path: bytes = b"", descriptors: DescriptorSets = ()) -> Fields:
    message = _Message(answer)
    fields: Fields = {}
    if (status := message.pseudo.pop(b":status", None)) is not None:
        fields = {"status": text_of(status), "version": _VERSION}
    return fields | message.fields(path, True, descriptors)


def stream_exchange(stream: int, request: bytes, answer: bytes) -> Http2Exchange:
    """Where the frames of the answer ended is dropped, so that equal answers have equal bytes."""
    parts: list[Part] = []
    for kind, run in groupby(parts_of(answer), attrgetter("kind")):
        alike = list(run)
        parts += [Part(kind, b"".join(one.data for one in alike))] if kind is Kind.DATA else alike
    whole = bool(parts) and parts[-1].is_last
    return Http2Exchange(request, joined(parts), whole=whole, note=Note(stream))


class _Message:
    """One direction of a stream. Parts in an order that the protocol forbids are refused."""

    def __init__(self, data: bytes) -> None:
        parts = parts_of(data)[::-1]

        def take(kind: Kind) -> Part | None:
            return parts.pop() if parts and parts[-1].kind is kind else None

        self.interim: list[Part] = []
        while (head := take(Kind.HEADERS)) and head.data.startswith(b":status: 1"):
            self.interim.append(head)
        self.body = b"".join(part.data for part in iter(lambda: take(Kind.DATA), None) if part)
        self.trailers, self.end, self.reset = take(Kind.HEADERS), take(Kind.END), take(Kind.RESET)
        if parts or (not head and (self.body or self.end)):
            raise Undecodable

        headers = head.headers if head else []
        count = sum(name.startswith(b":") for name, _ in headers)
        self.pseudo, self.headers = dict(headers[:count]), headers[count:]
        if len(self.pseudo) < count or any(name.startswith(b":") for name, _ in self.headers):
            raise Undecodable

    def join_cookies(self) -> None:
        """A client may split them, for the sake of compression."""
        if crumbs := [value for name, value in self.headers if name == b"cookie"]:
            others = (one for one in self.headers if one[0] != b"cookie")
            self.headers = [*others, (b"cookie", b"; ".join(crumbs))]

    def fields(self, path: bytes, is_answer: bool, descriptors: DescriptorSets) -> Fields:
        fields: Fields = {text_of(name): value for name, value in sorted(self.pseudo.items())}
        if self.interim:
            fields["interim"] = joined(self.interim)
        media_type = self._value(b"content-type")
        headers = [
            one for one in self.headers if one != (b"content-length", b"%d" % len(self.body))
        ]
        trailers = self.trailers.headers if self.trailers else []
        if grpc.is_grpc(media_type):
            if is_answer and self.end and not self.body and not self.trailers:  # Trailers only.
                trailers = [one for one in headers if one[0] != b"content-type"]
                headers = [one for one in headers if one[0] == b"content-type"]
            coding = self._value(b"grpc-encoding")
            call = grpc.Call(path, is_answer, media_type, coding, descriptors)
            body = grpc.grpc_fields(call, self.body)
        elif self._value(b"content-range"):
            body = body_fields(self.body, b"", b"")
        else:
            body = body_fields(self.body, media_type, self._value(b"content-encoding"))
        fields |= _sorted("header", headers) | _sorted("trailer", trailers) | body
        if self.reset:
            fields["reset"] = text_of(self.reset.data)
        if not self.end:
            fields[UNFINISHED] = "true"
        return fields

    def _value(self, wanted: bytes) -> bytes:
        return b",".join(value for name, value in self.headers if name == wanted)


def _sorted(path: str, headers: list[Header]) -> Fields:
    return named(path, sorted(headers, key=itemgetter(0)))

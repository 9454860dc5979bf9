"""The messages in the body of a gRPC call."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from overdub.explorer.model.descriptors import DescriptorSets
from overdub.explorer.protocols.bodies import body_fields, expanded, rooted
from overdub.explorer.protocols.fields import MAX_DECODED, Fields, Undecodable, text_of
from overdub.explorer.protocols.parts import Kind, message_path, parts_of
from overdub.explorer.protocols.protobuf import Collector

TIMEOUT = "header.grpc-timeout"
"""What is left of a deadline, so no two calls have the same."""

_MEDIA_TYPE = re.compile(rb"application/grpc(?:\+([\w-]+))?(?:;|\Z)")
_PREFIX = 5


class Call(NamedTuple):
    """What gives the messages of one direction their meaning."""

    path: bytes
    is_answer: bool
    media_type: bytes
    coding: bytes
    descriptors: DescriptorSets


def is_grpc(media_type: bytes) -> bool:
    return bool(_MEDIA_TYPE.match(media_type))


def take_messages(body: bytearray) -> list[bytes]:
    """Remove the whole messages from the start of `body`. Each keeps its prefix."""
    messages, at = [], 0
    while (end := at + _PREFIX + int.from_bytes(body[at + 1 : at + _PREFIX])) <= len(body):
        messages.append(bytes(body[at:end]))
        at = end
    del body[:at]
    return messages


class MessageCount:
    """Of one direction of a stream, as its parts come."""

    def __init__(self) -> None:
        self.count = 0
        self._body = bytearray()

    def feed(self, parts: bytes) -> None:
        self._body += b"".join(part.data for part in parts_of(parts) if part.kind is Kind.DATA)
        self.count += len(take_messages(self._body))


def grpc_fields(call: Call, body: bytes) -> Fields:
    try:
        if len(body) > MAX_DECODED:
            raise Undecodable
        fields = _message_fields(call, take_messages(rest := bytearray(body)))
    except Undecodable:
        return {"encoded-body": body}
    return fields | ({"unfinished-message": bytes(rest)} if rest else {})


def _message_fields(call: Call, messages: Iterable[bytes]) -> Fields:
    collector, room = Collector(), MAX_DECODED
    media_type = _MEDIA_TYPE.match(call.media_type)
    codec = (media_type and media_type[1]) or b"proto"
    for index, message in enumerate(messages):
        path, data = message_path(index), _contents(message, call.coding)
        if (room := room - len(data)) < 0:
            raise Undecodable
        if codec == b"proto":
            _add_protobuf(collector, path, call, data)
            continue
        fields = body_fields(data, b"application/" + codec, b"") or {"body": b""}
        for field in rooted(path, fields).items():
            collector.add(*field)
    return collector.fields


def _contents(message: bytes, coding: bytes) -> bytes:
    if not message[0]:
        return message[_PREFIX:]
    if message[0] > 1 or coding in (b"", b"identity"):
        raise Undecodable
    return expanded(message[_PREFIX:], coding)


def _add_protobuf(collector: Collector, path: str, call: Call, data: bytes) -> None:
    if call.descriptors:
        from overdub.explorer.protocols.protobuf_schema import add_typed, message_type

        if kind := message_type(call.descriptors, text_of(call.path), call.is_answer):
            add_typed(collector, path, kind, data)
            return
    collector.add_message(path, data)

"""What a client's records show without any key."""

from collections.abc import Iterable
from contextlib import suppress

from overdub.explorer.protocols.decoder import Side
from overdub.explorer.tls import handshake
from overdub.explorer.tls.records import (
    APPLICATION_DATA,
    HANDSHAKE,
    Records,
    Unreadable,
    hello_offset,
)

_ALERT_SIZE = 19
_FINISHED_SIZES = 53, 69
"""Of these messages in TLS 1.3, each in a record of its own with no padding."""
_MAX_FLIGHT = 3


def offered_protocols(sent: Iterable[bytes]) -> tuple[str, ...]:
    records, messages = Records(), handshake.Messages()
    with suppress(Unreadable):
        for data in sent:
            for record in records.feed(data):
                for message in messages.feed(record.body):
                    return handshake.protocols(handshake.hello(message).extensions)
    return ()


def count_turns(traffic: Iterable[bytes | None]) -> int:
    """How often the client sent data after the server had. None is a write of the server."""
    records, is_1_3 = Records(), True
    turns = protected = 0
    answered, in_flight = True, False
    with suppress(Unreadable):
        for data in traffic:
            answered |= data is None
            for record in records.feed(data) if data else ():
                if record.kind == HANDSHAKE:
                    is_1_3 &= hello_offset(record.header + record.body, Side.CLIENT) == 0
                if record.kind != APPLICATION_DATA:
                    continue
                protected, size = protected + 1, len(record.body)
                if is_1_3 and protected == 1:
                    in_flight = size not in _FINISHED_SIZES
                elif is_1_3 and in_flight and protected <= _MAX_FLIGHT and size in _FINISHED_SIZES:
                    turns, answered, in_flight = 0, True, False  # A certificate came before it.
                elif not (is_1_3 and size == _ALERT_SIZE):
                    turns, answered = turns + answered, False
    return turns

"""The turns of a WebSocket as exchanges: the client's messages, and the server's up to the next.

Both are parts. The note is the path that was upgraded.
"""

import re
from collections import Counter

from overdub.explorer.protocols.bodies import body_fields, rooted
from overdub.explorer.protocols.exchange import MAX_TITLE, Exchange, starred
from overdub.explorer.protocols.fields import MAX_DECODED, MAX_FIELDS, Fields, Undecodable, text_of
from overdub.explorer.protocols.parts import Kind, message_path, part_at, parts_of

UPGRADE = re.compile(rb"\nupgrade:[ \t]*websocket[ \t]*\r?\n", re.IGNORECASE)


class WebSocketExchange(Exchange):
    __slots__ = ()
    protocol = "websocket"

    @property
    def by_turns(self) -> bool:
        return True

    def _title(self) -> str:
        if not (found := part_at(self.request, 0)):
            raise Undecodable
        kind, data = found[0]
        if kind is Kind.TEXT:
            return f"WS {self.note} {' '.join(text_of(data[: 4 * MAX_TITLE]).split())}"
        return f"WS {self.note} ({kind.name.lower()}, {len(data)} bytes)"

    def _route(self) -> str:
        return f"WS {starred(self.note)}"

    def _request_fields(self) -> Fields:
        return _fields(self.request)

    def _answer_fields(self) -> Fields:
        return _fields(self.answer)


def _fields(turn: bytes) -> Fields:
    if len(turn) > MAX_DECODED:
        raise Undecodable
    fields: Fields = {}
    counts: Counter[Kind] = Counter()
    for kind, data in parts_of(turn):
        index = counts[Kind.TEXT] + counts[Kind.BINARY]
        if kind is Kind.TEXT:
            media_type = b"application/json" if data.startswith((b"{", b"[")) else b""
            fields |= rooted(
                message_path(index), body_fields(data, media_type, b"") or {"body": b""}
            )
        elif kind is Kind.BINARY:
            fields[f"binary[{index}]" if index else "binary"] = data
        else:
            fields[kind.name.lower() + (f"[{counts[kind]}]" if counts[kind] else "")] = data
        counts[kind] += 1
        if len(fields) > MAX_FIELDS:
            raise Undecodable
    return fields

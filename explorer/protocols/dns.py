"""DNS, in datagrams or on a stream, where each message follows its length."""

import re
from typing import TYPE_CHECKING

from overdub.explorer.protocols.exchange import Exchange, Framer, Reading, Stream
from overdub.explorer.protocols.fields import Fields, Undecodable

if TYPE_CHECKING:
    from dns.message import Message

_QUERY_HEAD = re.compile(rb"..[\0\x01][\0\x10\x20\x30]\0\x01\0{5}[\0\x01]", re.DOTALL)
_HEAD_SIZE = 12


class DnsExchange(Exchange):
    """Its note is True on a stream."""

    __slots__ = ()
    protocol = "dns"

    def _title(self) -> str:
        return title_of(self.request[2:] if self.note else self.request)

    def _route(self) -> str:
        return self.title.partition(" ")[0]

    def _request_fields(self) -> Fields:
        return _fields(self.request[2:] if self.note else self.request)

    def _answer_fields(self) -> Fields:
        return _fields(self.answer[2:] if self.note else self.answer)


def is_query(data: bytes) -> bool:
    try:
        return bool(_QUERY_HEAD.match(data) and parsed(data))
    except Undecodable:
        return False


def parsed(data: bytes) -> "Message":
    import dns.exception  # It takes longer to load than all the other protocols.
    import dns.message

    try:
        return dns.message.from_wire(data, one_rr_per_rrset=True)
    except (dns.exception.DNSException, ValueError):
        raise Undecodable from None


def title_of(query: bytes) -> str:
    return ", ".join(
        f"{question.rdtype.to_text(question.rdtype)} {question.name.to_text(omit_final_dot=True)}"
        for question in parsed(query).question
    )


def _fields(data: bytes) -> Fields:
    message = parsed(data)
    fields: Fields = {
        "id": str(message.id),
        "flags": f"{message.flags:#06x}",
        "status": message.rcode().name,
    }
    sections = ("question", "answer", "authority", "additional")
    for section, records in zip(sections, message.sections, strict=True):
        fields |= {f"{section}[{index}]": str(record) for index, record in enumerate(records)}
    if message.opt:
        fields["edns"] = f"{message.payload} {message.ednsflags:#x}"
        for index, option in enumerate(message.options):
            fields[f"option[{index}]"] = option.otype.to_bytes(2) + (option.to_wire() or b"")
    return fields


def read_message(stream: Stream) -> Reading[bytes]:
    return (yield from stream.read(int.from_bytes((yield from stream.read(2)))))


class DnsFramer(Framer):
    exchange = DnsExchange
    note = True

    def __init__(self) -> None:
        self._id = b""

    @staticmethod
    def detect(client: bytearray, server: bytearray) -> bool | None:
        if not client or client[0] > 1:
            return False
        if len(client) >= 2 + _HEAD_SIZE and not _QUERY_HEAD.match(client, 2):
            return False
        end = 2 + max(int.from_bytes(client[:2]), _HEAD_SIZE)
        return is_query(bytes(client[2:end])) if len(client) >= end else None

    def request(self, client: Stream) -> Reading[None]:
        self._id = (yield from read_message(client))[:2]

    def answer(self, server: Stream) -> Reading[None]:
        if (yield from read_message(server))[:2] != self._id:
            raise Undecodable

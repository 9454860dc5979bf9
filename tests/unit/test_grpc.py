"""The messages of gRPC calls, by number and by a descriptor set."""

import gzip
import struct

import pytest
from google.protobuf import any_pb2, descriptor_pb2, text_format
from talks import GRPC, OK, C, S, Talk, changed, exchanges, framed, head, judged

from overdub import BadInput, Comparison, RecordedExchange
from overdub.explorer.compare.streams import judge_bytes
from overdub.explorer.model.masking import quote
from overdub.explorer.model.report import Kind, Output, Role
from overdub.explorer.protocols.fields import MAX_DECODED
from overdub.tools.render import exchange_list

CALL = "POST /shop.v1.Shop/Get"
SCHEMA = """
    name: "shop.proto" package: "shop.v1" syntax: "proto3" dependency: "google/protobuf/any.proto"
    message_type {
      name: "Item"
      field { number: 1 name: "price" type: TYPE_SINT32 }
      field { number: 2 name: "password" type: TYPE_STRING }
      field { number: 3 name: "labels" label: LABEL_REPEATED type_name: "LabelsEntry" }
      field { number: 4 name: "parts" label: LABEL_REPEATED type_name: "Item" }
      field { number: 5 name: "sizes" label: LABEL_REPEATED type: TYPE_INT32 }
      field { number: 6 name: "extra" type_name: ".google.protobuf.Any" }
      nested_type {
        name: "LabelsEntry" options { map_entry: true }
        field { number: 1 name: "key" type: TYPE_STRING }
        field { number: 2 name: "value" type: TYPE_STRING }
      }
    }
    service { name: "Shop" method { name: "Get" input_type: "Item" output_type: "Item" } }
"""


@pytest.fixture
def schema(tmp_path):
    found = descriptor_pb2.FileDescriptorSet()
    text_format.Parse(SCHEMA, found.file.add())
    any_pb2.DESCRIPTOR.CopyToProto(found.file.add())
    (tmp_path / "shop.pb").write_bytes(found.SerializeToString())
    return tmp_path / "shop.pb"


def sized(number, *parts):
    data, size = b"".join(parts), b""
    rest = len(data)
    while rest > 127:
        size, rest = size + bytes([rest & 127 | 128]), rest >> 7
    return bytes([number << 3 | 2]) + size + bytes([rest]) + data


def label(key):
    return sized(3, sized(1, key), sized(2, b"x"))


def answered(body, *headers, trailers=OK):
    talk = Talk()
    stream = talk.ask(head(CALL.split()[1], "POST", GRPC), framed(b"\x08\x54"))
    talk.server.send_headers(stream, [(":status", "200"), GRPC, *headers])
    for at in range(0, len(body), 16_000):
        talk.server.send_data(stream, body[at : at + 16_000])
    talk.server.send_headers(stream, trailers, end_stream=True)
    return talk.flush()


def call(*messages):
    return answered(b"".join(map(framed, messages)))


def body(traffic, *sets):
    [one] = exchanges(traffic)
    fields = one.described(Comparison.parse(descriptor_sets=sets).descriptor_sets).answer_fields()
    return {path: value for path, value in fields.items() if "body" in path or "message" in path}


def test_fields_by_number():
    first = (
        b"\x08\x2a" + sized(2, b"tea") + sized(2, b"\xff") + sized(3, b"\x08" + b"\xff" * 9 + b"\1")
    )
    traffic = call(first, b"\x09" + struct.pack("<d", 1.5), b"")
    assert body(traffic) == {
        "body.1": "42",
        "body.2": b"tea",
        "body.2[1]": b"\xff",
        "body.3.1": "-1",
        "message[1].1": "1.5 (0x3ff8000000000000)",
        "message[2]": "{}",
    }
    [one] = exchanges(traffic)
    assert (one.route, one.request_fields()["body.1"]) == (CALL, "84")


def test_fields_by_name(schema):
    packed = sized(6, sized(1, b"x/shop.v1.Item"), sized(2, b"\x08\x02"))
    message = b"\x08\x03" + label(b"b") + sized(4) + sized(5, b"\1\2") + packed + b"\x48\x07"
    assert body(call(message), schema) == {
        "body.price": "-2",
        "body.password": '""',
        "body.labels.b": '"x"',
        "body.parts[0].price": "0",
        "body.parts[0].password": '""',
        "body.sizes[0]": "1",
        "body.sizes[1]": "2",
        "body.extra.type_url": '"x/shop.v1.Item"',
        "body.extra.value.price": "1",
        "body.extra.value.password": '""',
        "body.9": "7",
    }


ONE, TWO = b"\x08\1", sized(2, b"tea")
OPEN = "--descriptor-set tells"


@pytest.mark.parametrize(
    "old, new, by_number, by_name",
    [
        (ONE + TWO, TWO + ONE, None, None),
        (ONE, b"\x08\2", "body.1", "body.price"),
        (ONE, ONE + b"\x48\1", "body.9", "body.9"),
        (sized(4, ONE, TWO), sized(4, TWO, ONE), OPEN, None),
        (label(b"a") + label(b"b"), label(b"b") + label(b"a"), OPEN, None),
        (label(b"a") + label(b"b"), label(b"c") + label(b"a"), "body.3[1].1", "body.labels.b"),
        (sized(4, ONE) + sized(4, TWO), sized(4, TWO) + sized(4, ONE), OPEN, "body.parts[0].price"),
        (sized(5, b"\1\2"), b"\x28\1\x28\2", "body.5", None),
        (b"\x28\1\x28\2", b"\x28\2\x28\1", "body.5", "body.sizes[0]"),
        (sized(2, b"(a0b"), sized(2, b"0b(a"), "body.2", "body.password"),
        (sized(7, b"\x08\0"), sized(7, b"\x08\x80\0"), "body.7.1", "body.7.1"),
        (b"\x0f1", b"\x0f2", "body", "body"),
    ],
)
def test_what_differs(schema, old, new, by_number, by_name):
    for expected, sets in ((by_number, []), (by_name, [schema])):
        found = changed(call(old), call(new), descriptor_sets=sets)
        assert expected in found[CALL] if expected else not found


def test_compression_is_no_difference():
    plain = answered(framed(TWO), ("grpc-encoding", "gzip"))
    assert not changed(plain, answered(framed(gzip.compress(TWO), True), ("grpc-encoding", "gzip")))
    assert "encoded-body" in body(answered(framed(gzip.compress(TWO), True)))


def test_status_is_a_trailer_even_alone():
    def alone(status):
        talk = Talk()
        stream = talk.ask(head(CALL.split()[1], "POST", GRPC), framed(b""))
        headers = [(":status", "200"), GRPC, ("grpc-status", status)]
        talk.server.send_headers(stream, headers, end_stream=True)
        return talk.flush()

    assert not changed(alone("5"), answered(b"", trailers=[("grpc-status", "5")]))
    assert changed(alone("5"), alone("13")) == {CALL: ("trailer.grpc-status",)}


def test_a_listing_shows_the_status():
    answer = {"status": "200", "trailer.grpc-status": "5"}
    one = RecordedExchange(1, 0, 0, 0, Role.CLIENT, "peer", "http2", CALL, CALL, {}, answer)
    assert " → 200, grpc-status 5" in next(exchange_list.lines([one], 80, False, False))


def test_every_message_counts():
    assert changed(call(ONE, ONE), call(ONE)) == {CALL: ("message[1].1",)}
    assert changed(call(ONE), call(ONE, b"")) == {CALL: ("message[1]",)}
    assert changed(call(ONE), answered(framed(ONE) + b"\0")) == {CALL: ("unfinished-message",)}


def test_past_a_limit_the_bytes_are_compared(schema):
    half = framed(gzip.compress(sized(2, b"x" * (MAX_DECODED // 2))), True)
    assert list(body(answered(half * 2, ("grpc-encoding", "gzip")))) == ["encoded-body"]
    many = framed(gzip.compress(ONE * 100_001), True)
    assert list(body(answered(many, ("grpc-encoding", "gzip")))) == ["body"]
    deep = ONE
    for _ in range(80):
        deep = sized(4, deep)
    [(path, value)] = body(call(deep)).items()
    assert path.count(".4") == 65 and value.endswith(ONE)
    assert list(body(call(deep), schema)) == ["encoded-body"]


def test_bad_descriptor_sets_are_named(tmp_path, schema):
    def refused(contents, cause):
        (tmp_path / "bad").write_bytes(contents)
        with pytest.raises(BadInput, match=cause):
            Comparison.parse(descriptor_sets=[tmp_path / "bad"])

    refused(b'syntax = "proto3";', "is not a descriptor set")
    refused(b"", "is not a descriptor set")
    found = descriptor_pb2.FileDescriptorSet.FromString(schema.read_bytes())
    found.file[0].message_type[0].field[3].type_name = "Missing"
    refused(found.SerializeToString(), "is not valid")
    del found.file[1]
    refused(found.SerializeToString(), "lacks the import 'google/protobuf/any.proto'")
    with pytest.raises(BadInput, match=r"cannot read .*: no such file"):
        Comparison.parse(descriptor_sets=str(tmp_path / "missing"))


def sent_by(side, traffic):
    return b"".join(data for sender, data in traffic if sender is side)


@pytest.mark.parametrize("padding", [0, 40_000])
def test_raw_frames_show_no_password(padding):
    lead = sized(7, b"x" * padding) + sized(2, b"hunter2")
    old, new = (sent_by(S, call(lead + price)) for price in (b"\x08\x01", b"\x08\x02"))
    blank = Output(Kind.SOCKET, "client", None, True, len(old), len(new))
    output, _ = judge_bytes(blank, old, new, Comparison())
    assert "hunter2" not in repr(output) and "masked HTTP/2 frame" in output.note
    assert "hunter2" in repr(judge_bytes(blank, old, new, Comparison(show_secrets=True)))


def test_raw_requests_show_no_packed_headers():
    talk = Talk()
    talk.ask(head("/", "POST", ("authorization", "Basic aHVudGVyMg==")), b"body")
    for data in talk.traffic[-1][1], sent_by(C, talk.traffic):
        assert quote(data, 0, len(data), False).endswith(b"*" * 25 + data[-13:-4] + b"****")


def test_a_whole_answer_shows_no_password(schema):
    traffic = call(sized(2, b"hunter2"))
    broken = traffic[:-1]
    options = {"descriptor_sets": [schema]}
    for old, new in (broken, traffic), (traffic, answered(framed(sized(2, b"hunter2") * 2)[:-1])):
        [one] = judged(old, new, **options).changed
        assert one.differences and "hunter2" not in repr(one)

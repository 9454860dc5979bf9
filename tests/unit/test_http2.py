"""HTTP/2 streams as exchanges, and the endpoints that play them. h2 is the other end."""

import random
import tracemalloc

import h2.events
import hpack
import pytest
from h2.settings import SettingCodes
from hyperframe import frame as frames
from talks import (
    GRPC,
    OK,
    C,
    S,
    Talk,
    bytewise,
    changed,
    exchanges,
    framed,
    h2_end,
    head,
    judged,
    pieces,
)

from overdub import Comparison
from overdub.explorer.compare.clients import LOST_PLACE
from overdub.explorer.compare.switched import CUT_SHORT
from overdub.explorer.compare.upstreams import asks_the_same, swaps_streams
from overdub.explorer.compare.verdict import OUT_OF_STEP
from overdub.explorer.protocols.counting import count_requests
from overdub.explorer.protocols.endpoint import Endpoint
from overdub.explorer.protocols.http2 import PREFACE
from overdub.explorer.protocols.parts import END, Kind, Part, headers_part, joined, parts_of
from overdub.explorer.protocols.upstream import Upstream

JSON = "content-type", "application/json"
SETTINGS = frames.SettingsFrame().serialize()


def shop(price=b"7", then=lambda talk: None):
    talk = Talk()
    first, second = (talk.ask(head(f"/items/{number}?page=2")) for number in (1, 2))
    talk.answer(first, b'{"price": 5}', JSON, ("server", "shop"))
    talk.answer(second, b'{"price": %s}' % price, JSON, ("server", "shop"))
    then(talk)
    return talk.flush()


def upgraded(body):
    client, server = h2_end(True), h2_end(False)
    settings = client.initiate_upgrade_connection()
    server.initiate_upgrade_connection(settings)
    plain = [(C, b"GET /first HTTP/1.1\r\n\r\n"), (S, b"HTTP/1.1 204 None\r\n\r\n")]
    request = b"GET /up HTTP/1.1\r\nUpgrade: h2c\r\nHTTP2-Settings: %s\r\n\r\n" % settings
    server.send_headers(1, [(":status", "200"), JSON])
    server.send_data(1, body, end_stream=True)
    switch = b"HTTP/1.1 101 Switching\r\nUpgrade: h2c\r\n\r\n" + server.data_to_send()
    client.send_headers(3, head("/next"), end_stream=True)
    server.receive_data(later := client.data_to_send())
    server.send_headers(3, [(":status", "404")], end_stream=True)
    return [*plain, (C, request), (S, switch), (C, later), (S, server.data_to_send())]


def test_fields_are_named_as_in_http_1():
    talk = Talk()
    cookies = ("cookie", "a=1"), ("cookie", "b=2")
    stream = talk.ask(head("/items/42?page=2", "PUT", JSON, *cookies), b'{"id": 1}')
    [one] = exchanges(talk.answer(stream, b"hi", ("content-length", "2"), trailers=[("sum", "9")]))
    assert (one.protocol, one.title, one.route) == ("http2", "PUT /items/42?page=2", "PUT /items/*")
    assert one.request_fields() == {
        "method": b"PUT",
        "path": b"/items/42",
        "version": b"HTTP/2",
        "query.page": b"2",
        ":scheme": b"http",
        "header.content-type": b"application/json",
        "header.cookie": b"a=1; b=2",
        "header.host": b"shop",
        "body.id": "1",
    }
    expected = {"status": "200", "version": b"HTTP/2", "trailer.sum": b"9", "body": b"hi"}
    assert one.answer_fields() == expected


@pytest.mark.parametrize("traffic", [shop(), upgraded(b"{}")])
def test_pieces_may_end_anywhere(traffic):
    def seen(some):
        return [(one.title, one.request_fields(), one.answer_fields()) for one in exchanges(some)]

    assert seen(bytewise(traffic)) == seen(traffic)
    sent = [data if side is C else None for side, data in traffic]
    assert count_requests(sent) == len(seen(traffic)) > 1


def test_how_streams_are_carried_is_no_difference():
    talk = Talk()
    first, second = (talk.ask(head(f"/items/{number}?page=2")) for number in (1, 2))
    server = talk.server
    server.update_settings({SettingCodes.MAX_CONCURRENT_STREAMS: 7})
    server.ping(b"12345678")
    server.increment_flow_control_window(999)
    for stream in (second, first):
        server.send_headers(stream, [(":status", "200"), ("server", "shop"), JSON])
        server.send_data(stream, b'{"price"', pad_length=9)
    server.send_data(first, b": 5}", end_stream=True)
    server.send_data(second, b":7}")
    server.end_stream(second)
    server.close_connection()
    found = judged(shop(), [*talk.traffic, (S, server.data_to_send())])
    assert (found.same, found.changed) == (2, ())


def test_one_stream_differs():
    assert changed(shop(), shop(b"8")) == {"GET /items/2?page=2": ("body.price",)}
    assert not changed(shop(), shop(b"8"), ignore_fields=["body.price"])


def test_a_missing_answer_is_left_to_a_client_that_waits():
    assert changed(shop(), shop()[:-1]) == {"GET /items/2?page=2": CUT_SHORT}


def test_messages_that_are_held_back_earn_no_pass():
    def traffic(holds):
        talk = Talk()
        stream = talk.ask(head("/a.B/C", "POST", GRPC), framed(b""), end=False)
        talk.server.send_headers(stream, [(":status", "200"), GRPC])
        talk.server.send_data(stream, framed(b"") * (not holds))
        talk.flush()
        talk.client.end_stream(stream)
        talk.flush()
        talk.server.send_data(stream, framed(b"") * holds)
        talk.server.send_headers(stream, OK, end_stream=True)
        return talk.flush()

    assert list(changed(traffic(False), traffic(True)).values()) == [OUT_OF_STEP]
    assert not changed(traffic(True), traffic(False))


def test_upgrade_is_one_exchange():
    found = exchanges(upgraded(b'{"a": 1}'))
    assert [one.answer_fields()["status"] for one in found] == ["204", "200", "404"]
    assert changed(upgraded(b'{"a": 1}'), upgraded(b'{"a": 2}')) == {"GET /up": ("body.a",)}


def test_an_upgrade_after_bytes_that_do_not_parse_proves_nothing():
    junk = [(C, b"GET /junk HTTP/1.1\r\n\r\n"), (S, b"nonsense\r\n\r\n")]
    found = changed(junk + upgraded(b'{"a": 1}'), junk + upgraded(b'{"a":  1}'))
    assert set(found.values()) == {LOST_PLACE}


def test_reset_differs_unless_the_answer_is_whole():
    def traffic(code, whole):
        talk = Talk()
        stream = talk.ask(head("/upload", "POST"), b"so far", end=False)
        talk.server.send_headers(stream, [(":status", "413")], end_stream=whole)
        if code is not None:
            talk.server.reset_stream(stream, code)
        return talk.flush()

    assert not changed(traffic(None, True), traffic(0, True))
    assert changed(traffic(None, True), traffic(2, False)) == {
        "POST /upload": ("reset", "unfinished")
    }
    assert changed(traffic(8, False), traffic(2, False)) == {"POST /upload": ("reset",)}


@pytest.mark.parametrize(
    "extra",
    [
        frames.GoAwayFrame(0, 3, error_code=1).serialize(),
        frames.DataFrame(1, b"after the end").serialize(),
        frames.DataFrame(99, b"unasked").serialize(),
        frames.PushPromiseFrame(1, 2, b"\x82", flags=["END_HEADERS"]).serialize(),
        frames.ContinuationFrame(1, b"\x88").serialize(),
        frames.HeadersFrame(5, b"\xff\xff\xff", flags=["END_HEADERS"]).serialize(),
        frames.PingFrame(0, bytes(8)).serialize()[:-1],
        b"\0\0\1\x77\0\0\0\0\0x",
    ],
)
def test_nothing_else_is_skipped(extra):
    found = judged(shop(), [*shop(), (S, extra)])
    assert (found.same, found.different) == (2, 1)
    assert not changed([*shop(), (S, extra)], [*shop(), (S, extra)])


def test_damage_is_never_the_same():
    """Any changed byte of an answer's headers or data shows, and none raises."""
    recorded, chance = shop(), random.Random(1)
    *before, (side, last) = recorded
    for at in range(len(last)):
        damaged = last[:at] + bytes([last[at] ^ chance.choice((1, 16, 64))]) + last[at + 1 :]
        found = changed(recorded, [*before, (side, damaged)])
        is_flags_or_space = (
            last[at - 1 : at + 4] in (b"\1\4\0\0\0", b"\0\1\0\0\0") or last[at] == 32
        )
        assert found or is_flags_or_space


def test_a_program_must_keep_to_the_limits_of_its_client():
    def traffic(size):
        talk, body = Talk(), bytes(40_000)
        talk.server.send_headers(stream := talk.ask(head("/large")), [(":status", "200")])
        data = [frames.DataFrame(stream, body[at : at + size]) for at in range(0, len(body), size)]
        return [*talk.flush(), *((S, frame.serialize()) for frame in data)]

    assert not changed(traffic(16_384), traffic(1000))
    [found] = judged(traffic(16_384), traffic(20_000)).changed
    assert "a longer frame than the settings allow" in found.differences[0].replayed


def test_a_recorded_client_that_does_not_fit_proves_nothing():
    def traffic(grant):
        talk = Talk()
        stream = talk.ask(head("/upload", "POST"), end=False)
        update = b"".join(frames.WindowUpdateFrame(one, grant).serialize() for one in (0, stream))
        upload = frames.DataFrame(stream, bytes(10_000)).serialize() * 10
        return [*talk.traffic, (S, update), (C, upload)]

    assert not changed(traffic(50_000), traffic(90_000))
    found = judged(traffic(50_000), traffic(1))
    assert (found.different, found.undecided) == (0, 1)
    assert "flow control" in found.changed[0].reason


@pytest.mark.parametrize("repeats, streams", [(100_000, 1), (200, 5000)])
def test_header_bombs_stay_bytes(repeats, streams):
    first = hpack.Encoder().encode([(":status", "200"), ("bomb", "x" * 4000)], huffman=False)
    blocks = [first, *[b"\xbe" * repeats] * streams]
    data = b"".join(
        frames.HeadersFrame(2 * at + 1, block, flags=["END_HEADERS"]).serialize()
        for at, block in enumerate(blocks)
    )
    tracemalloc.start()
    found = exchanges([(C, PREFACE + SETTINGS), (S, SETTINGS), (S, data[:110_000])])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 << 20
    assert any(one.answer.startswith(b"RAW ") for one in found)


def test_other_protocols_that_begin_alike_keep_their_bytes():
    for traffic in (
        [(C, b"PRI"), (S, b"\0"), (C, b"NT"), (S, b"ok")],
        [(S, b"\0\0"), (S, b"\6\5"), (C, b"P")],
        [(C, b"GET / HTTP/1.1\r\nUpgrade: h2c\r\n\r\n"), (S, b"HTTP/1.1 10")],
    ):
        found = exchanges(traffic)
        assert b"".join(one.request for one in found) == b"".join(d for s, d in traffic if s is C)
        assert b"".join(one.answer for one in found) == b"".join(d for s, d in traffic if s is S)


def call(*messages, timeout="5S"):
    talk = Talk()
    for message in messages:
        stream = talk.ask(head("/a.B/C", "POST", GRPC, ("grpc-timeout", timeout)), framed(message))
        talk.answer(stream, framed(message + b"\x10\1"), GRPC, trailers=OK)
    return talk.traffic


def test_a_deadline_is_no_part_of_a_request():
    def same(replayed):
        return asks_the_same(pieces(call(b"\x08\1", b"\x08\2")), pieces(replayed), Comparison())

    assert same(call(b"\x08\1", b"\x08\2", timeout="4999m"))
    assert not same(call(b"\x08\1", b"\x08\3"))
    assert not same(call(b"\x08\2", b"\x08\1")), "each got the other's answer"
    assert not same(call(b"\x08\1"))


def test_swapped_streams_are_told_from_other_requests():
    def swaps(*replayed):
        recorded = call(b"\x08\1", b"\x08\2")
        return swaps_streams(pieces(recorded), pieces(call(*replayed, timeout="1S")), Comparison())

    assert swaps(b"\x08\2", b"\x08\1")
    assert not swaps(b"\x08\1", b"\x08\3")


def pump(endpoint, other):
    """Returns the events of h2's end, and the parts that the endpoint got on each stream."""
    events, streams = [], {}
    while True:
        if output := endpoint.take_output():
            events += (new := other.receive_data(output))
            for one in new:
                if isinstance(one, h2.events.DataReceived):
                    other.acknowledge_received_data(one.flow_controlled_length, one.stream_id)
        if not (data := other.data_to_send()):
            return events, streams
        for stream, parts in endpoint.receive(data):
            streams.setdefault(stream, []).extend(parts)


def of_kind(events, kind):
    return [one for one in events if isinstance(one, kind)]


def request(path, *body):
    headers = [(name.encode(), value.encode()) for name, value in head(path, "POST", GRPC)]
    return joined([headers_part(headers), *(Part(Kind.DATA, one) for one in body)])


def test_a_client_keeps_to_the_limits_of_the_server():
    client, server = Endpoint(C, prior_knowledge=True), h2_end(False)
    server.initiate_connection()
    limits = {SettingCodes.MAX_CONCURRENT_STREAMS: 1, SettingCodes.INITIAL_WINDOW_SIZE: 1000}
    server.update_settings(limits | {SettingCodes.HEADER_TABLE_SIZE: 0})
    server.ping(b"12345678")
    body = random.Random(1).randbytes(200_000)
    client.send(71, request("/large", body) + bytes(END))
    client.send(31, request("/small") + bytes(END))
    events, _ = pump(client, server)
    assert b"".join(one.data for one in of_kind(events, h2.events.DataReceived)) == body
    assert len(of_kind(events, h2.events.PingAckReceived)) == 1
    assert len(of_kind(events, h2.events.RequestReceived)) == 1

    server.send_headers(1, [(":status", "204")], end_stream=True)
    events, streams = pump(client, server)
    assert streams == {71: [headers_part([(b":status", b"204")]), END]}
    assert [one.stream_id for one in of_kind(events, h2.events.RequestReceived)] == [3]


def test_a_server_grants_what_an_upload_needs():
    server, client = Endpoint(S), h2_end(True)
    client.initiate_connection()
    client.send_headers(1, head("/upload", "POST"))
    received = 0
    while received < 20 << 20:
        received += sum(len(part.data) for part in pump(server, client)[1].get(1, ()))
        for _ in range(4):
            client.send_data(1, bytes(16_000))
    trailers = headers_part([(b"long", b"x" * 40_000)])
    server.send(1, joined([headers_part([(b":status", b"200")]), trailers, END]))
    [found] = of_kind(pump(server, client)[0], h2.events.TrailersReceived)
    assert found.stream_ended and len(found.headers[0][1]) == 40_000


def test_a_server_answers_an_upgrade_on_stream_1():
    server, client = Endpoint(S), h2_end(True)
    settings = client.initiate_upgrade_connection()
    asked = b"GET / HTTP/1.1\r\nUpgrade: h2c\r\nHTTP2-Settings: %s\r\n\r\n" % settings
    assert server.receive(asked) == [asked]
    server.send(0, joined([headers_part([(b":status", b"200")]), Part(Kind.DATA, b"hi"), END]))
    switch, _, rest = server.take_output().partition(b"\r\n\r\n")
    client.receive_data(rest)
    [found] = of_kind(pump(server, client)[0], h2.events.DataReceived)
    assert switch.startswith(b"HTTP/1.1 101") and (found.stream_id, found.data) == (1, b"hi")


def stand_in(traffic):
    observer = (upstream := Upstream()).observer()
    asked = [one for side, data in traffic for one in observer.feed(side, data)] + observer.finish()
    assert upstream.switches
    return upstream.stream_stand_in({one.question: one.answer for one in asked}.get)


def said(pieces):
    return [part.data or part.kind for part in parts_of(b"".join(pieces))]


def test_a_call_is_answered_message_by_message():
    talk = Talk()
    stream = talk.ask(head("/a.B/C", "POST", GRPC), end=False)
    talk.server.send_headers(stream, [(":status", "200")])
    talk.flush()
    for message in (b"\x08\1", b"\x08\2"):
        talk.client.send_data(stream, framed(message))
        talk.flush()
        talk.server.send_data(stream, b"to " + message)
        talk.flush()
    talk.client.end_stream(stream)
    talk.flush()
    talk.server.send_headers(stream, OK, end_stream=True)
    first, second = (bytes(Part(Kind.DATA, framed(b"\x08%c" % number))) for number in (1, 2))

    patient = stand_in(talk.flush())
    assert not patient.feed(request("/a.B/C"))
    assert said(patient.idle()) == [b":status: 200\r\n"]
    assert said(patient.feed(first)) == [b"to \x08\1"]
    assert said(patient.feed(second)) == [b"to \x08\2"]
    assert not patient.closed
    assert said(patient.feed(bytes(END))) == [b"grpc-status: 0\r\n", Kind.END]
    assert patient.closed

    hasty = stand_in(talk.traffic)
    assert len(said(hasty.feed(request("/a.B/C") + first + second + bytes(END)))) == 5
    assert not patient.missed and not hasty.missed


def test_a_new_call_gets_an_error():
    known, new = stand_in(call(b"\x08\1")), stand_in(call(b"\x08\1"))
    assert framed(b"\x08\1\x10\1") in said(
        known.feed(request("/a.B/C", framed(b"\x08\1")) + bytes(END))
    )
    assert b"grpc-status: 12" in said(new.feed(request("/a.B/C", framed(b"\x08\2"))))[0]
    assert [one.title for one in new.missed] == ["POST /a.B/C"]

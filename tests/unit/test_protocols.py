"""Cutting connections into exchanges, and decoding their fields."""

import gzip
import random
import tracemalloc
import zlib

import brotli
import dns.message
import dns.rrset
import pytest
import zstandard

from overdub.explorer.model.masking import mask_request, quote_field
from overdub.explorer.protocols import decoder, mysql
from overdub.explorer.protocols.counting import count_requests
from overdub.explorer.protocols.decoder import Decoder, Side, exchanges_of
from overdub.explorer.protocols.fields import MAX_DECODED, differences
from overdub.explorer.protocols.postgres import message
from overdub.explorer.protocols.upstream import Upstream

C, S = Side.CLIENT, Side.SERVER
GET = b"GET /items/42?page=2 HTTP/1.1\r\nHost: shop\r\n\r\n"
JSON = b"Content-Type: application/json"


def answer(body, *headers):
    lines = [b"HTTP/1.1 200 OK", *headers, b"Content-Length: %d" % len(body), b"", body]
    return b"\r\n".join(lines)


def chunked(chunks, *headers, trailer=b""):
    body = b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks)
    head = b"\r\n".join([b"HTTP/1.1 200 OK", *headers, b"Transfer-Encoding: chunked"])
    return head + b"\r\n\r\n" + body + b"0\r\n" + trailer + b"\r\n"


def fields(data):
    [exchange] = exchanges_of([(C, GET), (S, data)])
    return exchange.answer_fields()


def resp(*words):
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)


def packets(sequence, *payloads):
    return b"".join(mysql.packed(list(payloads), sequence))


def dns_pair(name, number):
    query = dns.message.make_query(name, "A", id=number)
    reply = dns.message.make_response(query)
    reply.answer.append(dns.rrset.from_text(name + ".", 60, "IN", "A", "192.0.2.1"))
    return query.to_wire(), reply.to_wire()


READY = message(b"Z", b"I")
ROW = message(b"D", b"\0\1\0\0\0\0011") + message(b"C", b"SELECT 1\0")
GREETING = b"\x0a8.0.1\0" + bytes(13) + b"\x01\x02" + bytes(40)
EOF = b"\xfe\0\0\2\0"
CONNECTIONS = {
    "http": [
        ("GET /items/42?page=2", GET, chunked([b"a", b"bc"], trailer=b"Sum: 1\r\n")),
        ("HEAD /", b"HEAD / HTTP/1.1\r\n\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n"),
        (
            "PUT /a",
            b"PUT /a HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\nhi",
            b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n",
        ),
        ("GET /last", b"GET /last HTTP/1.0\r\n\r\n", b"HTTP/1.0 200 OK\r\n\r\nup to the close"),
    ],
    "resp": [
        ("GET key", resp(b"GET", b"key"), b"$4\r\n\r\n\r\n\r\n"),
        ("HGETALL h", resp(b"HGETALL", b"h"), b"|1\r\n+a\r\n:1\r\n%1\r\n+k\r\n*2\r\n_\r\n,1.5\r\n"),
        (
            "SUBSCRIBE a b",
            resp(b"SUBSCRIBE", b"a", b"b"),
            resp(b"subscribe", b"a", b"1") + resp(b"subscribe", b"b", b"2"),
        ),
        ("(sent unasked)", b"", resp(b"message", b"a", b"hello")),
    ],
    "postgres": [
        ("(ask for encryption)", b"\0\0\0\x08\x04\xd2\x16\x2f", b"N"),
        ("(login)", message(b"", b"\0\3\0\0user\0u\0\0"), message(b"R", b"\0\0\0\3")),
        ("(password)", message(b"p", b"secret\0"), message(b"R", bytes(4)) + READY),
        ("select 1", message(b"P", b"s\0select 1\0\0\0") + message(b"H"), message(b"1")),
        (
            "select 1",
            message(b"B", b"\0s\0" + bytes(6)) + message(b"E", bytes(5)) + message(b"S"),
            message(b"2") + ROW + READY,
        ),
        ("copy t from stdin", message(b"Q", b"copy t from stdin\0"), message(b"G", bytes(3))),
        ("(copy)", message(b"d", b"1\n") + message(b"c"), message(b"C", b"COPY 1\0") + READY),
        ("(terminate)", message(b"X"), b""),
    ],
    "mysql": [
        ("(greeting)", b"", packets(0, GREETING)),
        ("(login)", packets(1, b"\1\2" + bytes(30) + b"u\0\0"), packets(2, b"\1\3", bytes(7))),
        ("select 1", packets(0, b"\3select 1"), packets(1, b"\1", b"\3def", EOF, b"\0011", EOF)),
        ("(quit)", packets(0, b"\1"), b""),
    ],
    "dns": [("A db.test", *(len(m).to_bytes(2) + m for m in dns_pair("db.test", 7)))],
    "bytes": [("(greeting)", b"", b"220 ready\r\n"), ("HELO me", b"HELO me\r\n", b"250 hi\r\n")],
}


def traffic(protocol):
    return [piece for _, ask, reply in CONNECTIONS[protocol] for piece in ((C, ask), (S, reply))]


@pytest.mark.parametrize("protocol", CONNECTIONS)
@pytest.mark.parametrize("size", [1, 3, 1000])
def test_cut_does_not_depend_on_the_pieces(protocol, size):
    pieces = [(s, d[at : at + size]) for s, d in traffic(protocol) for at in range(0, len(d), size)]
    found = list(exchanges_of(pieces))
    assert [(one.title, one.request, one.answer) for one in found] == CONNECTIONS[protocol]
    assert {one.protocol for one in found} == {protocol}


@pytest.mark.parametrize("protocol", ["http", "resp", "postgres", "dns"])
def test_pipelined_requests_get_their_own_answers(protocol):
    found = exchanges_of(sorted(traffic(protocol), key=lambda piece: piece[0].value))
    assert [(one.title, one.request, one.answer) for one in found] == CONNECTIONS[protocol]


@pytest.mark.parametrize("protocol", CONNECTIONS)
def test_damaged_input_loses_no_byte(protocol):
    chance = random.Random(protocol)
    for _ in range(300):
        pieces = [(side, bytearray(data)) for side, data in traffic(protocol) if data]
        data = chance.choice(pieces)[1]
        at = chance.randrange(len(data))
        data[at : at + chance.randrange(3)] = chance.randbytes(chance.randrange(3))
        sent = {C: b"", S: b""}
        for one in exchanges_of((side, bytes(data)) for side, data in pieces):
            assert (one.request_at, one.answer_at) == (len(sent[C]), len(sent[S]))
            sent[C] += one.request
            sent[S] += one.answer
            assert one.title and one.route is not None
            assert bool(one.request_fields()) == bool(one.request)
            assert bool(one.answer_fields()) == bool(one.answer)
        assert sent == {side: b"".join(d for s, d in pieces if s is side) for side in Side}


def test_answer_is_owed_until_its_last_byte():
    connection, reply = Decoder(), answer(b"hello")
    connection.feed(C, GET)
    assert not connection.feed(S, reply[:-1]) and connection.owed
    [exchange] = connection.feed(S, reply[-1:])
    assert not connection.owed and exchange.route == "GET /items/*"


def test_upgrade_goes_on_by_turns():
    switch = b"HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: irc\r\n\r\n"
    found = list(exchanges_of([(C, GET), (S, switch), (C, b"\x81\0"), (S, b"\x81\0")]))
    assert [one.protocol for one in found] == ["http", "bytes"]
    assert found[0].answer_fields()["header.upgrade"] == b"irc"


def test_long_message_is_cut_by_turns(monkeypatch):
    monkeypatch.setattr(decoder, "MAX_MESSAGE", 1000)
    reply = answer(bytes(5000))
    found = list(exchanges_of([(C, GET), *((S, reply[at:][:100]) for at in range(0, 6000, 100))]))
    assert b"".join(one.answer for one in found) == reply
    assert max(len(one.answer) for one in found) <= 1100


def test_dns_answers_are_paired_by_id():
    (ask_a, a), (ask_b, b) = dns_pair("a.test", 1), dns_pair("b.test", 2)
    found = list(exchanges_of([(C, ask_a), (C, ask_b), (S, b), (S, a)], datagrams=True))
    assert [(one.title, one.answer) for one in found] == [("A b.test", b), ("A a.test", a)]
    assert "192.0.2.1" in found[0].answer_fields()["answer[0]"]


PACKERS = {b"gzip": gzip.compress, b"deflate": zlib.compress, b"zstd": zstandard.compress}
PACKERS[b"br"] = lambda data: brotli.compress(data, quality=1)


@pytest.mark.parametrize("coding", PACKERS)
def test_compressed_json_is_decoded(coding):
    body = PACKERS[coding](b'{"items": [{"rank": 3}]}')
    header = b"Content-Encoding: " + coding
    assert fields(chunked([body[:5], body[5:]], JSON, header))["body.items[0].rank"] == "3"
    for broken in (body[:-1], body + b"x"):
        assert fields(answer(broken, JSON, header))["encoded-body"] == broken


@pytest.mark.parametrize("coding", PACKERS)
def test_small_answer_that_expands_absurdly_stays_bytes(coding):
    body = PACKERS[coding](bytes(8 * MAX_DECODED))
    tracemalloc.start()
    found = fields(answer(body, b"Content-Encoding: " + coding))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found["encoded-body"] == body and peak < 5 * MAX_DECODED


@pytest.mark.parametrize(
    "body",
    [
        b"[" * 100 + b"]" * 100,
        b"[" * 100_000 + b"]" * 100_000,
        b'{"%s": [%s0]}' % (b"k" * 100_000, b"0," * 50_000),
        b'{"a": 1, "a": 2}',
        b"[NaN]",
        b'["\xff"]',
    ],
    ids=["deep", "deeper", "long-paths", "duplicate-key", "nan", "not-utf-8"],
)
def test_doubtful_json_stays_bytes(body):
    assert fields(answer(body, JSON))["body"] == body


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (chunked([b"ab", b"c"]), chunked([b"a", b"bc"])),
        (chunked([b"abc"]), answer(b"abc")),
        (answer(b"", b"A: 1", b"B: 2"), answer(b"", b"b:2", b"a: 1 ")),
        (answer(b'{"a":"\\u00e9"}', JSON), answer('{ "a": "é" }\n'.encode(), JSON)),
        tuple(answer(gzip.compress(b"x", mtime=at), b"Content-Encoding: gzip") for at in (1, 2)),
    ],
)
def test_same_meaning(one, other):
    assert differences(fields(one), fields(other)) == []


@pytest.mark.parametrize(
    ("one", "other", "paths"),
    [
        (b"[1]", b"[1.0]", ["body[0]"]),
        (b"[1]", b'["1"]', ["body[0]"]),
        (b"[9007199254740993.0]", b"[9007199254740992.0]", ["body[0]"]),
        (b'{"a":[]}', b'{"a":{}}', ["body.a"]),
        (b'{"a.b":1}', b'{"a":{"b":1}}', ['body["a.b"]', "body.a.b"]),
        (b'{"a":1,"b":2}', b'{"b":2,"a":1}', ["key-order"]),
        (b'"x"', b"x", ["body"]),
    ],
)
def test_other_json(one, other, paths):
    changes = differences(fields(answer(one, JSON)), fields(answer(other, JSON)))
    assert [change.path for change in changes] == paths


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (answer(b"", b"A: 1", b"A: 2"), answer(b"", b"A: 2", b"A: 1")),
        (answer(b"", b"A: 1"), answer(b"", b"A: 1", b"A: 1")),
        (answer(b'{"a":1}'), answer(b'{"a": 1}')),
        (answer(b"abc"), answer(b"abc")[:-1]),
        (answer(b"abc"), b"HTTP/1.1 200 OK\r\n\r\nabc"),
        (chunked([b"a"], b"A: 1"), chunked([b"a"], trailer=b"A: 1\r\n")),
        (chunked([b"a"]), chunked([b"a"]).replace(b"1\r\na", b"1;x\r\na")),
    ],
)
def test_other_meaning(one, other):
    assert differences(fields(one), fields(other))


def test_request_fields():
    form = b"Content-Type: application/x-www-form-urlencoded\r\nContent-Length: 11"
    [one] = exchanges_of([(C, b"POST /a?q=%41 HTTP/1.1\r\n" + form + b"\r\n\r\nn=a+b&n=%26")])
    expected = {"path": b"/a", "query.q": b"A", "body.n": b"a b", "body.n[1]": b"&"}
    assert expected.items() <= one.request_fields().items()


@pytest.mark.parametrize("size", [1, 7, 100_000])
@pytest.mark.parametrize(
    "requests",
    [
        [GET, b"PUT / HTTP/1.1\r\ncontent-length: %d\r\n\r\n%s" % (len(GET), GET)],
        [resp(b"GET", b"k"), resp(b"SET", b"k", resp(b"PING")), resp(b"ECHO", bytes(99))],
    ],
    ids=["http", "resp"],
)
def test_pipelined_requests_are_counted_without_their_answers(requests, size):
    sent = b"".join(requests) * 1000
    pieces = [sent[at : at + size] for at in range(0, len(sent), size)]
    assert count_requests([*pieces, None]) == 1000 * len(requests)


def test_other_requests_are_counted_by_turns():
    assert count_requests([None, b"one", b" more", None, None, b"two", None, b""]) == 2


@pytest.mark.parametrize(
    "command", ["AUTH ann s3cret", "hello 3 auth ann s3cret", "CONFIG SET requirepass s3cret"]
)
def test_password_in_a_command_can_be_masked(command):
    [one] = exchanges_of([(C, resp(*command.encode().split())), (S, b"+OK\r\n")])
    shown = [quote_field(path, value, 0, 99, False) for path, value in one.request_fields().items()]
    assert "s3cret" not in f"{mask_request(one.title)} {mask_request(one.route)} {shown}"
    assert mask_request(one.title).startswith(command[:4])


@pytest.mark.parametrize("protocol", CONNECTIONS)
def test_stand_in_survives_damaged_recordings_and_requests(protocol):
    chance = random.Random(protocol)
    for _ in range(400):
        versions = [[(side, bytearray(data)) for side, data in traffic(protocol)] for _ in "ab"]
        data = chance.choice([data for _, data in chance.choice(versions) if data])
        data[chance.randrange(len(data))] = chance.choice([0, 1, 255, chance.randrange(256)])
        upstream = Upstream()
        observer = upstream.observer()
        asked = [one for side, data in versions[0] for one in observer.feed(side, bytes(data))]
        answers = {one.question: one.answer for one in asked + observer.finish()}
        stand_in = upstream.stand_in(answers.get)
        sent = stand_in.feed(b"")
        for side, data in versions[1]:
            sent += stand_in.feed(bytes(data)) + stand_in.idle() if side is C else []
        assert all(isinstance(data, bytes) and data for data in sent)

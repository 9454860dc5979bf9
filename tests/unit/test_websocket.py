"""The turns of a WebSocket as exchanges, and its endpoints. wsproto is the other end."""

import pytest
from talks import C, S, bytewise, changed, exchanges, judged
from wsproto import ConnectionType, WSConnection, events
from wsproto.extensions import PerMessageDeflate

from overdub.explorer.compare.switched import CUT_SHORT
from overdub.explorer.protocols.endpoint import Endpoint
from overdub.explorer.protocols.fields import MAX_DECODED
from overdub.explorer.protocols.parts import Kind, Part, parts_of
from overdub.explorer.protocols.upstream import Upstream
from overdub.explorer.steady.messages import Messages
from overdub.explorer.steady.replies import Reply

ASK = 'WS /rooms/7 {"get": 1}'


def opening():
    client = WSConnection(ConnectionType.CLIENT)
    return client, client.send(events.Request("shop", "/rooms/7?a=b", [PerMessageDeflate()]))


def talk(*answer, deflate=False):
    (client, request), server = opening(), WSConnection(ConnectionType.SERVER)
    server.receive_data(request)
    accept = server.send(events.AcceptConnection(extensions=[PerMessageDeflate()] * deflate))
    client.receive_data(accept)
    return [
        (C, request),
        (S, accept + server.send(events.TextMessage("hello"))),
        (C, client.send(events.TextMessage('{"get": 1}'))),
        (S, b"".join(map(server.send, answer))),
        (C, client.send(events.CloseConnection(1000, "bye"))),
        (S, server.send(events.CloseConnection(1000))),
    ]


def differs(old, new):
    """Each talk has a key of its own."""
    return changed(old, new, ignore_fields=["header.sec-websocket-accept"])


PRICE = events.TextMessage('{"price": 5}')


@pytest.mark.parametrize("cut", [list, bytewise])
def test_turns_are_exchanges(cut):
    more = events.TextMessage("done"), events.BytesMessage(b"\0")
    handshake, greeting, asked, closing = exchanges(cut(talk(PRICE, *more, deflate=True)))
    assert handshake.answer_fields()["status"] == "101"
    assert greeting.answer_fields() == {"body": b"hello"}
    assert (asked.title, asked.route) == (ASK, "WS /rooms/*")
    assert asked.request_fields() == {"body.get": "1"}
    assert asked.answer_fields() == {"body.price": "5", "message[1]": b"done", "binary[2]": b"\0"}
    assert closing.request_fields() == {"close": b"1000 bye"}


def test_how_messages_are_carried_is_no_difference():
    halves = events.TextMessage('{"pri', message_finished=False), events.TextMessage('ce":5}')
    assert not differs(talk(PRICE), talk(halves[0], events.Ping(b"x"), halves[1], deflate=True))
    assert not differs(talk(PRICE, PRICE, deflate=True), talk(PRICE, PRICE))


@pytest.mark.parametrize(
    "answer, fields",
    [
        ([events.TextMessage('{"price": 6}')], ("body.price",)),
        ([events.BytesMessage(PRICE.data.encode())], ("body.price", "binary")),
        ([PRICE, PRICE], ("message[1].price",)),
        ([], CUT_SHORT),
    ],
)
def test_one_turn_differs(answer, fields):
    assert differs(talk(PRICE), talk(*answer)) == {ASK: fields}


@pytest.mark.parametrize(
    "extra", [b"\x81\5ab", b"\xc1\1a", b"\x80\1a", b"\x81\x81\0\0\0\0a", b"\x83\0"]
)
def test_what_does_not_parse_is_compared(extra):
    recorded = talk(PRICE)
    [found] = judged(recorded, [*recorded, (S, extra)]).changed
    assert found.fields == ("raw",)


def test_a_message_may_be_written_in_another_turn():
    *start, (_, price), goodbye, (_, closing) = recorded = talk(PRICE)
    assert not changed(recorded, [*start, goodbye, goodbye, (S, price + closing)])


def test_a_bomb_stays_bytes():
    bomb = talk(events.BytesMessage(bytes(MAX_DECODED + 1)), deflate=True)
    assert len(exchanges(bomb)[2].answer_fields()["raw"]) < 1 << 16


def test_a_client_sends_messages_and_answers_pings():
    (_, request), server, client = opening(), WSConnection(ConnectionType.SERVER), Endpoint(C)
    client.send(0, request)
    server.receive_data(client.take_output())
    sent = events.AcceptConnection(extensions=[PerMessageDeflate()]), events.Ping(b"x"), PRICE
    head, parts = client.receive(b"".join(map(server.send, sent)))
    assert b"deflate" not in head and parts == (0, [Part(Kind.TEXT, PRICE.data.encode())])
    for size in (1, 200, 70_000):
        client.send(0, bytes(Part(Kind.BINARY, b"z" * size)))
    server.receive_data(client.take_output())
    _, pong, *messages = server.events()
    assert pong == events.Pong(b"x") and [len(one.data) for one in messages] == [1, 200, 70_000]


def test_a_stand_in_accepts_another_key():
    observer = (upstream := Upstream()).observer()
    asked = [one for piece in talk(PRICE, deflate=True) for one in observer.feed(*piece)]
    stand_in = upstream.stand_in({one[0]: one[1] for one in asked + observer.finish()}.get)
    (client, request), server = opening(), Endpoint(S)

    def ask(data):
        for found in server.receive(data):
            received = found if isinstance(found, bytes) else bytes(found[1][0])
            server.send(0, b"".join(stand_in.feed(received)))
        client.receive_data(server.take_output())
        return list(client.events())

    accepted, greeting = ask(request)
    assert isinstance(accepted, events.AcceptConnection) and greeting.data == "hello"
    assert ask(client.send(events.Ping(b"x"))) == [events.Pong(b"x")]
    assert ask(client.send(events.TextMessage('{"get":1}'))) == [PRICE]
    assert ask(client.send(events.TextMessage('{"get":2}')))[0].code == 1011
    assert len(stand_in.missed) == 1


@pytest.mark.parametrize("early, late, counts", [(2, 0, [1, 1]), (0, 2, [1, 1]), (2, 1, [2, 1])])
def test_a_message_may_pass_a_request(early, late, counts):
    messages, one = Messages(), bytes(Part(Kind.TEXT, b"news"))
    for exchange, count in enumerate((early, late)):
        messages.begin(exchange, Reply([exchanges(talk(PRICE))[2]]))
        assert messages.is_behind == (not exchange or early < 2)
        messages.receive(one * count)
    assert [len(parts_of(share.answer)) for _, share in messages.shares()] == counts

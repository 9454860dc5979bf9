"""Services that speak HTTP/2 and WebSocket, to their clients and to their upstreams."""

import json
import socket
import socketserver
import sys
import threading
from contextlib import contextmanager

import h2.events
import pytest
from harness import PATIENCE, PROGRAMS, Studio, free_port, installed, listening
from talks import GRPC, framed, h2_end, head
from wsproto import ConnectionType, WSConnection, events
from wsproto.extensions import PerMessageDeflate

import overdub
from overdub.explorer.steady import peers

ITEMS, AT_ONCE, UPLOAD = 12, 4, 60_000


@contextmanager
def serving(handler):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def judge_of(studio, take):
    def judge(change, forward=()):
        changes = overdub.Changes.parse(env=f"CHANGE={change}", forward=forward)
        comparison = overdub.Comparison.parse("clients" if forward else "sockets")
        return overdub.replay(take, changes, comparison, cache=studio.folder, timeout=PATIENCE)

    judge.take = take
    return judge


def changed(report):
    return {one.request: one.reason or one.fields for one in report.exchanges.changed}


class Catalog(socketserver.BaseRequestHandler):
    """Answers only once it has `together` questions, and the latest first."""

    together = 2 * AT_ONCE

    def handle(self):
        end, asked = h2_end(False), []
        end.initiate_connection()
        while data := self.request.recv(1 << 16):
            for event in end.receive_data(data):
                if isinstance(event, h2.events.RequestReceived):
                    asked.append((event.stream_id, dict(event.headers)[b":path"]))
            for _ in range(len(asked) if len(asked) >= self.together else 0):
                stream, path = asked.pop()
                end.send_headers(stream, [(":status", "200")])
                body = path[7:] + b"00" if path.startswith(b"/price") else b"plenty"
                end.send_data(stream, body, end_stream=True)
            self.request.sendall(end.data_to_send())


class HastyCatalog(Catalog):
    together = 1


def browse(port):
    end = h2_end(True)
    end.initiate_connection()

    def ask(*requests, body=b""):
        bodies = {}
        for headers in requests:
            bodies[stream := end.get_next_available_stream_id()] = b""
            end.send_headers(stream, headers, end_stream=not body)
            for at in range(0, len(body), 10_000):
                end.send_data(stream, body[at : at + 10_000], end_stream=at + 10_000 == len(body))
        left = len(bodies)
        while left:
            line.sendall(end.data_to_send())
            for event in end.receive_data(line.recv(1 << 16)):
                left -= isinstance(event, h2.events.StreamEnded)
                if isinstance(event, h2.events.DataReceived):
                    bodies[event.stream_id] += event.data
        return [json.loads(body) for body in bodies.values()]

    with socket.create_connection(("127.0.0.1", port), PATIENCE) as line:
        session = "x-session", ask(head("/login"))[0]["token"]
        for first in range(1, ITEMS + 1, AT_ONCE):
            numbers = range(first, first + AT_ONCE)
            items = ask(*(head(f"/items/{number}", "GET", session) for number in numbers))
            assert [item["price"] for item in items] == [100 * number for number in numbers]
        assert ask(head("/upload", "POST", session), body=bytes(UPLOAD)) == [{"size": UPLOAD}]

        stream = end.get_next_available_stream_id()
        end.send_headers(stream, head("/shop.Shop/Echo", "POST", GRPC))
        for last in (False, True):
            end.send_data(stream, framed(b"\x08\1"), end_stream=last)
            line.sendall(end.data_to_send())
            kind = h2.events.StreamEnded if last else h2.events.DataReceived
            while not any(isinstance(one, kind) for one in end.receive_data(line.recv(1 << 16))):
                pass


@pytest.fixture(scope="module")
def front(tmp_path_factory):
    studio, port = Studio(tmp_path_factory.mktemp("front")), free_port()
    with serving(Catalog) as upstream:
        command = installed("node"), PROGRAMS / "front.js", port, upstream
        with studio.serve(*command, ready=listening(port)) as take:
            browse(port)
    judge = judge_of(studio, take)
    judge.upstream = f"127.0.0.1:{upstream}"
    return judge


def test_streams_are_listed_in_order(front):
    found = list(overdub.exchanges(front.take))
    assert [one.event for one in found] == sorted(one.event for one in found)
    assert {one.protocol for one in found} == {"http2"} and len(found) == 3 * ITEMS + 3
    [item] = (one for one in found if one.request == "GET /items/7")
    assert item.answer_fields["body.price"] == "700"


def test_other_streams_and_limits_pass(front):
    report = front("log reorder window")
    assert report.verdict == "same-output", report.reason or report.exchanges.changed
    assert report.steady and report.exchanges.same == ITEMS + 3


def test_each_fault_is_blamed_on_its_stream(front):
    report = front("reorder price reset new batch")
    found = changed(report)
    assert report.verdict == "different-output"
    assert found.pop("GET /items/7") == ("body.price",)
    assert "reset" in found.pop("GET /items/9")
    assert "unfinished" in found.pop("POST /shop.Shop/Echo")
    assert "no answer" in found.pop("GET /items/5") and not found
    assert [(one.request, one.during) for one in report.upstream.added] == [
        ("GET /discount", "GET /items/5")
    ]


def test_a_race_between_streams_is_found(front):
    report = front("reorder race")
    assert report.verdict == "different-output"
    assert set(changed(report).values()) == {("body.id",)}


def test_streams_are_forwarded(front):
    with serving(HastyCatalog) as real:
        report = front("new", [f"{front.upstream}=127.0.0.1:{real}"])
    assert report.verdict == "same-output", report.reason or report.exchanges.changed
    assert [one.request for one in report.upstream.added] == ["GET /discount"]


def test_a_mere_client_may_swap_its_streams(tmp_path):
    with serving(HastyCatalog) as upstream:
        take = Studio(tmp_path).record(installed("node"), PROGRAMS / "front.js", 0, upstream)
    for change, verdict in (("reorder", "same-output"), ("reorder price", "different-output")):
        report = overdub.replay(take.path, overdub.Changes.parse(env=f"CHANGE={change}"))
        assert report.verdict == verdict, report.reason


class Prices(socketserver.BaseRequestHandler):
    def handle(self):
        end = WSConnection(ConnectionType.SERVER)
        while data := self.request.recv(1 << 16):
            end.receive_data(data)
            for event in end.events():
                if isinstance(event, events.Request):
                    answer = events.AcceptConnection(extensions=[PerMessageDeflate()])
                else:
                    answer = events.TextMessage(str(100 * json.loads(event.data)["item"]))
                self.request.sendall(end.send(answer))


class Trader:
    def __init__(self, port):
        self.line = socket.create_connection(("127.0.0.1", port), PATIENCE)
        self.end = WSConnection(ConnectionType.CLIENT)
        self.line.sendall(self.end.send(events.Request("ticker", "/quotes", [PerMessageDeflate()])))
        self.name = self.wait_for("name")

    def ask(self, item):
        text = json.dumps({"item": item, "name": self.name})
        self.line.sendall(self.end.send(events.TextMessage(text)))

    def wait_for(self, key):
        while True:
            for event in self.end.events():
                if isinstance(event, events.TextMessage) and f'"{key}"' in event.data:
                    return json.loads(event.data)[key]
            self.end.receive_data(self.line.recv(1 << 16))


@pytest.fixture(scope="module")
def ticker(tmp_path_factory):
    studio, port = Studio(tmp_path_factory.mktemp("ticker")), free_port()
    with serving(Prices) as upstream:
        command = sys.executable, PROGRAMS / "ticker.py", port, upstream
        with studio.serve(*command, ready=listening(port)) as take:
            traders = Trader(port), Trader(port)
            for item in range(1, 7):
                traders[item % 2].ask(item)
                assert traders[item % 2].wait_for("price") == 100 * item
                assert traders[1 - item % 2].wait_for("asked") == item
    for trader in traders:
        trader.line.close()
    return judge_of(studio, take)


def test_other_frames_and_compression_pass(ticker):
    report = ticker("log fragments plain")
    assert report.verdict == "same-output", report.reason or report.exchanges.changed
    assert report.steady and report.exchanges.same == 8


def test_a_quick_reaction_to_a_message_does_not_overtake_it(ticker, monkeypatch):
    monkeypatch.setattr(peers, "_AT_ONCE", 60 * peers.SECOND)
    assert ticker("log fragments plain").verdict == "same-output"


def test_one_wrong_message_is_found(ticker):
    report = ticker("log fragments price")
    [(request, fields)] = changed(report).items()
    assert report.verdict == "different-output"
    assert request.startswith('WS /quotes {"item": 3') and fields == ("body.price",)

"""Steady replays tell a change to a service from time, chance and the order of its requests."""

import http.client
import json
import socketserver
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from harness import PATIENCE, PROGRAMS, Studio, free_port, listening

import overdub
from overdub.explorer.engine.watch import Watch
from overdub.explorer.replay import exploration
from overdub.explorer.search.attempt import Attempt, Route

CLIENTS, REQUESTS = 4, 20
EXCHANGES = CLIENTS + REQUESTS


class Store(socketserver.ThreadingTCPServer):
    """Speaks enough RESP. It answers the first question of each client only once all have asked."""

    daemon_threads = True

    def __init__(self, together=1):
        super().__init__(("127.0.0.1", 0), StoreConnection)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.barrier = threading.Barrier(together)
        self.values = {b"flag": b"1", b"schema": b"1"}
        for number in range(REQUESTS + 1):
            self.values |= {b"price:%d" % number: b"%d00" % number, b"stock:%d" % number: b"3"}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class StoreConnection(socketserver.StreamRequestHandler):
    def handle(self):
        store = self.server
        while line := self.rfile.readline():
            words = [self.rfile.readline().strip() for _ in range(2 * int(line[1:]))][1::2]
            if words[1] in (b"price:%d" % (client + 1) for client in range(CLIENTS)):
                store.barrier.wait(PATIENCE)
            if words[0] == b"SET":
                store.values[words[1]] = words[2]
                self.wfile.write(b"+OK\r\n")
            else:
                value = store.values.get(words[1], b"none")
                self.wfile.write(b"$%d\r\n%s\r\n" % (len(value), value))


def browse(port, first):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as connection:
        connection.request("GET", "/login")
        headers = {"Authorization": f"Bearer {json.load(connection.getresponse())['token']}"}
        for number in range(first, REQUESTS + 1, CLIENTS):
            kind = "items" if number % 10 else "orders"
            connection.request("GET", f"/{kind}/{number}", headers=headers)
            assert json.load(connection.getresponse())["id"]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    studio, port = Studio(tmp_path_factory.mktemp("orders")), free_port()
    with closing(Store(together=CLIENTS)) as store:
        command = sys.executable, "-S", PROGRAMS / "orders.py", port, store.server_address[1]
        with studio.serve(*command, ready=listening(port)) as take, ThreadPoolExecutor() as clients:
            list(clients.map(browse, [port] * CLIENTS, range(1, CLIENTS + 1)))

    def judge(change, only="sockets", real=None, **options):
        forward = [f"{store.address}={real}"] if real else []
        changes = overdub.Changes.parse(env=f"CHANGE={change}", forward=forward)
        comparison = overdub.Comparison.parse(only)
        return overdub.replay(
            take, changes, comparison, cache=studio.folder, timeout=PATIENCE, **options
        )

    return judge


def changed(report, state):
    return {one.request: one.fields for one in report.exchanges.changed if one.state == state}


@pytest.mark.parametrize("change", ["reorder", "reorder log", "pool", "late reorder"])
def test_harmless_change_passes(service, change):
    report = service(change)
    assert report.verdict == "same-output", report.reason or report.exchanges.changed
    assert report.exchanges.same == EXCHANGES and not report.upstream.added


def test_slower_handler_blames_no_other_route(service):
    """Its sleep moves the time in its own answer, and the count in those that overtake it."""
    different = changed(service("slow"), "different")
    assert all(request.startswith("GET /items/") for request in different)


def test_bug_names_only_its_request(service):
    report = service("reorder log price")
    assert report.verdict == "different-output" and report.steady
    assert changed(report, "different") == {"GET /items/9": ("body.price",)}
    assert report.exchanges.same == EXCHANGES - 1


def test_requests_behind_a_login_are_tested(service):
    assert "status" in changed(service("reorder locked"), "different")["GET /items/5"]


@pytest.mark.parametrize(("change", "field"), [("clock", "body.at"), ("count", "body.count")])
def test_noisy_field_is_compared_exactly(service, change, field):
    report = service(f"reorder {change}")
    assert report.exchanges.different >= EXCHANGES - 1
    assert set(changed(report, "different").values()) == {(field,)}


@pytest.mark.parametrize("change", ["race", "race reorder"])
def test_race_between_requests_is_found(service, change):
    report = service(change)
    assert report.verdict == "different-output"
    assert set(changed(report, "different").values()) == {("body.item",)}


@pytest.mark.parametrize("change", ["page-race", "page-race reorder"])
def test_race_in_a_text_that_also_holds_noise(service, change):
    assert set(changed(service(change), "different").values()) == {("body.page",)}


@pytest.mark.parametrize("change", ["reorder log price", "race", "race reorder", "reorder locked"])
def test_witness_gets_the_answers_behind_each_finding(service, change):
    told = []
    report = service(change, witness=told.append)
    assert report.steady or change == "race"
    listed = report.exchanges.changed if report.steady else ()
    assert report.exchanges.different and [one.finding for one in told] == list(range(len(listed)))
    for finding, (_, _, answers) in zip(listed, told, strict=True):
        assert bool(answers) == (finding.state == "different")
        for path in finding.fields:
            assert path in answers.counted and answers.old.get(path) != answers.new.get(path)
            assert "status" in answers.old and "status" in answers.new


def test_race_that_only_a_write_shows(service):
    report = service("written-race")
    assert report.verdict == "inconclusive" and "something else: SET seen:" in report.reason


def test_wrong_write_is_one_added_and_one_dropped(service):
    report = service("write")
    [added], [dropped] = report.upstream.added, report.upstream.dropped
    assert report.verdict == "different-output" and report.exchanges.same == EXCHANGES - 1
    assert added.during == dropped.during == "GET /orders/10"
    assert " 11@" in added.request and " 10@" in dropped.request


@pytest.mark.parametrize("used, goes_on", [(0.1, True), (0.3, False)])
def test_search_leaves_time_for_steady_replays(service, monkeypatch, used, goes_on):
    retries, search = [], exploration.search

    def watched(runner, **options):
        def run(advisor):
            end = runner(advisor)
            retries.append(end.retry)
            return end

        return search(run, **options)

    monkeypatch.setattr(exploration, "search", watched)
    monkeypatch.setattr(Watch, "seconds", property(lambda watch: used * watch._timeout))
    assert service("seed").verdict == "same-output"
    assert retries[0] is goes_on


def test_further_run_that_outlasts_its_share_is_dropped(service, monkeypatch):
    ends, search, used = [], exploration.search, [0.1]

    def twice(runner, **options):
        def run(advisor):
            ends.append(runner(advisor))
            used[0] = 0.3
            ends.append(runner(Attempt(Route())))
            return ends[0]

        return search(run, **options)

    monkeypatch.setattr(exploration, "search", twice)
    monkeypatch.setattr(Watch, "seconds", property(lambda watch: used[0] * watch._timeout))
    assert service("seed").verdict == "same-output"
    assert [end.void for end in ends] == [False, True]


def test_other_ids_in_writes_are_answered(service):
    """Its other ids stay the same, and are made of other random bytes than these."""
    report = service("seed")
    assert report.verdict == "same-output"
    assert report.exchanges.same == EXCHANGES and not report.upstream.added


def test_wrong_time_in_a_write_is_found(service):
    report = service("stored-time")
    assert report.verdict == "different-output" and len(report.upstream.added) == 2


@pytest.mark.parametrize("change", ["stale", "forget"])
def test_nothing_passes_a_write(service, change):
    report = service(change, "clients")
    assert report.verdict == "inconclusive"
    assert set(changed(report, "undecided")) == {"GET /orders/10", "GET /orders/20"}


def test_repeated_read_is_answered_and_listed(service):
    assert service("twice", "clients").verdict == "same-output"
    report = service("twice")
    assert report.verdict == "different-output" and len(report.upstream.added) == 18


@pytest.mark.parametrize("change", ["flag", "flag fragile"])
def test_unrecorded_question_costs_one_exchange(service, change):
    report = service(change, "clients")
    assert report.verdict == "inconclusive" and report.exchanges.same == EXCHANGES - 1
    assert list(changed(report, "undecided")) == ["GET /items/7"]
    assert [(one.request, one.during) for one in report.upstream.added] == [
        ("GET flag", "GET /items/7")
    ]


def test_unrecorded_setup_of_a_connection_is_no_difference(service):
    """How often it is sent depends on the pool, and a new driver may word it otherwise."""
    report = service("hello")
    assert (report.verdict, report.upstream.added) == ("inconclusive", ())
    assert list(changed(report, "undecided")) == ["GET /items/7"]


def test_bug_is_found_beside_an_unrecorded_question(service):
    report = service("flag fragile price", "clients")
    assert report.verdict == "different-output"
    assert list(changed(report, "different")) == ["GET /items/9"]


@pytest.mark.parametrize("change", ["flags fragile", "warm"])
def test_death_for_lack_of_an_answer_is_no_difference(service, change):
    report = service(change, "clients")
    assert report.verdict == "inconclusive" and not report.exchanges.different


def test_request_that_hangs(service):
    report = service("reorder hang")
    assert changed(report, "different") == {"GET /items/7": ("answer",)}


def test_connection_that_is_closed(service):
    report = service("reorder close")
    assert changed(report, "different") == {"GET /orders/20": ("connection",)}


def test_a_service_that_refuses_its_store_does_not_start(service):
    failure = service("migrated").failure
    assert failure.kind is overdub.FailureKind.DOES_NOT_START
    assert failure.reason == "it exits with status 1:\nthe schema is too old"


def test_forwarded_question_is_decided(service):
    with closing(Store()) as real:
        report = service("flags warm", "clients", real.address)
    assert report.verdict == "same-output" and report.exchanges.same == EXCHANGES
    assert sum(key.startswith(b"order:") for key in real.values) == 2


def test_forwarded_server_with_other_data_is_no_difference(service):
    with closing(Store()) as real:
        real.values[b"price:9"] = b"1"
        report = service("flag", "clients", real.address)
    assert report.verdict == "inconclusive" and list(changed(report, "undecided")) == [
        "GET /items/9"
    ]


def test_forwarded_server_that_is_down(service):
    report = service("flag", "clients", address := f"127.0.0.1:{free_port()}")
    assert report.verdict == "inconclusive" and f"cannot forward to {address}" in report.reason


def test_setting_that_is_written_at_the_start(service):
    """It has another name in a steady replay, and the control must still repeat it."""
    report = service("reorder", only=())
    assert (report.verdict, report.reason) == ("same-output", None)

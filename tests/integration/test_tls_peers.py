"""A changed program's handshakes go another way, and peers of our own play the recorded ones."""

import contextlib
import socket
import socketserver
import ssl
import sys
import threading

import pytest
from harness import PATIENCE, PROGRAMS, Studio, free_port, listening
from pki import identity

import overdub

ROOT = identity("root", authority=True)
ISSUER = identity("issuer", ROOT, authority=True)
SERVER, CLIENT = identity("shop.test", ISSUER), identity("buyer", ROOT)
FILES = {
    "root.pem": ROOT.pem,
    "server.pem": SERVER.with_key + ISSUER.pem,
    "client.pem": CLIENT.with_key,
    "other.pem": identity("root", authority=True).with_key,
}


def new_studio(tmp_path_factory):
    studio = Studio(tmp_path_factory.mktemp("tls"))
    for name, text in FILES.items():
        studio.write(name, text)
    return studio


def judge_of(studio, take):
    def judge(change="", only=(), ignore_fields=(), **changes):
        changes = overdub.Changes.parse(env=[f"CHANGE={change}"], **changes)
        comparison = overdub.Comparison.parse(only, ignore_fields=ignore_fields)
        return overdub.replay(take, changes, comparison, cache=studio.folder, timeout=PATIENCE)

    return judge


def fields(report):
    return {one.request: one.fields for one in report.exchanges.changed}


def client_context(studio, newest=ssl.TLSVersion.TLSv1_3, protocols=("http/1.1",)):
    context = ssl.create_default_context(cafile=studio / "root.pem")
    context.maximum_version = newest
    context.set_alpn_protocols(protocols)
    return context


def buy(port, context, item, session=None):
    with context.wrap_socket(
        socket.create_connection(("127.0.0.1", port)), server_hostname="shop.test", session=session
    ) as connection:
        connection.sendall(b"GET /items/%d HTTP/1.1\r\nHost: shop.test\r\n\r\n" % item)
        assert connection.recv(999).endswith(b"%d00" % item)
        return connection.session


def serving(studio, port, *more, env=()):
    command = "env", *env, sys.executable, "-S", PROGRAMS / "tls_till.py", port, *more
    return studio.serve(*command, ready=listening(port))


@pytest.fixture(scope="module")
def till(tmp_path_factory):
    """Its first client has only TLS 1.2 and one curve, and its second would also speak HTTP/2."""
    studio, port = new_studio(tmp_path_factory), free_port()
    with serving(studio, port) as take:
        older = client_context(studio, ssl.TLSVersion.TLSv1_2)
        older.set_ecdh_curve("prime256v1")
        buy(port, older, 1)
        newer = client_context(studio, protocols=["h2", "http/1.1"])
        buy(port, newer, 3, session=buy(port, newer, 2))
    return judge_of(studio, take)


@pytest.mark.parametrize("change", ["keys", "older"])
def test_a_server_with_other_keys_version_or_cipher_passes(till, change):
    report = till(change)
    assert report.verdict == "same-output", report.reason
    assert report.steady and report.exchanges.same == 3 and not report.failure


def test_a_bug_behind_other_keys_is_found(till):
    report = till("bug")
    assert report.verdict == "different-output"
    assert fields(report) == {"GET /items/3": ("body",)}


@pytest.mark.parametrize("change", ["newer", "curve"])
def test_a_server_that_has_nothing_in_common_with_a_client_differs(till, change):
    report = till(change, only=["sockets"])
    assert report.verdict == "different-output", report.reason
    assert fields(report) == {"GET /items/1": ("tls.handshake",)}


@pytest.mark.parametrize(
    ("change", "field"),
    [("clear", "tls.handshake"), ("clients", "tls.handshake"), ("certificate", "tls.certificate")],
)
def test_a_server_that_breaks_tls_for_all_clients_differs(till, change, field):
    report = till(change, only=["sockets"])
    assert report.verdict == "different-output", report.reason
    assert [fields(report)[f"GET /items/{item}"] for item in (1, 2, 3)] == [(field,)] * 3


def test_another_certificate_can_be_ignored(till):
    assert till("certificate", ignore_fields=["tls.certificate"]).verdict == "same-output"


def test_a_protocol_in_which_no_request_was_recorded_leaves_the_verdict_open(till):
    report = till("h2")
    assert report.verdict == "inconclusive" and "it agrees on h2" in report.reason


def test_clients_with_certificates_are_played(tmp_path_factory):
    studio, port = new_studio(tmp_path_factory), free_port()
    with serving(studio, port, "root.pem") as take:
        context = client_context(studio)
        context.load_cert_chain(studio / "client.pem")
        buy(port, context, 2, session=buy(port, context, 1))
    judge = judge_of(studio, take)
    assert (report := judge("keys")).verdict == "same-output", report.reason
    assert judge("clients").verdict == "different-output"


def test_a_log_of_each_handshakes_keys_is_no_difference(tmp_path_factory):
    studio, port = new_studio(tmp_path_factory), free_port()
    with serving(studio, port, env=["unique=1"]) as take:
        buy(port, client_context(studio, ssl.TLSVersion.TLSv1_2), 1)
    report = judge_of(studio, take)("keys")
    assert report.verdict == "inconclusive" and "keys of each TLS handshake" in report.reason


class Prices(socketserver.BaseRequestHandler):
    def handle(self):
        with (
            contextlib.suppress(OSError),
            self.server.context.wrap_socket(self.request, server_side=True) as connection,
        ):
            connection.sendall(b"welcome\n")
            connection.sendall(b"%d\n" % (100 * int(connection.recv(99).split()[1])))


@pytest.fixture(scope="module")
def prices(tmp_path_factory):
    """An upstream that speaks first, and wants a certificate. Yields its port."""
    studio = new_studio(tmp_path_factory)
    with socketserver.TCPServer(("127.0.0.1", 0), Prices) as server:
        server.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.context.load_cert_chain(studio / "server.pem")
        server.context.load_verify_locations(studio / "root.pem")
        server.context.verify_mode = ssl.CERT_REQUIRED
        server.context.set_ecdh_curve("secp384r1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def record_buyer(studio, *arguments):
    take = studio.record(sys.executable, "-S", PROGRAMS / "tls_buyer.py", *arguments)
    assert take.stdout == "100\n200\n"
    return judge_of(studio, take.path)


@pytest.fixture(scope="module")
def buyer(tmp_path_factory, prices):
    return record_buyer(new_studio(tmp_path_factory), prices)


def test_a_client_whose_heap_has_moved_passes(buyer, tmp_path):
    source = PROGRAMS / "tls_buyer.py"
    (new := tmp_path / "new.py").write_text(source.read_text().replace("# IMPORTS", "import json"))
    report = buyer(swaps=[f"{source}={new}"])
    assert report.verdict == "same-output", report.reason
    assert not report.failure and report.exit.replayed == 0


def test_the_output_that_is_shown_is_not_that_of_the_failed_handshake(tmp_path_factory, prices):
    studio = new_studio(tmp_path_factory)
    take = studio.record(sys.executable, "-S", PROGRAMS / "tls_buyer.py", prices)
    replay = studio.replay(take.path, env=["CHANGE=keys"])
    assert (replay.verdict, replay.stdout, replay.stderr) == ("same-output", "100\n200\n", "")


def test_an_export_has_no_twins(tmp_path_factory, prices):
    studio = new_studio(tmp_path_factory)
    script = f"{sys.executable} -S {PROGRAMS}/tls_buyer.py {prices} && cp root.pem copy.pem"
    replay = studio.replay(studio.record("sh", "-c", script).path, env=["CHANGE=keys"])
    assert replay.verdict == "same-output" and replay.report.steady
    assert replay.file(studio / "copy.pem") == ROOT.pem


@pytest.mark.parametrize(("change", "lacks"), [("older", "TLS 1.3"), ("curve", "P-384")])
def test_a_client_that_drops_what_the_upstream_chose_passes_only_on_trust(buyer, change, lacks):
    report = buyer(change)
    assert report.verdict == "inconclusive" and f"no longer offers {lacks}" in report.reason
    report = buyer(change, ignore_fields=["tls.cipher"])
    assert report.verdict == "same-output", report.reason


def test_a_client_that_begins_to_offer_http_2_passes_only_on_trust(buyer):
    report = buyer("http2")
    assert report.verdict == "inconclusive" and "now offers HTTP/2" in report.reason
    assert buyer("http2", ignore_fields=["tls.protocol"]).verdict == "same-output"


def test_a_clients_bug_is_found(buyer):
    report = buyer("bug older")
    assert report.verdict == "different-output"
    assert [one.name for one in report.outputs if one.same is False] == ["stdout"]


@pytest.mark.parametrize(
    ("change", "added"),
    [
        ("question", "price 2"),
        ("identity", "a login as CN=root"),
        ("anonymous", "a login with no certificate"),
    ],
)
def test_a_client_that_asks_or_logs_in_otherwise_differs(buyer, change, added):
    report = buyer(change)
    assert report.verdict == "different-output", report.reason
    assert any(one.request.startswith(added) for one in report.upstream.added)


@pytest.mark.parametrize(
    ("change", "reason"),
    [("authority", "would refuse the real certificate too"), ("name", "'elsewhere.test'")],
)
def test_a_client_that_would_refuse_the_upstream_does_not_pass(buyer, change, reason):
    report = buyer(change)
    assert report.verdict == "inconclusive" and reason in report.reason


@pytest.mark.parametrize("change", ["question", "authority"])
def test_a_client_that_keeps_its_keys_is_judged_by_the_recorded_upstream(buyer, change):
    report = buyer(f"same-keys {change}")
    assert report.verdict == "different-output" and not report.steady


def test_a_client_that_turns_tls_off_does_not_pass(buyer):
    assert buyer("clear").verdict == "different-output"


def test_pinning_leaves_the_verdict_open_and_is_no_crash(tmp_path_factory, prices):
    pinning = record_buyer(new_studio(tmp_path_factory), prices, SERVER.der[-8:].hex())
    assert pinning("same-keys").verdict == "same-output"
    report = pinning("keys")
    assert report.verdict == "inconclusive" and not report.failure
    assert "went another way" in report.reason and "pins a key" in report.reason
    assert all(one.same is not False for one in report.outputs)


def test_forwarded_tls_reaches_the_real_server(buyer, prices):
    forward = [f"127.0.0.1:{prices}=127.0.0.1:{prices}"]
    assert (report := buyer("keys", ["stdout"], forward=forward)).verdict == "same-output", report
    report = buyer("keys", forward=forward)
    assert report.verdict == "inconclusive" and "forwarded untouched" in report.reason

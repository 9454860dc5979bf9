"""A recording of TLS gives its plaintext, whichever library spoke it."""

import ssl

import pytest
from harness import PATIENCE, Studio, installed
from relay_rig import PYTHON_RELAY, RELAYS, Terms, answer, certify, relayed, request, seen

import overdub
from overdub.explorer.compare.listing import exchanges
from overdub.explorer.tls.session import TLS_1_2, TLS_1_3

NO_ENCRYPT_THEN_MAC = 1 << 19
GCM = Terms("ECDHE-ECDSA-AES128-GCM-SHA256")
COMMON = [
    Terms(),
    Terms(),
    GCM,
    GCM,
    Terms(curve="secp384r1"),  # A client has no share for it, so its hello is asked for again.
    Terms("ECDHE-ECDSA-AES256-GCM-SHA384"),
    Terms("ECDHE-ECDSA-CHACHA20-POLY1305"),
    Terms("ECDHE-ECDSA-AES128-SHA"),
]


def python(studio):
    return PYTHON_RELAY


def go(studio):
    assert studio.run(installed("go"), "build", "-o", "relay", RELAYS / "relay.go").status == 0
    return ["./relay"]


def node(studio):
    return installed("node"), RELAYS / "relay.js"


def java(studio):
    assert studio.run(installed("javac"), "-d", ".", RELAYS / "Relay.java").status == 0
    export = "pkcs12 -export -in cert.pem -inkey key.pem -out store.p12 -passout pass:secret"
    assert studio.run("openssl", *export.split()).status == 0
    settings = "Store=store.p12", "StorePassword=secret"
    stores = (f"-Djavax.net.ssl.{kind}{one}" for kind in ("key", "trust") for one in settings)
    return installed("java"), "-Xmx64m", "-XX:TieredStopAtLevel=1", *stores, "-cp", ".", "Relay"


def check(studio, found, terms):
    """The plaintext is what was sent, and the secrets are those that the peers logged."""
    logged = set((studio / "key.log").read_text().splitlines())
    certificate = ssl.PEM_cert_to_DER_cert((studio / "cert.pem").read_text())
    for role in "client", "upstream":
        ones = [one for one in found if one.role == role]
        assert [one.session.opaque for one in ones] == [None] * len(terms)
        for number, one in enumerate(ones):
            session = one.session
            assert (one.request, one.answer) == (request(number), answer(number))
            assert session.version == (TLS_1_2 if terms[number].cipher else TLS_1_3)
            assert session.offered == ("http/1.1",)
            assert session.whole_handshake and session.chosen == "http/1.1"
            assert session.chain == (() if session.resumed else (certificate,))
            assert session.server_name == "localhost" or role == "upstream"
            for label, secret in session.secrets.items():
                assert f"{label} {session.random.hex()} {secret.hex()}" in logged


@pytest.mark.parametrize("relay", [python, go, node, java])
def test_library_as_server_and_as_client(studio, relay):
    certify(studio.folder)
    found = seen(relayed(studio, relay(studio), COMMON))
    check(studio, found, COMMON)
    resumed = [one.session.resumed for one in found if one.role == "client"]
    assert resumed[:4] == [False, True, False, True]


def test_rarer_suites(studio):
    terms = [
        Terms("ECDHE-ECDSA-AES256-SHA384"),
        Terms("ECDHE-ECDSA-AES256-SHA", options=NO_ENCRYPT_THEN_MAC),
        Terms("ECDHE-ECDSA-AES128-SHA256", options=NO_ENCRYPT_THEN_MAC),
        Terms("ECDHE-ECDSA-AES128-CCM"),
    ]
    check(studio, seen(relayed(studio, PYTHON_RELAY, terms)), terms)


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    return relayed(Studio(tmp_path_factory.mktemp("relay")), PYTHON_RELAY, [Terms(), Terms(), GCM])


def changed(take, old, new):
    edits = take.with_name("edits")
    edits.write_text((RELAYS / "edits").read_text().replace(old, new))
    changes = overdub.Changes.parse([f"{RELAYS / 'edits'}={edits}"], [], [])
    return overdub.replay(take, changes, timeout=PATIENCE)


def test_exchanges_are_listed(take):
    found = [(one.role, one.request, one.answer_fields["body.price"]) for one in exchanges(take)]
    roles = "client", "upstream"
    assert found == [(role, f"GET /items/{n}", str(100 + n)) for n in range(3) for role in roles]


def test_other_records_with_the_same_plaintext_pass(take):
    report = changed(take, " 9", " 7")
    assert (report.verdict, report.exchanges.same) == ("same-output", 3)


def test_wrong_answer_is_named_by_its_field(take):
    report = changed(take, ">102", ">107")
    [one] = report.exchanges.changed
    assert (report.verdict, report.exchanges.same) == ("different-output", 2)
    assert (one.request, one.fields) == ("GET /items/2", ("body.price",))
    [difference] = [out.difference for out in report.outputs if out.difference]
    assert difference.before.endswith('"price": 10') and difference.replayed.startswith("7,")


def test_wrong_question_is_named(take):
    report = changed(take, ">items/2", ">items/5")
    assert report.verdict == "different-output"
    assert [one.request for one in report.upstream.added] == ["GET /items/5"]
    assert [one.request for one in report.upstream.dropped] == ["GET /items/2"]

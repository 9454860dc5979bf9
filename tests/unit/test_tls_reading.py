"""Handshakes between two `ssl` objects, read with the secrets that they logged."""

import contextlib
import random
import ssl

import pytest
from relay_rig import Terms, certify

from overdub.explorer.protocols.decoder import Side
from overdub.explorer.tls.opening import Opening
from overdub.explorer.tls.outline import count_turns, offered_protocols
from overdub.explorer.tls.records import NO_KEY, Unreadable
from overdub.explorer.tls.stream import Decryptor
from overdub.explorer.tls.suites import SUITES

VERSIONS = [Terms(), Terms("ECDHE-ECDSA-AES128-GCM-SHA256"), Terms("ECDHE-ECDSA-AES128-SHA")]
SAID = [b"onetwo", b"ONETWO"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("tls")
    certify(made)
    return made


def converse(folder, terms, mutual=False):
    """Returns what was sent, as sides with bytes, and the secrets by their labels."""
    protocols = ssl.PROTOCOL_TLS_CLIENT, ssl.PROTOCOL_TLS_SERVER
    calling, serving = (terms.context(protocol, folder) for protocol in protocols)
    serving.verify_mode = ssl.CERT_REQUIRED if mutual else ssl.CERT_NONE
    inputs, outputs = ([ssl.MemoryBIO() for _ in Side] for _ in range(2))
    client = calling.wrap_bio(inputs[0], outputs[0], server_hostname="localhost")
    server = serving.wrap_bio(inputs[1], outputs[1], server_side=True)
    traffic, logged = [], (folder / "key.log").stat().st_size

    def act(side, action):
        with contextlib.suppress(ssl.SSLWantReadError):
            action()
        if data := outputs[side.value].read():
            traffic.append((side, data))
            inputs[1 - side.value].write(data)

    for _ in range(3):
        act(Side.CLIENT, client.do_handshake)
        act(Side.SERVER, server.do_handshake)
    for word in b"one", b"two":
        act(Side.CLIENT, lambda word=word: client.write(word))
        act(Side.SERVER, lambda: server.write(server.read().upper()))
        client.read()
    act(Side.CLIENT, client.unwrap)
    lines = map(str.split, (folder / "key.log").read_text()[logged:].splitlines())
    return traffic, {label: bytes.fromhex(secret) for label, _, secret in lines}


def read(traffic, secrets, own):
    def search(goal):
        return next(filter(goal.test, (s for s in secrets.values() if len(s) == goal.size)), None)

    opening = Opening(own, {})
    all(opening.hear(data) for side, data in traffic if side is not own)
    all(opening.see(data, search) for side, data in traffic if side is own)
    return opening.session()


def plaintext(traffic, session):
    streams = {side: Decryptor(session, side) for side in Side}
    return [b"".join(streams[one].feed(data) for s, data in traffic if s is one) for one in Side]


@pytest.mark.parametrize("own", Side)
@pytest.mark.parametrize("terms", VERSIONS)
def test_client_certificates_and_any_cuts(folder, terms, own):
    traffic, secrets = converse(folder, terms, mutual=True)
    cut = [(side, data[at : at + 7]) for side, data in traffic for at in range(0, len(data), 7)]
    session = read(cut, secrets, own)
    assert session.asks_certificate and session.client_chain == session.chain != ()
    assert plaintext(cut, session) == SAID


@pytest.mark.parametrize("own", Side)
def test_wiped_handshake_keys_cost_only_the_description(folder, own):
    traffic, secrets = converse(folder, Terms())
    kept = {label: secret for label, secret in secrets.items() if "HANDSHAKE" not in label}
    session = read(traffic, kept, own)
    assert (session.opaque, session.whole_handshake, session.chain) == (None, False, ())
    assert plaintext(traffic, session) == SAID


@pytest.mark.parametrize("terms", VERSIONS)
def test_no_key_is_said(folder, terms):
    assert read(converse(folder, terms)[0], {}, Side.SERVER).opaque == NO_KEY


@pytest.mark.parametrize("terms", VERSIONS)
def test_damage_gives_no_wrong_plaintext(folder, terms):
    traffic, secrets = converse(folder, terms)
    chance, whole = random.Random(1), 0
    for _ in range(300):
        at = chance.randrange(len(traffic))
        side, data = traffic[at]
        data = bytearray(data)
        data[chance.randrange(min(len(data), chance.choice([100, 9999])))] = chance.randrange(256)
        damaged = [*traffic[:at], (side, bytes(data)), *traffic[at + 1 :]]
        session = read(damaged, secrets, chance.choice(list(Side)))
        if session and not session.opaque:
            with contextlib.suppress(Unreadable):
                found = plaintext(damaged, session)
                assert all(map(bytes.startswith, SAID, found))
                whole += found == SAID
    assert 0 < whole < 300


def test_a_hello_in_a_body_is_not_tls(folder):
    hello = converse(folder, Terms())[0][0][1]
    traffic = [(Side.CLIENT, b"PUT / HTTP/1.0\r\n\r\n" + hello), (Side.SERVER, b"HTTP/1.0 200\r\n")]
    assert read(traffic, {}, Side.SERVER) is None


@pytest.mark.parametrize("mutual", [False, True])
@pytest.mark.parametrize("terms", VERSIONS)
def test_turns_are_counted_without_keys(folder, terms, mutual):
    sent = [data if s is Side.CLIENT else None for s, data in converse(folder, terms, mutual)[0]]
    assert count_turns(sent) == 2
    assert offered_protocols(filter(None, sent)) == ("http/1.1",)


def test_suites_are_those_of_openssl():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_ciphers("ALL:@SECLEVEL=0")
    known = [one for one in context.get_ciphers() if one["id"] & 0xFFFF in SUITES]
    assert len(known) > 30
    for one in known:
        suite = SUITES[one["id"] & 0xFFFF]
        mode = suite.aead.__name__.lower().removeprefix("aes") if suite.aead else "cbc"
        cipher = one["symmetric"].replace("chacha20-", "aes-256-chacha20")
        assert cipher == f"aes-{8 * suite.key_size}-{mode}" and "CCM8" not in one["name"]
        assert (suite.mac or None, suite.hash == "sha384") == (one["digest"], "384" in one["name"])

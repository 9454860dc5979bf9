"""Twins of certificates, and their places in files."""

import hashlib
import json
import textwrap

import pytest
from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, pkcs12
from pki import Identity, identity

from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.steady.tls.stores import Store, passwords_in
from overdub.explorer.steady.tls.twins import Twins

ROOT = identity("root", authority=True, key=rsa.generate_private_key(65537, 2048))
ISSUER = identity("issuer", ROOT, authority=True, key=ec.generate_private_key(ec.SECP384R1()))
LEAF = identity("shop.test", ISSUER, key=ed25519.Ed25519PrivateKey.generate())
STRANGER = identity("root", authority=True)
CHAIN = (LEAF.der,)


@pytest.fixture(scope="module")
def twins():
    return Twins([CHAIN], [STRANGER.der, ROOT.der, ISSUER.der, b"\x30\3no certificate"], [])


def loaded(der):
    return x509.load_der_x509_certificate(der)


def test_twins_vouch_for_each_other_and_differ_only_in_their_keys(twins):
    found = twins.substitutes([CHAIN])
    assert found.keys() == {LEAF.der, ISSUER.der, ROOT.der}
    for one, above in ((LEAF, ISSUER), (ISSUER, ROOT), (ROOT, ROOT)):
        old, new = one.certificate, loaded(found[one.der])
        new.verify_directly_issued_by(loaded(found[above.der]))
        with pytest.raises(InvalidSignature):
            new.verify_directly_issued_by(above.certificate)
        assert len(found[one.der]) == len(one.der) and twins.original(found[one.der]) == one.der
        assert (new.subject, list(new.extensions)) == (old.subject, list(old.extensions))
    (shown,), key = twins.identity(CHAIN)
    assert shown.public_key() == key.public_key() != LEAF.key.public_key()


def test_a_certificate_whose_key_the_program_holds_stays():
    twins = Twins([(STRANGER.der,)], [STRANGER.der], [STRANGER.key])
    assert twins.substitutes([(STRANGER.der,)]) == {}
    assert twins.identity((STRANGER.der,)) == ([STRANGER.certificate], STRANGER.key)


def test_a_damaged_certificate_has_no_twin():
    with pytest.raises(Inconclusive, match="no stand-in for a peer's certificate"):
        Twins([(LEAF.der[:-9],)], [], [])


def jks(one):
    store = bytes.fromhex("feedfeed 00000002 00000001") + len(one.der).to_bytes(4) + one.der
    return store + hashlib.sha1("s3cret".encode("utf-16-be") + b"Mighty Aphrodite" + store).digest()


@pytest.mark.parametrize(
    "file_of",
    [
        lambda one: (STRANGER.pem + "# A comment\n" + one.pem).encode(),
        lambda one: one.pem.replace("\n", "\r\n").encode(),
        lambda one: textwrap.indent(one.pem, "    ").encode(),
        lambda one: json.dumps({"ca": one.pem}).encode(),
        lambda one: b"\x7fELF\0-----BEGIN CERTIFICATE-----\0" + STRANGER.der + one.der + b"\0",
        jks,
    ],
    ids=["bundle", "crlf", "yaml", "json", "binary", "jks"],
)
def test_a_file_becomes_what_it_would_be_with_the_twin(twins, file_of):
    found, data = twins.substitutes([CHAIN]), file_of(ROOT)
    store = Store(data, passwords_in(["-Djavax.net.ssl.trustStorePassword=s3cret"]))
    assert ROOT.der in store.certificates
    assert store.substituted(data, found) == file_of(Identity(loaded(found[ROOT.der]), None))


def test_a_sealed_truststore_is_opened_only_with_the_programs_password(twins):
    entries = [pkcs12.PKCS12Certificate(one.certificate, b"ca") for one in (STRANGER, ROOT)]
    data = pkcs12.serialize_java_truststore(entries, BestAvailableEncryption(b"s3cret"))
    assert not Store(data, passwords_in([])).certificates
    found = twins.substitutes([CHAIN])
    new = Store(data, passwords_in(["STORE_PASS=s3cret"])).substituted(data, found)
    certificates = [one.certificate for one in pkcs12.load_pkcs12(new, b"s3cret").additional_certs]
    assert set(certificates) == {STRANGER.certificate, loaded(found[ROOT.der])}


def test_keys_are_found_beside_certificates():
    (key,) = Store(LEAF.with_key.encode(), [""]).keys
    assert key.public_key() == LEAF.key.public_key()

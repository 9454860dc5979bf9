"""`scrub` leaves no secret in a recording, or else saves nothing."""

import base64
import gzip
import re
import secrets
import socket
import ssl
import sys

import pytest
from harness import OVERDUB, free_port, installed, listening

import overdub

SECRET = f"Tr0ub{secrets.token_hex(6)}&dor"


def scrub(studio, take, text=f"{SECRET}\n", encoding="utf-8"):
    (studio / "secrets").write_bytes(text.encode(encoding))
    return studio.run(OVERDUB, "scrub", take, "--secrets", "secrets", "-o", "clean")


def everything(studio):
    clean = overdub.Recording(studio / "clean")
    files = (file.read_bytes() for file in (studio / "clean/files").iterdir())
    return b"".join([*(event.raw for event in clean), *files, *map(str.encode, clean.paths)])


def test_one_stand_in_serves_every_source(studio):
    studio.write(SECRET, f"key={SECRET}\n")
    script = 'read line; echo "$line"; echo "$KEY"; echo "$0"; cut -d= -f2 "$0"'
    take = studio.record("env", f"KEY={SECRET}", "sh", "-c", script, SECRET, stdin=f"{SECRET}\n")
    assert scrub(studio, take.path).status == 0
    (stand_in,) = set(studio.replay_exactly(studio / "clean").stdout.split())
    assert re.fullmatch(r"[A-Z][a-z]\d[a-z]{2}[a-z\d]{12}&[a-z]{3}", stand_in)
    assert stand_in != SECRET and SECRET.encode() not in everything(studio)


@pytest.mark.parametrize("user", ["", "a", "ab"])
def test_encoded_copies_get_the_same_stand_in(studio, user):
    coded = base64.b64encode(f"{user}{SECRET}!".encode()), SECRET.encode().hex().encode()
    studio.write("coded", b" ".join([*coded, SECRET.replace("&", "%26").encode()]).decode())
    script = f"""if True:
        import base64, os, urllib.parse
        a, b, c = open("coded").read().split()
        key = os.environ["KEY"]
        print(base64.b64decode(a).decode() == "{user}" + key + "!")
        print(bytes.fromhex(b).decode() == key, urllib.parse.unquote(c) == key)
    """
    take = studio.record("env", f"KEY={SECRET}", sys.executable, "-Sc", script)
    assert scrub(studio, take.path).status == 0
    studio.replay_exactly(studio / "clean", "True\nTrue True\n")
    assert not any(one in everything(studio) for one in coded)


@pytest.mark.parametrize("text", ["\ufeff{}\r\n\r\n", "\n {} \r{}"])
def test_list_is_read_as_people_save_it(studio, text):
    take = studio.record("echo", SECRET)
    run = scrub(studio, take.path, text.format(SECRET, secrets.token_hex()))
    assert run.status == 0 and "replaced 1 secret" in run.stderr
    assert ("not in the recording: 3" in run.stderr) == (text.count("{}") == 2)
    assert SECRET.encode() not in everything(studio)


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        (SECRET, "utf-16", "UTF-8"),
        (SECRET, "utf-16-le", "UTF-8"),
        ("\n\n", "utf-8", "there are 0 secrets"),
        (f"{SECRET}\nab", "utf-8", "line 2 has 2 characters"),
    ],
)
def test_bad_list_names_its_fault(studio, text, encoding, cause):
    run = scrub(studio, studio.record("true").path, text, encoding)
    assert run.status == 2 and cause in run.stderr and SECRET not in run.stderr


def assert_refused(studio, take, cause):
    run = scrub(studio, take)
    assert run.status == 125 and cause in run.stderr and SECRET not in run.stderr
    assert not (studio / "clean").exists() and not list(studio.folder.glob(".overdub-*"))


def test_program_that_needs_the_real_value(studio):
    digest = studio.run("sh", "-c", 'echo "$0" | cksum', SECRET).stdout.strip()
    script = f'[ "$(echo "$0" | cksum)" = "{digest}" ] && echo welcome || echo refused'
    assert_refused(
        studio, studio.record("sh", "-c", script, SECRET).path, "something else to stdout"
    )


def test_other_status_is_a_sign_that_it_does(studio):
    digest = studio.run("sh", "-c", 'echo "$0" | cksum', SECRET).stdout.strip()
    script = f'[ "$(echo "$0" | cksum)" = "{digest}" ] && echo status 200 || echo status 401'
    assert_refused(studio, studio.record("sh", "-c", script, SECRET).path, "something else")


def test_hash_of_a_secret_may_differ(studio):
    take = studio.record("sh", "-c", 'echo "$0" | sha256sum', SECRET)
    assert scrub(studio, take.path).status == 0
    assert studio.replay_exactly(studio / "clean").stdout != take.stdout


def test_secret_in_a_compressed_file(studio):
    (studio / "key.gz").write_bytes(gzip.compress(SECRET.encode() * 20))
    assert_refused(studio, studio.record("cksum", "key.gz").path, "key.gz, which is compressed")


def test_secret_inside_tls(studio):
    openssl, port = installed("openssl"), free_port()
    studio.run(
        openssl,
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=a",
        "-keyout",
        "key",
        "-out",
        "cert",
    )
    server = (
        openssl,
        "s_server",
        "-accept",
        f"127.0.0.1:{port}",
        "-key",
        "key",
        "-cert",
        "cert",
        "-www",
    )
    with studio.serve(*server, ready=listening(port), status=143) as take:
        context = ssl.create_default_context(cafile=studio / "cert")
        context.check_hostname = False
        with context.wrap_socket(socket.create_connection(("127.0.0.1", port))) as client:
            client.sendall(f"GET /{SECRET} HTTP/1.0\r\n\r\n".encode())
            assert client.recv(100)
    assert_refused(studio, take, "the TLS traffic")

"""A recording of TLS gives its plaintext, whichever library spoke it."""

import contextlib
import socket
import ssl
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import OVERDUB, PATIENCE, Studio, free_port, installed, listening, wait_until
from relay_rig import PYTHON_RELAY, RELAYS, Terms, answer, certify, relayed, request, seen

import overdub
from overdub.explorer.compare.listing import exchanges
from overdub.explorer.protocols.postgres import message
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


def changed(take, old, new, **options):
    edits = take.with_name("edits")
    edits.write_text((RELAYS / "edits").read_text().replace(old, new))
    changes = overdub.Changes.parse([f"{RELAYS / 'edits'}={edits}"], [], [])
    return overdub.replay(take, changes, timeout=PATIENCE, **options)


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


def test_secrets_are_private_and_in_no_report(take, tmp_path):
    first, again = (changed(take, ">102", ">107", cache=tmp_path) for _ in range(2))
    assert first.exchanges == again.exchanges and first.exchanges.different == 1
    logged = take.with_name("key.log").read_text().splitlines()[1:]
    secrets = [bytes.fromhex(line.split()[2]) for line in logged]
    assert not any(one.hex() in repr(first) or repr(one)[2:-1] in repr(first) for one in secrets)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    [holder] = [path for path in files if any(one in path.read_bytes() for one in secrets)]
    assert stat.S_IMODE(holder.stat().st_mode) == 0o600


def test_tshark_decodes_the_capture(take, studio):
    written = studio.run(OVERDUB, "show", take, "--pcap", "capture")
    assert (written.status, written.stderr) == (0, "wrote 6 connections to capture\n")
    assert stat.S_IMODE((studio / "capture").stat().st_mode) == 0o600
    fields = "http.request.uri", "json.value.number", "ip.dst", "tcp.dstport", "frame.time_epoch"
    options = "-oip.check_checksum:TRUE", "-otcp.check_checksum:TRUE", "-Tfields"
    faults = "tcp.analysis.flags || _ws.malformed || _ws.expert.severity == error"
    shown = studio.run(
        installed("tshark"),
        "-nrcapture",
        f"-Yhttp || {faults}",
        *options,
        *(f"-e{f}" for f in fields),
    )
    rows = [line.split("\t") for line in shown.stdout.splitlines()]
    said = [(f"/items/{n}", f"/items/{n}", str(100 + n), str(100 + n)) for n in range(3)]
    assert [row[0] or row[1] for row in rows] == [word for words in said for word in words]
    ports = overdub.Recording(take).command[-3:-1]
    assert [row[2:4] for row in rows[:2]] == [["127.0.0.1", port] for port in ports]
    assert all(abs(float(row[4]) - take.stat().st_mtime) < 3600 for row in rows)


@contextlib.contextmanager
def upstream(studio, talk):
    """Yields the port of a server for one connection. `talk` gets it, and a way to start TLS."""
    certify(studio.folder)
    context = Terms().context(ssl.PROTOCOL_TLS_SERVER, studio.folder)

    def serve():
        with listener.accept()[0] as plain:
            talk(plain, lambda: context.wrap_socket(plain, server_side=True))

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        listener.settimeout(PATIENCE)
        served = pool.submit(serve)
        yield listener.getsockname()[1]
        served.result()


def shout(stream):
    with stream, contextlib.suppress(OSError):
        for line in stream.makefile("rb"):
            stream.sendall(line.upper())
        stream.unwrap()


@pytest.mark.parametrize("cipher", ["AES-128-GCM", "CHACHA20-POLY1305"])
def test_gnutls_client_that_updates_its_keys(studio, cipher):
    options = "--insecure", "--inline-commands", f"--priority=NORMAL:-CIPHER-ALL:+{cipher}"
    with upstream(studio, lambda _, start: shout(start())) as port:
        lines = "one\n^rekey^\ntwo\n^rekey^\nthree\n"
        take = studio.record(
            installed("gnutls-cli"), *options, f"-p{port}", "127.0.0.1", stdin=lines
        )
    [one] = seen(take.path)
    assert "Rekey was completed" in take.stdout
    assert (one.request, one.answer) == (b"one\ntwo\nthree\n", b"ONE\nTWO\nTHREE\n")


def ask_twice(studio, port):
    for terms in Terms(), GCM:
        call(port, terms.context(ssl.PROTOCOL_TLS_CLIENT, studio.folder), request(0))


def call(port, context, data):
    plain = socket.create_connection(("127.0.0.1", port), PATIENCE)
    with context.wrap_socket(plain, server_hostname="localhost") as server:
        server.sendall(data)
        server.recv(4096)


def test_nginx_with_workers_and_a_probe(studio):
    certify(studio.folder)
    port = free_port()
    folders = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    studio.write(
        "nginx.conf",
        f"""daemon off; user root; worker_processes 2; pid pid; error_log stderr; events {{}}
        http {{ access_log off; {"".join(f"{one}_temp_path temp;" for one in folders)}
          server {{ listen 127.0.0.1:{port} ssl; ssl_protocols TLSv1.2 TLSv1.3;
            ssl_certificate cert.pem; ssl_certificate_key key.pem; return 200 hello; }} }}""",
    )
    command = installed("nginx"), "-e", "stderr", "-p", studio.folder, "-c", "nginx.conf"
    with studio.serve(*command, ready=listening(port)) as path:
        ask_twice(studio, port)
        with pytest.raises(ssl.SSLCertVerificationError):
            call(port, ssl.create_default_context(), b"")
    found = [(one.request, one.answer_fields["body"]) for one in exchanges(path)]
    assert found == [("GET /items/0", "hello")] * 2


def test_a_proxy_that_has_no_keys_says_so(studio):
    proxy = """
import select, socket, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
open("ready", "w")
ends = [listener.accept()[0], socket.create_connection(("127.0.0.1", int(sys.argv[2])))]
while data := (source := select.select(ends, [], [])[0][0]).recv(65536):
    ends[source is ends[0]].sendall(data)
"""
    port, ready = free_port(), (studio / "ready").exists
    with (
        upstream(studio, lambda _, start: shout(start())) as behind,
        studio.serve(sys.executable, "-Sc", proxy, port, behind, ready=ready, stop=None) as path,
    ):
        call(port, Terms().context(ssl.PROTOCOL_TLS_CLIENT, studio.folder), b"one\n")
    reason = "its key was not found in the program's memory"
    assert {one.request for one in exchanges(path)} == {f"(TLS with no plaintext: {reason})"}


def test_starttls(studio):
    def talk(plain, start):
        plain.sendall(b"220 ready\r\n")
        plain.recv(100)
        plain.sendall(b"220 go on\r\n")
        shout(start())

    client = """
import socket, ssl, sys
server = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
server.recv(100), server.sendall(b"STARTTLS\\r\\n"), server.recv(100)
context = ssl.create_default_context(cafile="cert.pem")
server = context.wrap_socket(server, server_hostname="localhost")
server.sendall(b"noop\\r\\n"), server.recv(100)
"""
    with upstream(studio, talk) as port:
        [one] = seen(studio.record(sys.executable, "-Sc", client, port).path)
    assert one.session.starts == (10, 22)
    assert (one.request, one.answer) == (
        b"STARTTLS\r\nnoop\r\n",
        b"220 ready\r\n220 go on\r\nNOOP\r\n",
    )


def test_libpq(studio):
    def talk(plain, start):
        plain.recv(8)
        plain.sendall(b"S")
        with start() as client:
            for reply in message(b"R", bytes(4)), message(b"C", b"DELETE 7\0"):
                client.recv(4096)
                client.sendall(reply + message(b"Z", b"I"))
            client.recv(4096)

    with upstream(studio, talk) as port:
        target = f"host=127.0.0.1 port={port} user=ann sslmode=require gssencmode=disable"
        take = studio.record(installed("psql"), "-X", target, "-c", "delete from items")
    found = [one for one in exchanges(take.path) if one.protocol == "postgres"]
    titles = ["(ask for encryption)", "(login)", "delete from items", "(terminate)"]
    assert [one.request for one in found] == titles
    assert found[2].answer_fields["tag"].startswith("DELETE 7")


def test_mysql(studio):
    certify(studio.folder)
    port, folder = free_port(), studio.folder
    (folder / "data").mkdir()
    options = ["--no-defaults", f"--datadir={folder}/data", f"--socket={folder}/s", "--user=root"]
    options += ["--skip-grant-tables", "--skip-innodb", "--default-storage-engine=Aria"]
    options += [f"--ssl-cert={folder}/cert.pem", f"--ssl-key={folder}/key.pem"]
    options += ["--bind-address=127.0.0.1", f"--port={port}"]
    client = f"""import pymysql
tls = {{"ca": "cert.pem", "check_hostname": False}}
with pymysql.connect(host="127.0.0.1", port={port}, user="ann", ssl=tls).cursor() as cursor:
    cursor.execute("select 6 * 7")
    print(cursor.fetchall())
"""
    studio.write("client.py", client)
    with subprocess.Popen([installed("mariadbd"), *options], stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(listening(port))
            take = studio.record(sys.executable, "client.py")
        finally:
            server.terminate()
    [query] = exchanges(take.path, "select")
    assert (query.protocol, query.request) == ("mysql", "select 6 * 7")
    assert "42" in query.answer_fields["row[0]"]

    newer = "import ssl; tls = ssl.create_default_context(cafile='cert.pem')"
    newer += "; tls.check_hostname = False; tls.minimum_version = ssl.TLSVersion.TLSv1_3 #"
    studio.write("newer.py", client.replace("tls = ", newer))
    assert (
        studio.replay(take.path, swap=[f"{folder}/client.py={folder}/newer.py"]).verdict
        == "same-output"
    )

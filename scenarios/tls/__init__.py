"""TLS servers and clients, whose handshakes go another way after a change."""

import ssl
from contextlib import closing
from http.client import HTTPSConnection
from pathlib import Path

from scenarios.apache import builds
from scenarios.apache.workload import Apache
from scenarios.common import host, web
from scenarios.framework import HOST, Lab, Session, Stage, check, fetch, scenario, together
from scenarios.nginx.workload import BANNER

VERSIONS = (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3) * 2
_HERE = Path(__file__).parent


@scenario("tls-stunnel")
def rebuilt_binary(lab: Lab) -> None:
    source = fetch.debian_source("stunnel4")
    script = "./configure CFLAGS='{}' --disable-libwrap --disable-systemd\nmake -C src stunnel"
    stunnel = fetch.build("stunnel", source, script.format("-O2")) / "src/stunnel"
    plain = fetch.build("stunnel", source, script.format("-O0 -g"))
    printing = fetch.build("stunnel-prints", plain, "make -C src stunnel", [_HERE / "print.patch"])
    swaps = {stunnel: printing / "src/stunnel"}
    keys = _keys(lab)
    with web.origin() as origin:

        def configuration(*more: str) -> str:
            lines = ["foreground = quiet", "syslog = no", f"output = {lab.site}/stunnel.log"]
            lines += [*more, "[site]", f"accept = {HOST}:{lab.port}", f"cert = {keys}"]
            return "\n".join([*lines, f"connect = {HOST}:{origin}", ""])

        def changed(line: str) -> dict[Path, Path]:
            return swaps | {lab.site / "stunnel.conf": lab.write("new.conf", configuration(line))}

        def session(stage: Stage) -> bytes:
            path = stage.write("stunnel.conf", configuration())
            with stage.serve([stunnel, path]):
                return _visit(stage, lab.folder / "authority.pem")

        take = lab.record(session)
        take.replay("`-O2` to `-O0`", {stunnel: plain / "src/stunnel"}, differs=False)
        take.replay("The same, with a print of each cipher", swaps, differs=False)
        outcome = take.replay("The same, with `debug = 7`", changed("debug = 7"), differs=False)
        handshakes = outcome.written(lab.site / "stunnel.log").count(b"new session negotiated")
        check(handshakes == len(VERSIONS), f"the log tells of {handshakes} handshakes")
        other = changed("ciphersuites = TLS_AES_128_GCM_SHA256")
        take.replay("The same, with another cipher", other, differs=False)
        take.replay("The same, with no TLS 1.2", changed("sslVersionMin = TLSv1.3"), differs=True)
        stranger = _certificate(lab.folder / "stranger.pem", "localhost")
        take.replay("Another certificate", {keys: stranger}, differs=True)


@scenario("tls-apache")
def security_update(lab: Lab) -> None:
    label, old, new = builds()
    take = lab.record(_apache_session(Apache(old), _keys(lab)))
    take.replay(label, {old: new}, differs=False)


@scenario("tls-nginx")
def another_openssl(lab: Lab) -> None:
    old, new = fetch.debian(["nginx"]) / "usr", fetch.conda("nginx", "1.31.1")
    keys = _keys(lab)

    def configuration(more: str = "") -> str:
        modules = ("client_body", "fastcgi", "proxy", "scgi", "uwsgi")
        return f"""
            daemon off; user nobody nogroup; pid nginx.pid; events {{}}
            http {{
                {" ".join(f"{module}_temp_path temp;" for module in modules)}
                access_log access.log; ssl_protocols TLSv1.2 TLSv1.3;
                ssl_certificate {keys}; ssl_certificate_key {keys};
                server {{ listen {HOST}:{lab.port} ssl http2; root www; {more} }}
            }}
            """

    def client(newest: str) -> bytes:
        options = ["--silent", "--http2", "--cacert", str(lab.folder / "authority.pem")]
        options += ["--tls-max", newest, "--write-out", "%{http_version} %{http_code}\n"]
        paths = "/index.html", "/large.html", "/docs/guide.html", "/missing.html"
        seen = fetch.call(["curl", *options, *(f"https://{HOST}:{lab.port}{one}" for one in paths)])
        check("2 200" in seen, "curl did not speak HTTP/2")
        return seen.encode()

    def session(stage: Stage) -> bytes:
        web.publish(stage.folder / "www")
        stage.write("nginx.conf", configuration())
        options = "-p", stage.folder, "-e", "error.log", "-c", "nginx.conf"
        with stage.serve([old / "sbin/nginx", *options]):
            return together(client, ["1.2", "1.3"] * 2)

    take = lab.record(session)
    label = "HTTP/2: Debian's build to conda-forge's 1.31.1, with its OpenSSL"
    take.replay(label, {old: new}, ignore=[BANNER], differs=False)
    denying = lab.write("deny.conf", configuration("location /docs/ { deny all; }"))
    swaps = {old: new, lab.site / "nginx.conf": denying}
    outcome = take.replay("The same, denying a page", swaps, ignore=[BANNER], differs=True)
    outcome.blames_only("GET /docs/guide.html")


@scenario("tls-java")
def java_client(lab: Lab) -> None:
    keys, classes = _keys(lab), lab.folder / "classes"
    fetch.call(["javac", "-d", classes, _HERE / "Fetch.java"])
    for kind in "PKCS12", "JKS":
        store = lab.folder / f"trusted.{kind.lower()}"
        options = ["-keystore", str(store), "-storetype", kind, "-storepass", "scenario"]
        authority = lab.folder / "authority.pem"
        fetch.call(["keytool", "-importcert", "-noprompt", "-file", authority, *options])
        trust = f"-Djavax.net.ssl.trustStore={store}", "-Djavax.net.ssl.trustStorePassword=scenario"
        older = {"JDK_JAVA_OPTIONS": "-Djdk.tls.client.protocols=TLSv1.2"}
        _fetching(lab, keys, ["java", *trust, "-cp", str(classes), "Fetch"], {}, older, kind)


@scenario("tls-node")
def node_client(lab: Lab) -> None:
    keys, trust = _keys(lab), {"NODE_EXTRA_CA_CERTS": str(lab.folder / "authority.pem")}
    older = {"NODE_OPTIONS": "--tls-max-v1.2"}
    _fetching(lab, keys, ["node", str(_HERE / "fetch.js")], trust, older, "NODE_EXTRA_CA_CERTS")


def _fetching(
    lab: Lab, keys: Path, command: list[str], env: dict[str, str], older: dict[str, str], trust: str
) -> None:
    """The client prints a checksum of each page that it is given."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(keys)
    with web.origin(tls=context) as origin:

        def session(stage: Stage) -> bytes:
            printed = stage.run([*command, f"https://{HOST}:{origin}", *web.PAGES], env)
            return "".join(line for line in printed.splitlines() if line.startswith("/")).encode()

        take, only = lab.record(session), ["stdout", "sockets"]
        change = f"Trusting by {trust}: TLS 1.3 to 1.2"
        take.replay(change, env=older, only=only, ignore_fields=["tls.cipher"], differs=False)
        planted = older | {"LIMIT": "100000"}
        take.replay("The same, cutting a page short", env=planted, only=only, differs=True)


def _apache_session(apache: Apache, keys: Path) -> Session:
    more = f"LoadModule ssl_module {apache.module('ssl')}\nSSLEngine on\nSSLCertificateFile {keys}"

    def perform(stage: Stage) -> bytes:
        with stage.serve(apache.command(stage, more), host.library_path("apache2-bin")):
            return _visit(stage, keys.with_name("authority.pem"))

    return perform


def _keys(lab: Lab) -> Path:
    """A new key and its certificate, in one file. Its issuer's certificate is authority.pem."""
    issuer = _certificate(lab.folder / "issuer.pem", "An authority")
    fetch.call(["openssl", "x509", "-in", issuer, "-out", lab.folder / "authority.pem"])
    leaf = "-addext", "basicConstraints=CA:FALSE"
    return _certificate(lab.folder / "keys.pem", "localhost", "-CA", str(issuer), *leaf)


def _certificate(path: Path, name: str, *options: str) -> Path:
    """It signs itself, unless `options` name an issuer."""
    subject = ["-subj", f"/CN={name}", "-addext", f"subjectAltName=IP:{HOST}"]
    key = ["-newkey", "rsa:2048", "-nodes", "-keyout", str(path)]
    fetch.call(["openssl", "req", "-x509", *key, *subject, *options, "-out", path])
    return path


def _visit(stage: Stage, authority: Path) -> bytes:
    def client(version: ssl.TLSVersion) -> bytes:
        context = ssl.create_default_context(cafile=authority)
        context.maximum_version = version
        with closing(HTTPSConnection(HOST, stage.port, timeout=60, context=context)) as connection:
            try:
                connection.connect()
            except ssl.SSLError:
                return b"no handshake"
            return web.browse(connection, "curl/8", web.VISIT)

    return together(client, VERSIONS)

"""TLS servers. A changed one can decrypt the recorded clients only with the same randomness."""

import ssl
from http.client import HTTPSConnection
from pathlib import Path

from scenarios.apache import builds
from scenarios.apache.workload import Apache
from scenarios.common import host, web
from scenarios.framework import HOST, Lab, Session, Stage, check, fetch, scenario, together

VERSIONS = (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3) * 2


@scenario("tls-stunnel")
def rebuilt_binary(lab: Lab) -> None:
    # Both are built here, since they must allocate alike: see docs/applications.md.
    script = "./configure CFLAGS='-O0 -g' --disable-libwrap --disable-systemd\nmake -C src stunnel"
    plain = fetch.build("stunnel", fetch.debian_source("stunnel4"), script)
    patch = Path(__file__).with_name("print.patch")
    printing = fetch.build("stunnel-prints", plain, "make -C src stunnel", [patch])
    stunnel = plain / "src/stunnel"
    swaps = {stunnel: printing / "src/stunnel"}
    keys = _keys(lab)
    with web.origin() as origin:

        def configuration(*more: str) -> str:
            lines = ["foreground = quiet", "syslog = no", f"output = {lab.site}/stunnel.log"]
            lines += [*more, "[site]", f"accept = {HOST}:{lab.port}", f"cert = {keys}"]
            return "\n".join([*lines, f"connect = {HOST}:{origin}", ""])

        def changed(name: str, line: str) -> dict[Path, Path]:
            return swaps | {lab.site / "stunnel.conf": lab.write(name, configuration(line))}

        def session(stage: Stage) -> bytes:
            path = stage.write("stunnel.conf", configuration())
            with stage.serve([stunnel, path]):
                return _visit(stage, keys)

        take = lab.record(session)
        outcome = take.replay("Rebuilt with a print of each cipher", swaps, differs=False)
        printed = [output for output in outcome.report.outputs if output.kind == "stderr"]
        check(any(output.replayed_size for output in printed), "nothing was printed")
        verbose = changed("verbose.conf", "debug = 7")
        outcome = take.replay("The same, with `debug = 7`", verbose, differs=False)
        handshakes = outcome.written(lab.site / "stunnel.log").count(b"new session negotiated")
        check(handshakes == len(VERSIONS), f"the log tells of {handshakes} handshakes")
        other = changed("cipher.conf", "ciphersuites = TLS_AES_128_GCM_SHA256")
        take.replay("The same, with another cipher", other, differs=True)


@scenario("tls-apache")
def security_update(lab: Lab) -> None:
    label, old, new = builds()
    take = lab.record(_apache_session(Apache(old), _keys(lab)))
    take.replay(label, {old: new}, differs=False)


def _apache_session(apache: Apache, keys: Path) -> Session:
    more = f"LoadModule ssl_module {apache.module('ssl')}\nSSLEngine on\nSSLCertificateFile {keys}"

    def perform(stage: Stage) -> bytes:
        with stage.serve(apache.command(stage, more), host.library_path("apache2-bin")):
            return _visit(stage, keys)

    return perform


def _keys(lab: Lab) -> Path:
    """A new key and its certificate, in one file."""
    path = lab.folder / "keys.pem"
    subject = ["-subj", "/CN=localhost", "-addext", f"subjectAltName=IP:{HOST}"]
    key = ["-newkey", "rsa:2048", "-nodes", "-keyout", str(path)]
    fetch.call(["openssl", "req", "-x509", *key, *subject, "-out", path])
    return path


def _visit(stage: Stage, keys: Path) -> bytes:
    def client(version: ssl.TLSVersion) -> bytes:
        context = ssl.create_default_context(cafile=keys)
        context.maximum_version = version
        connection = HTTPSConnection(HOST, stage.port, timeout=60, context=context)
        connection.connect()
        return repr(connection.sock.cipher()).encode() + web.browse(connection, "curl/8", web.VISIT)

    return together(client, VERSIONS)

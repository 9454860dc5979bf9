"""Records a relay between a TLS client and a TLS upstream, both of which log their secrets."""

import contextlib
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness import PATIENCE, PROGRAMS, free_port, installed

from overdub import Recording
from overdub.explorer.compare.baseline import new_baseline
from overdub.explorer.compare.connections import connections, pieces
from overdub.explorer.engine.driver import driving
from overdub.explorer.engine.watch import Watch
from overdub.explorer.protocols.decoder import Side
from overdub.explorer.sandbox.tree import recorded_tree
from overdub.explorer.tls.session import Session

RELAYS = PROGRAMS / "tls_relays"
PYTHON_RELAY = sys.executable, RELAYS / "relay.py"


@dataclass(frozen=True)
class Terms:
    """What both peers insist on."""

    cipher: str | None = None
    """For TLS 1.2."""
    curve: str | None = None
    options: int = 0

    def context(self, protocol, folder):
        context = ssl.SSLContext(protocol)
        context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
        context.load_verify_locations(folder / "cert.pem")
        context.set_alpn_protocols(["http/1.1"])
        context.keylog_filename = folder / "key.log"
        context.options |= self.options
        if self.cipher:
            context.maximum_version = ssl.TLSVersion.TLSv1_2
            context.set_ciphers(f"{self.cipher}:@SECLEVEL=0")
        if self.curve:
            context.set_ecdh_curve(self.curve)
        return context


@dataclass
class Seen:
    session: Session | None
    role: str
    request: bytes
    answer: bytes


def request(number):
    return b"GET /items/%d HTTP/1.1\r\nHost: shop\r\n\r\n" % number


def answer(number):
    """The second takes several records."""
    body = b'{"price": %d, "note": "%s"}' % (100 + number, b"long" * 10_000 * (number == 1))
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    return head % len(body) + body


def certify(folder):
    command = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem"
        " -out cert.pem -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    )
    subprocess.run(
        [installed("openssl"), *command.split()], cwd=folder, check=True, capture_output=True
    )


def relayed(studio, relay, terms) -> Path:
    """Makes a request on each of the terms. The client resumes where they come again."""
    folder, port = studio.folder, free_port()
    if not (folder / "cert.pem").exists():
        certify(folder)
    protocols = ssl.PROTOCOL_TLS_CLIENT, ssl.PROTOCOL_TLS_SERVER
    contexts = {one: [one.context(kind, folder) for kind in protocols] for one in set(terms)}
    sessions = {}
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        listener.settimeout(PATIENCE)
        command = *relay, port, listener.getsockname()[1], len(terms)
        with studio.serve(*command, ready=(folder / "ready").exists, stop=None) as path:
            for number, one in enumerate(terms):
                served = pool.submit(_serve, listener, contexts[one][1], number)
                sessions[one] = _call(port, contexts[one][0], sessions.get(one), number)
                served.result()
    return path


def _serve(listener, context, number):
    with context.wrap_socket(listener.accept()[0], server_side=True) as client:
        assert client.recv(4096) == request(number)
        client.sendall(answer(number))
        with contextlib.suppress(OSError):
            client.unwrap()


def _call(port, context, session, number):
    plain = socket.create_connection(("127.0.0.1", port), PATIENCE)
    with context.wrap_socket(plain, server_hostname="localhost", session=session) as server:
        server.sendall(request(number))
        assert server.makefile("rb").read(len(answer(number))) == answer(number)
        session = server.session
        with contextlib.suppress(OSError):
            server.unwrap()
        return session


def seen(path) -> list[Seen]:
    """Each connection on which something was said."""
    recording, found = Recording(path), []
    with driving(recording, recorded_tree(recording), Watch(PATIENCE, None)) as driver:
        baseline = new_baseline(driver)
        for one in connections(driver.plan):
            traffic = list(pieces(driver.plan, one, baseline))
            said = [
                b"".join(piece.data for piece in traffic if piece.side is side) for side in Side
            ]
            if any(said) and not one.datagram:
                found.append(Seen(baseline.tls.get(one.number), one.role, *said))
    return found

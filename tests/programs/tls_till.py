"""An HTTPS server. Usage: tls_till.py PORT [AUTHORITY_OF_CLIENTS]. $CHANGE holds words."""

import os
import signal
import socket
import ssl
import sys

CHANGE = os.environ.get("CHANGE", "").split()
if CHANGE:
    ssl.RAND_bytes(1)  # Its keys are now others, as after any change of its heap.

context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("other.pem" if "certificate" in CHANGE else "server.pem")
context.set_alpn_protocols(["h2", "http/1.1"] if "h2" in CHANGE else ["http/1.1"])
if "older" in CHANGE:
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers("CHACHA20")
if "newer" in CHANGE:
    context.minimum_version = ssl.TLSVersion.TLSv1_3
if "curve" in CHANGE:
    context.set_ecdh_curve("secp521r1")
if sys.argv[2:] or "clients" in CHANGE:
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations("other.pem" if "clients" in CHANGE else sys.argv[2])


def serve(connection):
    if "clear" not in CHANGE:
        connection = context.wrap_socket(connection, server_side=True)
        print("resumed" if connection.session_reused else "new", flush=True)
        if "unique" in os.environ:
            print(connection.get_channel_binding(), file=sys.stderr)
    with connection, connection.makefile("rb") as reader:
        for line in reader:
            if line.startswith(b"GET /items/"):
                item = int(line.split()[1][7:])
            elif line == b"\r\n":
                body = b"%d" % (100 * item + ("bug" in CHANGE and item == 3))
                connection.sendall(
                    b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
                )


signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    with listener.accept()[0] as accepted:
        try:
            serve(accepted)
        except OSError:
            continue

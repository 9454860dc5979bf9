"""relay.py PORT UPSTREAM COUNT: passes that many requests from TLS clients to a TLS upstream.

The file `edits` says what to replace in requests and in answers, and where to cut those in two.
"""

import socket
import ssl
import sys

port, upstream, count = map(int, sys.argv[1:])
serving, calling = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
serving.load_cert_chain("cert.pem", "key.pem")
calling.load_verify_locations("cert.pem")
for context in serving, calling:
    context.set_ciphers("ALL:@SECLEVEL=0")
    context.set_alpn_protocols(["http/1.1"])
with open(__file__.replace("relay.py", "edits"), "rb") as file:
    *edits, cut = (word.split(b">") for word in file.read().split())

with socket.create_server(("127.0.0.1", port)) as listener:
    open("ready", "w").close()
    for _ in range(count):
        with serving.wrap_socket(listener.accept()[0], server_side=True) as client:
            plain = socket.create_connection(("127.0.0.1", upstream))
            with calling.wrap_socket(plain, server_hostname="localhost") as server:
                server.sendall(client.recv(4096).replace(*edits[0]))
                answer = b"".join(iter(lambda: server.recv(65536), b"")).replace(*edits[1])
            client.sendall(answer[: int(cut[0])])
            client.sendall(answer[int(cut[0]) :])

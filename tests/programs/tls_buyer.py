"""Asks a TLS server for prices. Usage: tls_buyer.py PORT [PIN]. $CHANGE holds words."""

import os
import socket
import ssl
import sys

CHANGE = os.environ.get("CHANGE", "").split()
if CHANGE:
    ssl.RAND_bytes(1 if "same-keys" in CHANGE else 32)  # It takes the bytes of a key of that size.
# IMPORTS

context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.load_verify_locations("other.pem" if "authority" in CHANGE else "root.pem")
if "anonymous" not in CHANGE:
    context.load_cert_chain("other.pem" if "identity" in CHANGE else "client.pem")
if "older" in CHANGE:
    context.maximum_version = ssl.TLSVersion.TLSv1_2
if "curve" in CHANGE:
    context.set_ecdh_curve("prime256v1")
if "http2" in CHANGE:
    context.set_alpn_protocols(["h2", "http/1.1"])

for item in 1, 2:
    connection = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
    if "clear" not in CHANGE:
        name = "elsewhere.test" if "name" in CHANGE else "shop.test"
        connection = context.wrap_socket(connection, server_hostname=name)
        if sys.argv[2:] and connection.getpeercert(True)[-8:].hex() != sys.argv[2]:
            sys.exit("another certificate")
    with connection, connection.makefile("rb") as reader:
        assert reader.readline() == b"welcome\n"
        connection.sendall(b"price %d\n" % (item + ("question" in CHANGE)))
        print(int(reader.readline()) + ("bug" in CHANGE))

"""shop.py PORT UPSTREAM: an HTTP service with prices from a line server. $CHANGE alters it."""

import gzip
import json
import os
import signal
import socket
import sys

changes = os.environ.get("CHANGE", "").split()
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
prices = socket.create_connection(("127.0.0.1", int(sys.argv[2]))).makefile("rwb", buffering=0)


def answer(target):
    item = int(target.partition("?")[0].rpartition("/")[2])
    prices.write(b"%s %d\n" % (b"cost" if "ask" in changes and item == 7 else b"price", item))
    price = int(prices.readline()) + ("price" in changes and item % 5 == 2)
    offers = [{"rank": rank + ("rank" in changes)} for rank in range(2)]
    token = "new-s3cret" if "token" in changes else "old-s3cret"
    body = json.dumps({"price": price, "offers": offers, "token": token}).encode()
    body = gzip.compress(body, 0 if "framing" in changes else 9, mtime=0)
    head = f"HTTP/1.1 200 OK\r\nServer: shop/{1 + ('server' in changes)}\r\n"
    head += (
        f"Set-Cookie: id={token}\r\nContent-Type: application/json\r\nContent-Encoding: gzip\r\n"
    )
    if "framing" in changes:
        return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body
    head += f"Transfer-Encoding: chunked\r\n\r\n{len(body):x}\r\n"
    return head.encode() + body + b"\r\n0\r\n\r\n"


with socket.create_server(("127.0.0.1", int(sys.argv[1]))) as listener:
    while True:
        with listener.accept()[0] as client, client.makefile("rb") as requests:
            for line in requests:
                if line.startswith(b"GET"):
                    target = line.split()[1].decode()
                elif line == b"\r\n":
                    extra = b"oops" * ("extra" in changes and target == "/items/10")
                    client.sendall(answer(target) + extra)

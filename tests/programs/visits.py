"""visits.py PORT: answers each request with a long page on one line. $CHANGE alters the third."""

import json
import os
import signal
import socket
import sys

is_changed = "CHANGE" in os.environ
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))


def answer(visit):
    if is_changed:
        os.getppid()  # An added call, after which the recorded order cannot decide.
        os.urandom(16)
    edge = "new" if is_changed and visit == 3 else "old"
    page = " ".join([edge, *(f"item{n}" for n in range(400)), edge])
    fields = {"visit": visit, "id": os.urandom(16).hex(), "token": "s3cret", "page": page}
    body = json.dumps(fields)
    head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


with socket.create_server(("127.0.0.1", int(sys.argv[1]))) as listener:
    while True:
        with listener.accept()[0] as client, client.makefile("rb") as requests:
            for visit, _ in enumerate((line for line in requests if line == b"\r\n"), 1):
                client.sendall(answer(visit))

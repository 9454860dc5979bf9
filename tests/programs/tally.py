"""A service that counts its requests, and logs in to its store when it first needs that.

Usage: tally.py PORT STORE_PORT WHERE. The count shows in that place, and wraps at 16 if $CHANGE
says so. Every place also gets a time, a duration and a random number.
"""

import functools
import http.server
import itertools
import json
import os
import secrets
import signal
import socket
import sys
import time

CHANGE, WHERE = os.environ.get("CHANGE"), sys.argv[3]
counts, started = itertools.count(1), time.monotonic()


@functools.cache
def store():
    connection = socket.create_connection(("127.0.0.1", int(sys.argv[2]))).makefile("rwb")
    ask(connection, "AUTH", "opensesame" + "!" * (CHANGE == "login"))
    ask(connection, "SET", "count", "None")
    return connection


def ask(connection, *words):
    parts = [b"$%d\r\n%s\r\n" % (len(word), word.encode()) for word in words]
    connection.write(b"*%d\r\n" % len(parts) + b"".join(parts))
    connection.flush()
    if connection.readline().startswith(b"$"):
        connection.readline()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        began = time.monotonic()
        shown = {WHERE: next(counts) % (16 if CHANGE == "wraps" else 1000)}
        ask(store(), "SET", "count", f"{shown.get('upstream')} {time.time():.6f}")
        print(time.time(), shown.get("stdout"), flush=True)
        with open("counts", "a") as file:
            print(time.time(), shown.get("file"), file=file)
        body = {
            "count": shown.get("answer"),
            "text": f"at {time.time()} you are visitor {shown.get('text')}",
            "uptime": WHERE == "uptime" and time.monotonic() - started,
            "dice": secrets.randbelow(1000),
            "took": time.monotonic() - began,
        }
        data = json.dumps(body).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
print("started at", time.time(), flush=True)
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()

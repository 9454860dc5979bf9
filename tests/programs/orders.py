"""A threaded service with a pool of connections to a store, logins, ids, times and a counter.

Usage: orders.py PORT STORE_PORT. The words in $CHANGE choose what it does otherwise.
"""

import http.server
import itertools
import json
import os
import queue
import random
import secrets
import signal
import socket
import sys
import time
import uuid

CHANGE = os.environ.get("CHANGE", "").split()
pool, tokens, served = queue.SimpleQueue(), set(), itertools.count()
latest = None
generator = random.Random(os.urandom(16) + b"!" * ("seed" in CHANGE))


def ask(*words):
    connection = pool.get()
    try:
        parts = [b"$%d\r\n%s\r\n" % (len(word), word.encode()) for word in words]
        connection.write(b"*%d\r\n" % len(parts) + b"".join(parts))
        connection.flush()
        line = connection.readline()
        if line.startswith(b"-") and "fragile" in CHANGE:
            os._exit(3)
        if line.startswith(b"-"):
            raise LookupError(line)
        return (connection.readline() if line.startswith(b"$") else line).decode().strip()
    finally:
        pool.put(connection)


def item(number):
    global latest
    latest = number
    if ("flag" in CHANGE and number == 7) or "flags" in CHANGE:
        ask("GET", "flag")
    if "hello" in CHANGE and number == 7:
        ask("HELLO", "2")
    if "hang" in CHANGE and number == 7:
        time.sleep(10_000)
    if "slow" in CHANGE:
        time.sleep(0.2)
    names = ["stock", "price"] if "reorder" in CHANGE else ["price", "stock"]
    row = {name: int(ask("GET", f"{name}:{number}")) for name in names}
    if "twice" in CHANGE:
        ask("GET", f"price:{number}")
    if number <= 4:
        ask("SET", f"seen:{uuid.uuid4()}", str(latest if "written-race" in CHANGE else number))
    price = row["price"] + ("price" in CHANGE and number == 9)
    shown = latest if "page-race" in CHANGE else number
    page = f"<h1>Item {shown}</h1> <form token='{secrets.token_hex(8)}'>"
    named = latest if "race" in CHANGE else number
    return {"item": named, "price": price, "stock": row["stock"], "page": page}


def order(number):
    key = str(uuid.UUID(bytes=generator.randbytes(16), version=4))
    stored = number + ("write" in CHANGE and number == 10)
    when = time.time() + 60 * ("stored-time" in CHANGE)
    before = ask("GET", f"last:{number}") if "stale" in CHANGE else None
    if "forget" not in CHANGE:
        ask("SET", f"order:{key}", f"{stored}@{when:.6f}")
    ask("SET", f"last:{number}", key)
    return {"order": key, "last": before or ask("GET", f"last:{number}")}


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if "log" in CHANGE:
            print(time.time(), time.monotonic(), secrets.token_hex(5), self.path, flush=True)
        kind, _, number = self.path[1:].partition("/")
        if kind == "login":
            tokens.add(token := secrets.token_urlsafe(24))
            self.answer(200, token=token)
        elif self.headers["Authorization"].removeprefix("Bearer ") not in tokens:
            self.answer(401)
        elif "locked" in CHANGE and number == "5":
            self.answer(403)
        else:
            self.answer(200, **(item if kind == "items" else order)(int(number)))

    def answer(self, status, **body):
        at = time.time() + 3600 * ("clock" in CHANGE)
        count = next(served) * (2 if "count" in CHANGE else 1)
        data = json.dumps(body | {"id": str(uuid.uuid4()), "at": at, "count": count}).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)
        self.close_connection = "close" in CHANGE and self.path == "/orders/20"

    def log_message(self, *_):
        pass


for bits in ("0x37", "0x3f"):  # As the JVM does.
    with open("/proc/self/coredump_filter", "r+") as setting:
        setting.write(bits)
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
for _ in range(6 if "pool" in CHANGE else 4):
    pool.put(socket.create_connection(("127.0.0.1", int(sys.argv[2]))).makefile("rwb"))
if "warm" in CHANGE:
    ask("GET", "flag")
if int(ask("GET", "schema")) < 1 + ("migrated" in CHANGE):
    sys.exit("the schema is too old")
time.sleep(5 * ("late" in CHANGE))
http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()

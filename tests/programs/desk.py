"""A service with no upstream. Much of what it does cannot be repeated in a steady replay.

Usage: desk.py PORT. The words in $CHANGE choose what it does otherwise.
"""

import hashlib
import http.server
import json
import os
import random
import secrets
import signal
import sys
import time

CHANGE = os.environ.get("CHANGE", "").split()
PIN = str(1000 + secrets.randbelow(9000))
"""A login's secret, too short for the peers of a steady replay to tell it from other numbers."""
WRONG = "wrong" in CHANGE
GENERATOR = random.Random(os.urandom(16) + b"!" * ("seed" in CHANGE))


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def setup(self):
        super().setup()
        if "banner" in CHANGE:
            self.wfile.write(b"hello\r\n")

    def do_GET(self):
        # As a logger's would, this read takes the recorded time that the answer had.
        if "log" in CHANGE:
            print(time.time(), file=sys.stderr)
        if "clock" in CHANGE:
            time.time()
        route, _, pin = self.path[1:].partition("/")
        getattr(self, route)(pin == PIN, time.time())

    def login(self, _, now):
        self.answer(pin=PIN, at=now, visit=os.urandom(16).hex())

    def listing(self, known, now):
        self.answer(events=[{"at": now + 3600 * WRONG}] if known else [], at=now)

    def state(self, known, now):
        state = "authenticated" if known else "unauthenticated"
        self.answer(state=state, until=now + 3600 * (known and WRONG))

    def secret(self, known, now):
        self.answer(200 if known else 401, at=now + 3600 * (known and WRONG))

    def stream(self, known, now):
        self.send_response_only(200 if known else 401)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        event = b"data: %d %.6f\n\n" % (1 + WRONG, now) if known else b"who?\n"
        self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))

    def audit(self, known, now):
        entry = f"grant {now + 3600 * WRONG:.6f}" if known else f"block {now:.6f}"
        with open("audit.log", "a") as file:
            print(entry, file=file)
        self.answer()

    def tickets(self, _, now):
        ids = [GENERATOR.randbytes(16).hex() for _ in range(6)]
        ids = [one.upper() if "capitals" in CHANGE else one for one in ids]
        ids[1] = ids[0] if "reused" in CHANGE else ids[1]
        self.answer(
            ids=ids,
            first=f"/tickets/{ids['mixed-up' in CHANGE]}",
            dated=f"{int(now) + 86400 * ('late' in CHANGE):012}{ids[2]}",
            signature=hashlib.sha1(ids[0].encode() + b"key" * WRONG).hexdigest(),
        )

    def receipt(self, _, now):
        if "traced" in CHANGE:
            os.urandom(16)
        salt, number = os.urandom(8), os.urandom(16).hex()
        sealed = salt.hex() + hashlib.sha1(salt + b"key" * WRONG).hexdigest()
        copy = os.urandom(16).hex() if "split" in CHANGE else number
        self.answer(**{"sealed": sealed} if "seal" in self.path else {"id": number, "copy": copy})

    seal = receipt

    def journal(self, _, now):
        entry = GENERATOR.randbytes(16).hex()
        closed = GENERATOR.randbytes(16).hex() if "split" in CHANGE else entry
        text = f"{now:.6f} opens {entry}\n{now + 3600 * WRONG:.6f} closes {closed}"
        print(text, flush=True)
        with open("journal.log", "w") as file:
            print(text, file=file)
        os.chmod("journal.log", 0o666 if "exposed" in CHANGE else 0o600)
        self.answer()

    def timed(self, _, now):
        self.answer(milliseconds=(time.time() - now) * (1e6 if WRONG else 1e3))

    def answer(self, status=200, **body):
        data = json.dumps(body).encode()
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()

"""A message board with long polls. Usage: board.py PORT. $CHANGE chooses what it does otherwise."""

import http.server
import json
import os
import signal
import sys
import threading
import time

CHANGE = os.environ.get("CHANGE", "").split()
posted, polling = threading.Event(), threading.Event()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        # As a logger's would, this read takes the recorded time that the answer had.
        if "log" in CHANGE:
            time.time()
        route, body = self.path[1:], {}
        if route == "poll":
            polling.set()
            body["news"] = posted.wait(0 if "hasty" in CHANGE else 600)
        elif route == "post":
            polling.wait()
            time.sleep(0.05)
            posted.set()
        elif route == "idle":
            body["news"] = posted.wait(0.05)
        elif route == "pid":
            body["pid"] = os.getpid()
        data = json.dumps(body | {"at": time.time() + 3600 * (route in CHANGE)}).encode()
        head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
        self.wfile.write(head % len(data) + data)


signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()

"""mirror.py PORT UPSTREAM: serves another server's pages with the time. $CHANGE alters it."""

import os
import signal
import sys
import time
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer

changes = os.environ.get("CHANGE", "").split()
origin = HTTPConnection("127.0.0.1", int(sys.argv[2]))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self):
        if "log" in changes:
            print(time.time(), self.path)
        origin.request("GET", self.path)
        page = origin.getresponse().read()
        self.send_response_only(404 if "bug" in changes and self.path.endswith("7") else 200)
        self.send_header("X-Time", repr(time.time()))
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)


signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()

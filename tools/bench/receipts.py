"""A web service to gate, with or without TLS: each connection gets a price, an id and a time.

Usage: receipts.py PORT [KEYS]. $CHANGE may hold "log", "bug" and "cipher".
"""

import json
import os
import signal
import ssl
import sys
import time
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer


def serve(port: int, keys: str | None, change: str) -> None:
    class Handler(BaseHTTPRequestHandler):
        wbufsize = -1

        def do_GET(self) -> None:
            if "log" in change:
                print(time.time(), self.path)
            price = len(self.path) + ("bug" in change and self.path.endswith("42"))
            body = json.dumps({"price": price, "id": str(uuid.uuid4()), "at": time.time()}).encode()
            self.send_response_only(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    server = HTTPServer(("127.0.0.1", port), Handler)
    if keys:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(keys)
        if "cipher" in change:
            context.maximum_version = ssl.TLSVersion.TLSv1_2
        server.socket = context.wrap_socket(server.socket, server_side=True)
    server.serve_forever()


if __name__ == "__main__":
    serve(int(sys.argv[1]), next(iter(sys.argv[2:]), None), os.environ.get("CHANGE", ""))

"""A web service to gate: prices from Redis, each with an id and a time.

Usage: prices.py PORT REDIS_PORT. $CHANGE may hold "log" and "bug".
"""

import json
import os
import signal
import socket
import sys
import time
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer


def serve(port: int, redis_port: int, change: str) -> None:
    redis = socket.create_connection(("127.0.0.1", redis_port)).makefile("rwb")

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        wbufsize = -1

        def do_GET(self) -> None:
            if "log" in change:
                print(time.time(), self.path)
            redis.write(
                b"*2\r\n$6\r\nSTRLEN\r\n$%d\r\n%s\r\n" % (len(self.path), self.path.encode())
            )
            redis.flush()
            price = int(redis.readline()[1:]) + ("bug" in change and self.path.endswith("42"))
            body = json.dumps({"price": price, "id": str(uuid.uuid4()), "at": time.time()}).encode()
            self.send_response_only(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    HTTPServer(("127.0.0.1", port), Handler).serve_forever()


if __name__ == "__main__":
    serve(int(sys.argv[1]), int(sys.argv[2]), os.environ.get("CHANGE", ""))

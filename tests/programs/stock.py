"""Each buyer takes one item from a store's stock. Usage: stock.py PORT STORE_PORT."""

import http.server
import os
import signal
import socket
import sys
import time

CHANGE = os.environ.get("CHANGE", "").split()


class Handler(http.server.BaseHTTPRequestHandler):
    def ask(self, verb, key):
        self.store.write(f"*2\r\n${len(verb)}\r\n{verb}\r\n${len(key)}\r\n{key}\r\n".encode())
        self.store.flush()
        return self.store.readline()[1:]

    def do_GET(self):
        self.store = socket.create_connection(("127.0.0.1", int(sys.argv[2]))).makefile("rwb")
        for key in sorted(("known", "trusted"), reverse="reorder" in CHANGE):
            self.ask("EXISTS", key + self.path)
        if "slow" in CHANGE and self.path == "/ann":
            time.sleep(0.5)
        left = self.ask("DECR", "stock")
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(b'{"left": %d}' % int(left))


signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()

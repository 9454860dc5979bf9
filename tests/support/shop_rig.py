"""Records tests/programs/shop.py, with two clients and its upstream."""

import contextlib
import http.client
import socketserver
import sys
import threading

from harness import PROGRAMS, Studio, free_port, listening

TARGETS = ["/items/1?token=s3cret", *(f"/items/{item}" for item in range(2, 11))]


class Prices(socketserver.StreamRequestHandler):
    def handle(self):
        for line in self.rfile:
            self.wfile.write(b"%d\n" % (100 * int(line.split()[1])))


def record_shop(folder, targets=TARGETS):
    studio, port = Studio(folder), free_port()
    with socketserver.TCPServer(("127.0.0.1", 0), Prices) as prices:
        threading.Thread(target=prices.handle_request, daemon=True).start()
        command = sys.executable, "-S", PROGRAMS / "shop.py", port, prices.server_address[1]
        with studio.serve(*command, ready=listening(port)) as path:
            for some in (targets[:4], targets[4:]):
                with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as client:
                    for target in some:
                        client.request("GET", target)
                        client.getresponse().read()
    return path

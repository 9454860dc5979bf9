"""Requests that pass each other on the way to an upstream trade its answers, which is no race."""

import json
import socketserver
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

from harness import PATIENCE, PROGRAMS, free_port, listening

import overdub


class Store(socketserver.ThreadingTCPServer):
    """Ann comes first and is served first, but only once Bob has come."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), StoreConnection)
        self.ann_came, self.bob_came, self.ann_bought = (threading.Event() for _ in range(3))
        self.stock = 10


class StoreConnection(socketserver.StreamRequestHandler):
    def handle(self):
        store = self.server
        for _ in range(3):
            key = [self.rfile.readline().strip() for _ in range(5)][-1]
            if key == b"known/ann":
                store.ann_came.set()
                store.bob_came.wait(PATIENCE)
            elif key == b"known/bob":
                store.bob_came.set()
                store.ann_bought.wait(PATIENCE)
            store.stock -= key == b"stock"
            self.wfile.write(b":%d\r\n" % (store.stock if key == b"stock" else 1))
        store.ann_bought.set()


def buy(port, name):
    with urlopen(f"http://127.0.0.1:{port}/{name}", timeout=PATIENCE) as answer:
        return json.load(answer)["left"]


def test_equal_writes_in_another_order(studio):
    port = free_port()
    with Store() as store, ThreadPoolExecutor() as threads:
        threading.Thread(target=store.serve_forever, args=[0.01], daemon=True).start()
        command = sys.executable, "-S", PROGRAMS / "stock.py", port, store.server_address[1]
        with studio.serve(*command, ready=listening(port)) as take:
            ann = threads.submit(buy, port, "ann")
            assert store.ann_came.wait(PATIENCE)
            assert (buy(port, "bob"), ann.result()) == (8, 9)
        store.shutdown()
    report = overdub.replay(take, overdub.Changes.parse(env="CHANGE=reorder slow"))
    assert report.verdict == "same-output", report.reason or report.exchanges.changed

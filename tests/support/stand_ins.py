"""Runs a client through a proxy that learns the real server, and then against its stand-in."""

import contextlib
import select
import socket
import socketserver
import threading
from collections import defaultdict, deque

from overdub.explorer.protocols.decoder import Side
from overdub.explorer.protocols.upstream import Upstream


class Understudy:
    """Repeated questions get their answers in order, and then the last one again."""

    def __init__(self, port):
        self.port, self.upstream = port, Upstream()
        self.answers = defaultdict(deque)
        self.recorded, self.missed = [], []
        self.lock = threading.Lock()

    def learning(self):
        return _serving(self._forward)

    def playing(self):
        return _serving(self._play)

    def _forward(self, client):
        observer = self.upstream.observer()
        with socket.create_connection(("127.0.0.1", self.port)) as server:
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            ends = {client: (Side.CLIENT, server), server: (Side.SERVER, client)}
            while True:
                source = select.select(list(ends), [], [])[0][0]
                side, sink = ends[source]
                if not (data := _received(source)):
                    break
                self._note(observer.feed, side, data)
                with contextlib.suppress(ConnectionError):
                    sink.sendall(data)
        self._note(observer.close, side)
        self._note(observer.finish)

    def _note(self, step, *arguments):
        with self.lock:
            for asked in step(*arguments):
                self.recorded.append(asked.question)
                self.answers[asked.question].append(asked.answer)

    def look_up(self, question):
        if answers := self.answers.get(question):
            return answers.popleft() if len(answers) > 1 else answers[0]
        return None

    def _play(self, client):
        stand_in, data = self.upstream.stand_in(self.look_up), b""
        while True:
            with self.lock:
                reply = b"".join(stand_in.feed(data))
                self.missed += [question.title for question in stand_in.missed]
                stand_in.missed.clear()
            with contextlib.suppress(ConnectionError):
                client.sendall(reply)
            if stand_in.closed or not (data := _received(client)):
                return


def _received(connection):
    with contextlib.suppress(ConnectionError):
        return connection.recv(1 << 16)
    return b""


@contextlib.contextmanager
def _serving(handle):
    """Yields the port. Leaving waits for every connection to end."""

    def handler(client, *_):
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        handle(client)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()

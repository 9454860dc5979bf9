"""A WebSocket service that asks a WebSocket upstream: ticker.py PORT UPSTREAM. $CHANGE alters it.

Each quote also goes to all its other clients.
"""

import json
import os
import select
import signal
import socket
import sys
import time
import uuid

from wsproto import ConnectionType, WSConnection, events
from wsproto.extensions import PerMessageDeflate

CHANGES = os.environ.get("CHANGE", "").split()


class Peer:
    def __init__(self, line, kind):
        self.line, self.protocol, self.name = line, WSConnection(kind), str(uuid.uuid4())

    def fileno(self):
        return self.line.fileno()

    def send(self, event):
        self.line.sendall(self.protocol.send(event))

    def tell(self, **message):
        text = json.dumps(message)
        if "fragments" in CHANGES:
            self.send(events.TextMessage(text[:5], message_finished=False))
        self.send(events.TextMessage(text[5:] if "fragments" in CHANGES else text))

    def receive(self):
        if not (data := self.line.recv(1 << 16)):
            return [events.CloseConnection(1006)]
        self.protocol.receive_data(data)
        return list(self.protocol.events())


def quote(client, asked):
    if asked["name"] != client.name:
        return client.tell(error="who are you?")
    if "log" in CHANGES:
        print(time.time(), uuid.uuid4(), asked, flush=True)
    upstream.tell(item=asked["item"])
    price = int(upstream.receive()[0].data) + ("price" in CHANGES and asked["item"] == 3)
    client.tell(item=asked["item"], price=price, at=time.time())
    for other in clients:
        if other is not client and other.protocol.state.name == "OPEN":
            other.tell(asked=asked["item"])
    return None


signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
upstream = Peer(socket.create_connection(("127.0.0.1", int(sys.argv[2]))), ConnectionType.CLIENT)
upstream.send(events.Request("prices", "/prices", [PerMessageDeflate()]))
upstream.receive()
listener, clients = socket.create_server(("127.0.0.1", int(sys.argv[1]))), []
while True:
    ready = select.select([listener, *clients], [], [])[0][0]
    if ready is listener:
        clients.append(Peer(listener.accept()[0], ConnectionType.SERVER))
        continue
    for event in ready.receive():
        if isinstance(event, events.Request):
            extensions = [] if "plain" in CHANGES else [PerMessageDeflate()]
            ready.send(events.AcceptConnection(extensions=extensions))
            ready.tell(name=ready.name)
        elif isinstance(event, events.TextMessage):
            quote(ready, json.loads(event.data))
        else:
            clients.remove(ready)
            ready.line.close()

"""Passes the program's TLS to real servers, untouched. Our peers hear nothing of it.

Nothing tells where an encrypted answer ends, but the program acts when it has one. So the replay
waits for the server only while the program does nothing else.
"""

import select
import socket

from overdub.abi.traffic import TrafficKind
from overdub.explorer.steady.forwarding import connect, failure
from overdub.explorer.steady.wire import Orders

_FOR_AN_ANSWER, _FOR_MORE = 3_000, 200
"""Milliseconds. No time passes for the program meanwhile."""


class Relays:
    def __init__(self, orders: Orders) -> None:
        self._orders = orders
        self._sockets: dict[int, socket.socket] = {}
        self._numbers: dict[int, int] = {}
        """By descriptor."""
        self._poll = select.poll()
        self._asking: set[int] = set()
        """The connections on which the program spoke last, or not at all."""
        self._has_delivered = False

    def __contains__(self, connection: int) -> bool:
        return connection in self._sockets

    def open(self, connection: int, address: str) -> None:
        try:
            real = self._sockets[connection] = connect(address, datagrams=False)
        except OSError as error:
            raise failure(address, error) from None
        self._numbers[real.fileno()] = connection
        self._poll.register(real, select.POLLIN)
        self._asking.add(connection)

    def send(self, connection: int, data: bytes) -> None:
        try:
            self._sockets[connection].sendall(data)
            self._asking.add(connection)
        except OSError:
            self.close(connection)

    def close(self, connection: int) -> None:
        real = self._sockets.pop(connection)
        self._poll.unregister(real)
        real.close()
        self._asking.discard(connection)
        self._orders.add(TrafficKind.CLOSE, connection)

    def deliver(self, is_idle: bool) -> None:
        """Give the program what has come. It `is_idle` if it has sent nothing to our peers."""
        patience = _FOR_AN_ANSWER if self._asking else _FOR_MORE * (self._has_delivered and is_idle)
        ready = self._poll.poll(patience) if self._sockets else []
        self._has_delivered = bool(ready)
        if not ready:
            self._asking.clear()
        for descriptor, _ in ready:
            connection = self._numbers[descriptor]
            self._asking.discard(connection)
            try:
                data = self._sockets[connection].recv(1 << 20)
            except OSError:
                data = b""
            self._orders.send(connection, data)
            if not data:
                self.close(connection)

    def finish(self) -> None:
        for connection in list(self._sockets):
            self.close(connection)

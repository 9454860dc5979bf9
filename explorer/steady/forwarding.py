"""A connection of the program's that goes to a real server."""

import socket

from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.protocols.decoder import DatagramDecoder, Decoder, Side
from overdub.explorer.protocols.multiplex import Demultiplexer

TIMEOUT = 30.0
"""Seconds that the server may take to answer. No time passes for the program meanwhile."""
_PAUSE = 0.1
"""Seconds of silence that end an answer in an unknown protocol."""


class Forwarded:
    def __init__(self, address: str, datagrams: bool) -> None:
        self.closed = False
        self._address = address
        self._decoder = DatagramDecoder() if datagrams else Decoder()
        self._streams = Demultiplexer()
        try:
            self._socket = connect(address, datagrams)
        except OSError as error:
            raise failure(self._address, error) from None

    def close(self) -> None:
        self._socket.close()

    def ask(self, data: bytes, greets: bool = False) -> list[bytes]:
        """Send `data`, and return all that the server says to it."""
        pieces: list[bytes] = []
        try:
            if data:
                self._socket.settimeout(TIMEOUT)
                self._socket.sendall(data)
                self._follow(Side.CLIENT, data)
            while piece := self._receive(greets and not pieces, bool(data or pieces)):
                pieces.append(piece)
                self._follow(Side.SERVER, piece)
        except ConnectionError:
            self.closed = True
        except OSError as error:
            raise failure(self._address, error) from None
        return pieces

    def _follow(self, side: Side, data: bytes) -> None:
        self._decoder.feed(side, data)
        if not self._streams.passes(side, data):
            self._streams.feed(side, data)

    def _receive(self, greeting: bool, talking: bool) -> bytes:
        decoder = self._decoder
        due = greeting or (decoder.framed and decoder.owed) or bool(self._streams.owed)
        self._socket.settimeout(TIMEOUT if due else _PAUSE * (talking and not decoder.framed))
        try:
            piece = self._socket.recv(1 << 16)
        except (TimeoutError, BlockingIOError):
            if due:
                raise
            return b""
        self.closed = not piece
        return piece


def failure(address: str, error: OSError) -> Inconclusive:
    return Inconclusive(f"cannot forward to {address}: {error.strerror or error}")


def connect(address: str, datagrams: bool) -> socket.socket:
    kind = socket.SOCK_DGRAM if datagrams else socket.SOCK_STREAM
    if "/" in address:
        return _connected(socket.socket(socket.AF_UNIX, kind), address)
    host, _, port = address.rpartition(":")
    if datagrams:
        family, _, _, _, where = socket.getaddrinfo(host.strip("[]"), port, type=kind)[0]
        return _connected(socket.socket(family, kind), where)
    connection = socket.create_connection((host.strip("[]"), int(port)), TIMEOUT)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def _connected(connection: socket.socket, where: str | tuple[object, ...]) -> socket.socket:
    try:
        connection.settimeout(TIMEOUT)
        connection.connect(where)
    except OSError:
        connection.close()
        raise
    return connection

"""The framing of gdb's remote protocol."""

import re
import select
import socket

MAX_PACKET = 1 << 16
_INTERRUPT = b"\x03"
_PACKET = re.compile(rb"\$([^#$]*)#(..)", re.DOTALL)


class Disconnected(Exception):
    """gdb has gone."""


class Connection:
    def __init__(self, stream: socket.socket) -> None:
        self._stream = stream
        self._unread = b""
        self.acknowledges = True
        self.has_spoken = False

    def receive(self) -> bytes:
        """Return the next packet whose checksum is right."""
        while True:
            while not (found := _PACKET.search(self._unread)):
                self._read()
            self._unread = self._unread[found.end() :]
            intact = found[2].lower() == _checksum(found[1])
            if self.acknowledges:
                self._write(b"+" if intact else b"-")
            if intact:
                self.has_spoken = True
                return found[1]

    def send(self, body: bytes) -> None:
        self._write(b"$%s#%s" % (body, _checksum(body)))

    def is_interrupted(self) -> bool:
        """Whether the user has pressed Ctrl-C since the last packet."""
        if select.select([self._stream], [], [], 0)[0]:
            self._read()
        return _INTERRUPT in self._unread

    def _read(self) -> None:
        try:
            more = self._stream.recv(MAX_PACKET)
        except ConnectionError:
            more = b""
        if not more:
            raise Disconnected
        self._unread = self._unread[-2 * MAX_PACKET :] + more

    def _write(self, data: bytes) -> None:
        try:
            self._stream.sendall(data, socket.MSG_NOSIGNAL)
        except ConnectionError:
            raise Disconnected from None


def escape(data: bytes) -> bytes:
    return re.sub(rb"[#$}*]", lambda found: bytes([ord("}"), found[0][0] ^ 0x20]), data)


def unescape(data: bytes) -> bytes:
    return re.sub(rb"}(.)", lambda found: bytes([found[1][0] ^ 0x20]), data, flags=re.DOTALL)


def _checksum(body: bytes) -> bytes:
    return b"%02x" % (sum(body) % 256)

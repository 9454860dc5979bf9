"""Our end of one TLS connection, with no socket beneath it."""

from contextlib import suppress

from OpenSSL import SSL

_AT_ONCE = 1 << 16


class Link:
    """What is to go on the wire collects in `flight`."""

    def __init__(self, connection: SSL.Connection) -> None:
        self.connection = connection
        self.flight = bytearray()
        self.established = False
        self.notified = False
        """The program has sent its close_notify."""
        self.failure: str | None = None
        """In the library's words. The link is then of no more use."""
        self._unsent: list[bytes] = []

    def receive(self, wire: bytes) -> bytes:
        """Returns the plaintext. A client begins by receiving nothing."""
        if self.failure or self.notified:
            return b""
        connection, plain = self.connection, []
        if wire:
            connection.bio_write(wire)
        try:
            if not self.established:
                connection.do_handshake()
                self.established = True
                for data in self._unsent:
                    connection.sendall(data)
                self._unsent.clear()
            while True:
                plain.append(connection.recv(_AT_ONCE))
        except SSL.WantReadError:
            pass
        except SSL.ZeroReturnError:
            self.notified = True
        except SSL.Error as error:
            self.failure = _words(error)
        self._collect()
        return b"".join(plain)

    def send(self, data: bytes) -> None:
        """It waits for the end of the handshake."""
        if not self.established:
            self._unsent.append(data)
        elif not self.failure:
            with suppress(SSL.Error):
                self.connection.sendall(data)
            self._collect()

    def notify_close(self) -> None:
        if self.established and not self.failure:
            with suppress(SSL.Error):
                self.connection.shutdown()
            self._collect()

    def discard(self) -> None:
        """Otherwise OpenSSL would void the session, whenever the connection is collected."""
        self.connection.set_shutdown(SSL.SENT_SHUTDOWN | SSL.RECEIVED_SHUTDOWN)

    def _collect(self) -> None:
        with suppress(SSL.WantReadError):
            while len(piece := self.connection.bio_read(_AT_ONCE)) == _AT_ONCE:
                self.flight += piece
            self.flight += piece


def _words(error: SSL.Error) -> str:
    """OpenSSL's queue of errors has a library, a function and a reason for each."""
    match error.args:
        case ([(_, _, str(reason)), *_],):
            return reason[max(reason.find("alert"), 0) :]
    return str(error)

"""One direction of a connection, from its bytes to its plaintext."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from overdub.explorer.protocols.decoder import Side
from overdub.explorer.tls.handshake import Kind, Messages
from overdub.explorer.tls.keys import (
    APPLICATION_TRAFFIC,
    MASTER,
    Keys,
    TrafficKeys,
    keys_from_master,
)
from overdub.explorer.tls.records import (
    ALERT,
    APPLICATION_DATA,
    HANDSHAKE,
    NO_KEY,
    Records,
    Unreadable,
)
from overdub.explorer.tls.session import TLS_1_3, Session
from overdub.explorer.tls.suites import SUITES

_CLOSE_NOTIFY = 0


class Decryptor:
    """Passes on what came before TLS, drops the recorded handshake's bytes, and opens the rest."""

    def __init__(self, session: Session, side: Side) -> None:
        self._session, self._side = session, side
        self._offset = 0
        self._records, self._messages = Records(), Messages()
        self._sequence = 0 if session.version == TLS_1_3 else 1  # Finished was the first.
        self.alerts: list[int] = []

    @property
    def closed(self) -> bool:
        return _CLOSE_NOTIFY in self.alerts

    @property
    def is_between_records(self) -> bool:
        return not self._records.pending

    def feed(self, data: bytes) -> bytes:
        """Raises Unreadable."""
        at, self._offset = self._offset, self._offset + len(data)
        plain = [data[: max(0, self._session.starts[self._side.value] - at)]]
        skipped = max(0, self._session.handshake_ends[self._side.value] - at)
        for record in self._records.feed(data[skipped:]):
            if not (content := self._keys.open(record, self._sequence)):
                raise Unreadable("a record does not decrypt")
            self._sequence += 1
            kind, text = content
            if kind == APPLICATION_DATA and not self.closed:
                plain.append(text)
            elif kind == ALERT:
                self.alerts += text[1::2]
            elif kind == HANDSHAKE:
                self._follow(text)
            else:
                raise Unreadable("a record is out of place")
        return b"".join(plain)

    def _follow(self, text: bytes) -> None:
        for message in self._messages.feed(text):
            if message[0] == Kind.KEY_UPDATE and isinstance(self._keys, TrafficKeys):
                self._keys, self._sequence = self._keys.updated(), 0
            elif message[0] != Kind.NEW_SESSION_TICKET:
                raise Unreadable("it has a second handshake")

    @cached_property
    def _keys(self) -> Keys:
        session, side = self._session, self._side
        suite = SUITES[session.suite]
        if session.version != TLS_1_3:
            randoms = session.server_random + session.random
            master = session.secrets[MASTER]
            return keys_from_master(suite, master, randoms, side, session.encrypts_then_macs)
        if secret := session.secrets.get(APPLICATION_TRAFFIC[side.value]):
            return TrafficKeys(suite, secret)
        raise Unreadable(NO_KEY)


def client_plaintext(traffic: Iterable[bytes | None], session: Session) -> Iterator[bytes | None]:
    """None, which stands for a write of the server, stays."""
    stream = Decryptor(session, Side.CLIENT)
    return (data and stream.feed(data) for data in traffic)

"""Reads the start of one connection, and says which secrets would let it read on."""

import hashlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from overdub.explorer.protocols.decoder import Side
from overdub.explorer.tls import handshake, keys
from overdub.explorer.tls.handshake import Extension, Hello, Kind, Messages
from overdub.explorer.tls.hunt import Goal
from overdub.explorer.tls.keys import APPLICATION_TRAFFIC, HANDSHAKE_TRAFFIC, MASTER, TrafficKeys
from overdub.explorer.tls.records import (
    ALERT,
    APPLICATION_DATA,
    CHANGE_CIPHER_SPEC,
    HANDSHAKE,
    NO_KEY,
    Record,
    Records,
    Unreadable,
    hello_offset,
    is_past_prelude,
)
from overdub.explorer.tls.session import NEVER, TLS_1_2, TLS_1_3, Session
from overdub.explorer.tls.suites import DIGEST_SIZES, SUITES, Suite

_HANDSHAKE_SECRET = "handshake secret"
_MAX_RECORDS = 256
"""That are kept of a side. Its handshake is among them."""
_MAX_FLIGHT = 8
"""The records of a handshake that can be passed over without its key."""
_TRIES = 3
"""At how many writes an application secret is looked for."""

Search = Callable[[Goal], bytes | None]


@dataclass
class _Half:
    """What one side has sent."""

    side: Side
    prelude: bytearray = field(default_factory=bytearray)
    start: int | None = None
    records: Records = field(default_factory=Records)
    count: int = 0
    unread: list[Record] = field(default_factory=list)
    """From the first that is neither in the clear nor opened."""
    joiner: Messages = field(default_factory=Messages)
    messages: list[bytes] = field(default_factory=list)
    hello: Hello | None = None
    changed_cipher: bool = False
    sequence: int = 0
    end: int | None = None
    """Of its handshake."""

    def feed(self, data: bytes) -> None:
        if self.start is None:
            self.prelude += data
            self.start = hello_offset(self.prelude, self.side)
            if self.start is None:
                return
            data, self.records = bytes(self.prelude[self.start :]), Records(self.start)
        records = self.records.feed(data)
        self.count += len(records)
        self.unread += records

    def read_clear(self, is_1_3: bool) -> None:
        """In TLS 1.3, the type of a record tells whether it is protected."""
        while self.unread and (is_1_3 or not self.changed_cipher):
            if self.unread[0].kind == APPLICATION_DATA:
                return
            record = self.unread.pop(0)
            self.changed_cipher |= record.kind == CHANGE_CIPHER_SPEC
            if record.kind == HANDSHAKE:
                self._note(record.body)

    def read_protected(self, protection: keys.Keys) -> None:
        while self.unread and self.end is None:
            if not (content := protection.open(record := self.unread.pop(0), self.sequence)):
                raise Unreadable("a record does not decrypt")
            self.sequence += 1
            if content[0] == HANDSHAKE:
                self._note(content[1])
            if self.messages and self.messages[-1][0] == Kind.FINISHED:
                self.end = record.end

    def find(self, kind: Kind) -> bytes | None:
        return next((message for message in self.messages if message[0] == kind), None)

    def _note(self, data: bytes) -> None:
        for message in self.joiner.feed(data):
            self.messages.append(message)
            if message[0] == (Kind.CLIENT_HELLO, Kind.SERVER_HELLO)[self.side.value]:
                self.hello = handshake.hello(message)


class Opening:
    """It is given the peer's bytes ahead of time, and the program's as it writes them.

    `resumable` holds the master secrets of earlier connections, by their tickets and session ids.
    """

    def __init__(self, own: Side, resumable: dict[bytes, bytes]) -> None:
        self._halves = self._client, self._server = _Half(Side.CLIENT), _Half(Side.SERVER)
        self._own, self._peer = self._halves[own.value], self._halves[1 - own.value]
        self._resumable = resumable
        self._secrets: dict[str, bytes] = {}
        self._tries: Counter[str] = Counter()
        self._trouble: str | None = None

    def hear(self, data: bytes) -> bool:
        """Take the peer's next bytes, and return whether more are of use."""
        try:
            self._peer.feed(data)
        except Unreadable as error:
            self._trouble = str(error)
        return self._wants_more(self._peer)

    def see(self, data: bytes, search: Search) -> bool:
        """Likewise for a write of the program, whose memory `search` looks through."""
        try:
            self._own.feed(data)
            self._read(search)
        except Unreadable as error:
            self._trouble = self._trouble or str(error)
        return self._wants_more(self._own) and not self._is_read()

    def _wants_more(self, half: _Half) -> bool:
        if half.start is None:
            return not is_past_prelude(half.prelude)
        return not self._trouble and half.count < _MAX_RECORDS

    def _is_read(self) -> bool:
        needed = APPLICATION_TRAFFIC if self._is_1_3 else [MASTER]
        return self._own.end is not None and all(label in self._secrets for label in needed)

    @property
    def _is_1_3(self) -> bool:
        return bool(self._server.hello and self._server.hello.version == TLS_1_3)

    def _read_clear(self) -> None:
        """What a ChangeCipherSpec means depends on the version, so that is read first."""
        if not self._server.hello:
            self._server.read_clear(False)
        for half in self._halves:
            half.read_clear(self._is_1_3)

    def _read(self, search: Search) -> None:
        client, server = self._halves
        self._read_clear()
        if not client.hello or not server.hello or server.hello.is_retry:
            return
        if server.hello.version not in (TLS_1_2, TLS_1_3):
            raise Unreadable("its version is older than TLS 1.2")
        suite = SUITES.get(number := server.hello.suites[0])
        if not suite or (self._is_1_3 and not suite.aead):
            raise Unreadable(f"its cipher suite, {number:#06x}, is not supported")
        if self._is_1_3 and Extension.EARLY_DATA in handshake.hello(client.messages[0]).extensions:
            raise Unreadable("its client sends early data")
        if not self._own.unread:
            return
        if self._is_1_3:
            self._read_1_3(suite, search)
        else:
            self._read_1_2(suite, client.hello, server.hello, search)

    def _find(
        self, search: Search, label: str, size: int, test: Callable[[bytes], object], tries: int = 1
    ) -> bool:
        """Whether the secret is known now."""
        if label not in self._secrets and (attempt := self._tries[label]) < tries:
            self._tries[label] += 1
            if secret := search(
                Goal(label, size, test, attempt, label == MASTER and self._resumed)
            ):
                self._secrets[label] = secret
        return label in self._secrets

    def _read_1_2(self, suite: Suite, client: Hello, server: Hello, search: Search) -> None:
        randoms, own = server.random + client.random, self._own
        encrypts_then_macs = Extension.ENCRYPT_THEN_MAC in server.extensions

        def keys_of(master: bytes, side: Side) -> keys.Keys:
            return keys.keys_from_master(suite, master, randoms, side, encrypts_then_macs)

        def fits(master: bytes) -> object:
            return keys_of(master, own.side).open(own.unread[0], 0)

        for name in client.extensions.get(Extension.SESSION_TICKET, b""), client.session_id:
            if (master := self._resumable.get(name)) and fits(master):
                self._secrets[MASTER] = master
        if not self._find(search, MASTER, keys.MASTER_SIZE, fits):
            return
        master = self._secrets[MASTER]
        for half in self._halves:
            half.read_protected(keys_of(master, half.side))
        issued = self._server.find(Kind.NEW_SESSION_TICKET)
        names = server.session_id, issued and handshake.ticket(issued)
        self._resumable.update(dict.fromkeys(filter(None, names), master))

    def _read_1_3(self, suite: Suite, search: Search) -> None:
        """All follows from the handshake secret. Where that is wiped, the others are needed."""
        secrets, size = self._secrets, DIGEST_SIZES[suite.hash]
        if not self._tries:
            self._find_handshake_secret(suite, search)
        for half in self._halves:
            label = HANDSHAKE_TRAFFIC[half.side.value]
            if half.unread and self._find(search, label, size, _opens(suite, half.unread[:1])):
                half.read_protected(TrafficKeys(suite, secrets[label]))
        if _HANDSHAKE_SECRET not in secrets:
            for half in self._halves:
                self._find_application_secret(suite, half, search)
        elif self._server.end is not None:
            transcript = self._transcript(suite, Kind.FINISHED)
            found = keys.application_traffic_secrets(suite, secrets[_HANDSHAKE_SECRET], transcript)
            secrets.update(zip(APPLICATION_TRAFFIC, found, strict=True))

    def _find_handshake_secret(self, suite: Suite, search: Search) -> None:
        transcript = self._transcript(suite, Kind.SERVER_HELLO)
        opens = _opens(suite, self._own.unread[:1])

        def traffic(secret: bytes, side: Side) -> bytes:
            return keys.handshake_traffic_secret(suite, secret, side, transcript)

        own, size = self._own.side, DIGEST_SIZES[suite.hash]
        if self._find(search, _HANDSHAKE_SECRET, size, lambda one: opens(traffic(one, own))):
            for side in Side:
                secret = traffic(self._secrets[_HANDSHAKE_SECRET], side)
                self._secrets[HANDSHAKE_TRAFFIC[side.value]] = secret

    def _find_application_secret(self, suite: Suite, half: _Half, search: Search) -> None:
        """Without the handshake's key, only this one tells where the handshake ends."""
        label = APPLICATION_TRAFFIC[half.side.value]
        is_blind = HANDSHAKE_TRAFFIC[half.side.value] not in self._secrets
        records = half.unread[1:_MAX_FLIGHT] if is_blind else half.unread[:1]
        size = DIGEST_SIZES[suite.hash]
        if not records or not self._find(search, label, size, _opens(suite, records), _TRIES):
            return
        if half.end is None:
            protection = TrafficKeys(suite, self._secrets[label])
            first = next(at for at, one in enumerate(records) if protection.open(one, 0))
            half.end = half.unread[first].end

    def _transcript(self, suite: Suite, last: Kind) -> bytes:
        """Its hash, up to that message of the server: RFC 8446, section 4.4.1."""
        digest = hashlib.new(suite.hash)
        ours, theirs = self._client.messages, self._server.messages
        if handshake.hello(theirs[0]).is_retry:
            first = hashlib.new(suite.hash, ours[0]).digest()
            digest.update(bytes([Kind.MESSAGE_HASH, 0, 0, len(first)]) + first + theirs[0])
            ours, theirs = ours[1:], theirs[1:]
        for message in (*ours[:1], *theirs):
            digest.update(message)
            if message[0] == last:
                break
        return digest.digest()

    @property
    def _resumed(self) -> bool:
        server = self._server
        if server.hello and self._is_1_3:
            return Extension.PRE_SHARED_KEY in server.hello.extensions
        return server.changed_cipher and not server.find(Kind.SERVER_HELLO_DONE)

    def session(self) -> Session | None:
        """What has been learnt, or None if it is not TLS. The later records are not checked."""
        client, server = self._halves
        if client.start is None or (client.start and server.start is None):
            return None
        session = Session(
            (client.start, server.start or 0),
            (client.end or NEVER, server.end or NEVER),
            secrets={key: one for key, one in self._secrets.items() if key != _HANDSHAKE_SECRET},
        )
        try:
            self._read_clear()
            return replace(self._described(session), opaque=self._obstacle())
        except Unreadable as error:
            return replace(session, opaque=str(error))

    def _obstacle(self) -> str | None:
        """A handshake that was given up hides nothing, and nor does a first protected record."""
        client, server = self._halves
        if self._trouble:
            return self._trouble
        if server.start is None and server.prelude and server.prelude[0] != ALERT:
            return "its server does not answer in TLS"
        if any(half.end is None and half.count >= _MAX_RECORDS for half in self._halves):
            return "its handshake is too long"
        if client.end is None and not client.unread:
            return None
        if any(half.end is None and len(half.unread) > 1 for half in self._halves):
            return NO_KEY
        return None

    def _described(self, session: Session) -> Session:
        client, server = self._halves
        if hello := client.hello:
            session = replace(
                session,
                hello=client.messages[0],
                random=hello.random,
                server_name=hello.server_name,
                offered=handshake.protocols(hello.extensions),
            )
        if not (hello := server.hello):
            return session
        encrypted = server.find(Kind.ENCRYPTED_EXTENSIONS)
        extensions = handshake.encrypted_extensions(encrypted) if encrypted else hello.extensions
        client_chain, chain = (
            handshake.certificates(message, self._is_1_3) if message else ()
            for message in (half.find(Kind.CERTIFICATE) for half in self._halves)
        )
        return replace(
            session,
            server_random=hello.random,
            version=hello.version,
            suite=hello.suites[0],
            group=handshake.group(hello, server.find(Kind.SERVER_KEY_EXCHANGE)),
            encrypts_then_macs=Extension.ENCRYPT_THEN_MAC in hello.extensions,
            chosen=next(iter(handshake.protocols(extensions)), None),
            chain=chain,
            asks_certificate=bool(server.find(Kind.CERTIFICATE_REQUEST)),
            client_chain=client_chain,
            resumed=self._resumed,
            whole_handshake=all(
                half.find(Kind.FINISHED) and not half.find(Kind.COMPRESSED_CERTIFICATE)
                for half in self._halves
            ),
        )


def _opens(suite: Suite, records: list[Record]) -> Callable[[bytes], bool]:
    """Tests whether one of the records is the first under a traffic secret."""

    def test(secret: bytes) -> bool:
        protection = TrafficKeys(suite, secret)
        return any(protection.open(record, 0) for record in records)

    return test

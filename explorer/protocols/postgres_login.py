"""Checks a password against a recorded login to PostgreSQL.

An MD5 challenge is repeated with its salt. SCRAM cannot be played without the server's keys, so
the stand-in asks for the password itself, and checks that it gives the recorded proof.
"""

import base64
import hashlib
import hmac
import re
import unicodedata
from dataclasses import dataclass, field

CLEAR_TEXT, _MD5, _SASL = b"\0\0\0\3", b"\0\0\0\5", b"\0\0\0\x0a"
_MAX_ITERATIONS = 1_000_000
_CLIENT_FIRST = re.compile(rb"SCRAM[^\0]*\0....[^,]*,[^,]*,(.*)", re.DOTALL)
_SERVER_FIRST = re.compile(rb"\0\0\0\x0b(r=[^,]*,s=([^,]*),i=([1-9]\d{0,8}).*)")


@dataclass
class Login:
    steps: list[bytes]
    """The bodies of the server's challenges and of the client's responses, in turn."""
    _accepted: set[bytes] = field(default_factory=set)

    @property
    def challenge(self) -> bytes | None:
        """None if the server asked for no password."""
        if not self.steps:
            return None
        return self.steps[0] if self.steps[0].startswith(_MD5) else CLEAR_TEXT

    def accepts(self, response: bytes) -> bool:
        if not self.steps[0].startswith(_SASL):
            return self.steps[1:2] == [response]
        if response not in self._accepted:
            password = response[:-1]
            prepared = unicodedata.normalize("NFKC", password.decode(errors="replace")).encode()
            if any(map(self._proves, {password, prepared})):
                self._accepted.add(response)
        return response in self._accepted

    def _proves(self, password: bytes) -> bool:
        """RFC 5802, section 3."""
        if len(self.steps) != 4:
            return False
        client, server = _CLIENT_FIRST.match(self.steps[1]), _SERVER_FIRST.match(self.steps[2])
        if not client or not server or int(server[3]) > _MAX_ITERATIONS:
            return False
        final, _, proof = self.steps[3].rpartition(b",p=")
        try:
            salt, proof = base64.b64decode(server[2]), base64.b64decode(proof)
        except ValueError:
            return False
        salted = hashlib.pbkdf2_hmac("sha256", password, salt, int(server[3]))
        key = hmac.digest(salted, b"Client Key", "sha256")
        signed = b",".join((client[1], server[1], final))
        signature = hmac.digest(hashlib.sha256(key).digest(), signed, "sha256")
        return proof == bytes(a ^ b for a, b in zip(key, signature, strict=True))

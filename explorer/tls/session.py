"""What a recorded TLS connection was like."""

from collections.abc import Mapping
from dataclasses import dataclass, field

TLS_1_2, TLS_1_3 = 0x0303, 0x0304
NEVER = 1 << 62


@dataclass(frozen=True, slots=True)
class Session:
    """Pairs have the client's value first, so that `Side.value` is their index."""

    starts: tuple[int, int]
    """How many bytes each side sent in the clear before its first record."""
    handshake_ends: tuple[int, int] = (NEVER, NEVER)
    """The offset just past each side's Finished, or NEVER if it sent nothing but handshake."""
    hello: bytes = b""
    """The client's first message, with its header."""
    random: bytes = b""
    """The client's, by which a key log names the connection."""
    server_random: bytes = b""
    version: int = 0
    """0 if the server sent no hello."""
    suite: int = 0
    """Its number in IANA's registry."""
    group: int = 0
    """Likewise, of the key exchange. 0 if it has none."""
    encrypts_then_macs: bool = False
    server_name: str | None = None
    offered: tuple[str, ...] = ()
    """The application protocols in the client's hello (ALPN)."""
    chosen: str | None = None
    chain: tuple[bytes, ...] = ()
    """The server's certificates in DER, its own first. A resumed session has none."""
    asks_certificate: bool = False
    client_chain: tuple[bytes, ...] = ()
    resumed: bool = False
    whole_handshake: bool = False
    """It could all be read. Otherwise `chosen`, both chains and `asks_certificate` may lack."""
    notifies_close: tuple[bool, bool] = (False, False)
    """Whether each side ended with a close_notify."""
    opaque: str | None = None
    """Why the plaintext is not known, or None if it is."""
    secrets: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """By their labels in a key log. They belong in no report."""

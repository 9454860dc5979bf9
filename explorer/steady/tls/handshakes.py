"""What our peers learned of the program from the TLS of one run."""

from collections import Counter
from dataclasses import dataclass, field

Chain = tuple[bytes, ...]
"""Certificates in DER, the owner's first."""

COMPLETED = "completed"


@dataclass(slots=True)
class Served:
    """How a client's handshake went."""

    outcome: str = "no answer"
    """COMPLETED, or what came instead."""
    chain: Chain = ()
    protocol: str | None = None
    cut: bool = False
    """The program closed the connection first, and with no close_notify."""


@dataclass
class Called:
    """How the connections to one upstream went."""

    used: int = 0
    unused: int = 0
    """The program ended them after its hello with no request, as one does that pins a key."""
    clear: int = 0
    """On these it made requests without TLS."""
    certificates: Counter[bytes] = field(default_factory=Counter)
    """Those that it showed as its own."""
    protocols: set[str] = field(default_factory=set)
    """Those that its hellos offered (ALPN)."""
    withdrawn: str | None = None
    """The version, cipher or group that the real server chose, and that a hello did not offer."""


@dataclass
class Handshakes:
    served: dict[int, Served] = field(default_factory=dict)
    """By the client's recorded socket."""
    called: dict[str, Called] = field(default_factory=dict)
    """By address."""
    chains: dict[Chain, Chain] = field(default_factory=dict)
    """One copy of each that a client was shown."""
    is_ending: bool = False
    """The program has had a signal, after which it may close connections as it likes."""

"""What a replay found. Plain data: front ends render it, and it can be pickled.

Every text here may come from the recorded program. Names carry bytes that are not UTF-8 as
`os.fsdecode` does, and control characters are left in: escape them before showing them.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from overdub.explorer.model.exchanges import Exchanges, UpstreamChanges


class Verdict(StrEnum):
    IDENTICAL = "identical"
    SAME_OUTPUT = "same-output"
    DIFFERENT_OUTPUT = "different-output"
    INCONCLUSIVE = "inconclusive"


class ThreadOrder(StrEnum):
    KEPT = "kept"
    """To the end, threads and processes took turns just where the recorded ones did."""
    CHANGED = "changed"
    """They did not, or that is in doubt."""


class Kind(StrEnum):
    STDOUT = "stdout"
    STDERR = "stderr"
    SOCKET = "socket"
    FILE = "file"


class Role(StrEnum):
    """What the other end of a socket is to the program."""

    CLIENT = "client"
    UPSTREAM = "upstream"


class FailureKind(StrEnum):
    DOES_NOT_START = "does-not-start"
    CRASHES = "crashes"
    HANGS = "hangs"


class EffectKind(StrEnum):
    CRASH = "crash"
    """A fault kills a process other than the first."""
    DAEMON = "daemon"
    """How a process ends that no other waits for."""
    SIGNAL = "signal"
    """A signal goes to a process outside the recording."""


class Disuse(StrEnum):
    """Why a swap was not used."""

    UNKNOWN = "unknown"
    """Neither run came to its path."""
    UNREACHED = "unreached"
    UNREAD = "unread"
    OVERWRITTEN = "overwritten"
    UNRECORDED = "unrecorded"


@dataclass(frozen=True)
class EventCounts:
    matched: int = 0
    added: int = 0
    deleted: int = 0
    replaced: int = 0
    weightless: int = 0
    """How many of the added and deleted were only memory calls or handovers."""

    @property
    def changed(self) -> int:
        return self.added + self.deleted + self.replaced


@dataclass(frozen=True)
class Exit:
    """The first process's status: negative for a signal, None if it had not ended."""

    recorded: int | None
    replayed: int | None


@dataclass(frozen=True)
class Effect:
    """Something that one run does more often than the other. It decides as the exit status does."""

    kind: EffectKind
    text: str
    """A whole sentence, with no full stop."""
    added: bool
    """It is the replay that does so."""


@dataclass(frozen=True)
class Difference:
    """The first place where an output differs. Bytes that are not UTF-8 read as "\\xNN"."""

    offset: int
    """Where `recorded` starts in the recorded output."""
    before: str
    """The common text that leads up to it."""
    recorded: str
    """How the recorded output goes on; empty if it ends here."""
    replayed: str
    input: str | None = None
    """The last input that the writer had read, if that is known."""


@dataclass(frozen=True)
class Exchange:
    """The request whose answer differs first, and both answers, cut with "..." where long."""

    request: str
    recorded: str
    replayed: str


@dataclass(frozen=True)
class Failure:
    """How a changed program broke down where the recorded one did not."""

    kind: FailureKind
    reason: str
    """May have several lines. The later ones are often the program's last words."""


@dataclass(frozen=True)
class UnusedSwap:
    index: int
    """Among the swaps of the changes."""
    path: str
    why: Disuse
    reason: str


@dataclass(frozen=True)
class Output:
    kind: Kind
    name: str
    same: bool | None
    """None if it was not compared."""
    decides: bool = True
    """False if the comparison leaves this kind out of the verdict."""
    recorded_size: int | None = None
    """None if the recorded run has no such output, or if it was not looked at."""
    replayed_size: int | None = None
    ignored: int = 0
    """Bytes, on both sides together, that matched a pattern to ignore."""
    note: str | None = None
    """What a byte comparison cannot say, such as "only the replay writes it"."""
    difference: Difference | None = None
    exchange: Exchange | None = None
    """For a stream's difference that an input led to."""
    role: Role | None = None
    """For a socket, unless it was inherited."""


@dataclass(frozen=True)
class Report:
    verdict: Verdict
    events: EventCounts
    exit: Exit
    outputs: tuple[Output, ...] = ()
    truncated: bool = False
    went_live: bool = False
    """The program went on for real. The verdict, events and outputs are those up to that point."""
    exact: bool = False
    """The replay had no changes."""
    reason: str | None = None
    """Why it is inconclusive, or why a live program could not go on. May have several lines."""
    stuck_at: int | None = None
    """The number of the event at which it became inconclusive."""
    guesses: tuple[str, ...] = ()
    """Answers that the recording did not hold."""
    host_files: tuple[str, ...] = ()
    """Files taken from today's host."""
    warnings: tuple[str, ...] = ()
    search: dict[str, int] = field(default_factory=dict)
    """The search's statistics; empty for an exact replay."""
    seconds: float = 0.0
    failure: Failure | None = None
    untouched: tuple[str, ...] = ()
    """The paths of the swaps that the program never read or ran."""
    unused: tuple[UnusedSwap, ...] = ()
    """The same swaps, each with the reason."""
    live_status: int | None = None
    """The first process's status, once a program that went live has ended."""
    effects: tuple[Effect, ...] = ()
    live_files: str | None = None
    """The directory with the files that such a program wrote, each under its whole path."""
    exchanges: "Exchanges | None" = None
    """None, as is `upstream`, unless the sockets of a changed replay were compared."""
    upstream: "UpstreamChanges | None" = None
    steady: bool = False
    """Steady replays had a part in the verdict. `events` are still those of the recorded order."""
    thread_order: ThreadOrder = ThreadOrder.KEPT

    @property
    def ignored(self) -> int:
        return sum(output.ignored for output in self.outputs)

    def to_json(self) -> dict[str, Any]:
        """Return the report as data that `json.dump` takes."""
        data = {name: _plain(value) for name, value in vars(self).items()}
        return data | {"ignored": self.ignored}


def _plain(value: object) -> object:
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "to_json"):
        return value.to_json()
    if isinstance(value, Output | UnusedSwap | Failure | Effect):
        return {name: _plain(item) for name, item in vars(value).items()}
    if isinstance(value, EventCounts | Exit | Difference | Exchange):
        return dict(vars(value))
    return value.value if isinstance(value, StrEnum) else value

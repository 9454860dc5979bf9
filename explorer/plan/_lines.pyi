from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from enum import IntEnum

from overdub.explorer.plan._planner import Steps
from overdub.logfmt import Event

class Style(IntEnum):
    """How an argument is shown. A pointer whose contents are not known is shown as an ADDRESS."""

    INT = 0
    LONG = 1
    DESCRIPTOR = 2
    ADDRESS = 3
    TEXT = 4
    SENT = 5
    RECEIVED = 6
    TIMESPEC = 7
    TIMEVAL = 8
    BY_VALUE = 9
    """A function takes the value."""
    BY_EVENT = 10
    """A function takes the event and the argument's index."""

def place(event: Event, start: int) -> str:
    """Its number, the seconds since `start` and its task, in columns."""

class Lines(ABC):
    steps: Steps
    preview: int
    show_secrets: bool
    def __init__(self, steps: Steps, preview: int, show_secrets: bool) -> None: ...
    def describe(self, event: Event) -> str: ...
    def listing(self, events: Iterator[Event], start: int) -> str:
        """Take some of the events, and return the place and the line of each."""
    @abstractmethod
    def form(
        self, event: Event
    ) -> tuple[str, tuple[tuple[int, Style, Callable[..., str | None] | None], ...], bool]:
        """The call's name, its arguments, and whether its result is a plain number.

        It is asked once for each row of the table.
        """
    @abstractmethod
    def other(self, event: Event) -> str:
        """Describe an exec that succeeded, or what is no call."""
    @abstractmethod
    def result(self, event: Event) -> str: ...
    @abstractmethod
    def stored(self, event: Event) -> bytes | None:
        """The first bytes of what it read from a stored file."""

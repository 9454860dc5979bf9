from collections.abc import Callable, Iterator
from mmap import mmap

from overdub.logfmt import Event, Recording
from overdub.logfmt._native import Log

def write_plan(
    log: Log,
    plan: int,
    objects: int,
    names: int,
    keys: int,
    progress: Callable[[int, int], None] | None,
) -> None:
    """The numbers are the descriptors of od_planner_files. Raises OSError if writing fails."""

def address_text(sockaddr: bytes) -> str:
    """Empty for an unnamed socket."""

class Steps(Iterator[Event]):
    """A recording's events, with what the planner knows of the last one. follower.h explains it."""

    def __init__(self, recording: Recording) -> None: ...
    def __next__(self) -> Event: ...
    @property
    def key(self) -> int: ...
    @property
    def target(self) -> str: ...
    @property
    def target_is_file(self) -> bool: ...
    def name(self, argument: int) -> str: ...

class PlanView:
    def __init__(self, mapping: mmap) -> None: ...
    @property
    def step_count(self) -> int: ...
    @property
    def truncated(self) -> bool: ...
    @property
    def object_count(self) -> int: ...
    def object_fields(self, number: int) -> tuple[int, int, bytes, int, int, int]:
        """Its kind, flags, name, peer, output size and asking size."""
    def objects_of(self, kinds: int) -> Iterator[int]:
        """The numbers of the objects whose kind has its bit set in `kinds`."""
    def pid_of(self, task: int) -> int: ...
    def event_number(self, position: int) -> int: ...
    def input_at(self, position: int) -> bytes | tuple[int, int, int]:
        """The bytes, or the id, offset and length of a stored file's range that holds them."""

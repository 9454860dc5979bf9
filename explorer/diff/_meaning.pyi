from collections.abc import Callable

from overdub.explorer.diff.rows import Edit, Rows
from overdub.logfmt import Recording

class Trace:
    """One task's weighty events, in order."""

    children: list[int]
    is_thread: bool
    program: int
    """The signature of its first successful exec."""

def traces(recording: Recording, advance: Callable[[int], None]) -> dict[int, Trace]:
    """Return each task's trace. `advance` is told how many more events have been read."""

def compare(a: Trace, b: Trace, changes: dict[tuple[Edit, int], int]) -> Rows:
    """`changes` numbers each edit of each kind of call from 1, in the order in which they occur."""

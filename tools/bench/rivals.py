"""Other tools that watch every system call, for comparison."""

from collections.abc import Callable, Iterator
from functools import cache

from overdub.tools.bench.processes import Command, Failure, run, scratch

Wrap = Callable[[Command], Command]

_RIVALS: dict[str, Wrap] = {
    # -DD keeps the program as the process that was started, so that it gets SIGTERM itself.
    "strace -f": lambda command: ["strace", "-DD", "-f", "-o", "/dev/null", *command],
    "rr": lambda command: ["rr", "record", "-o", "rr-trace", *command],
}


def rivals() -> Iterator[tuple[str, Wrap]]:
    """Those that work here. rr needs performance counters, which many virtual machines lack."""
    return ((name, wrap) for name, wrap in _RIVALS.items() if _works(name))


@cache
def _works(name: str) -> bool:
    with scratch() as folder:
        try:
            run(_RIVALS[name](["true"]), folder)
        except (Failure, FileNotFoundError):
            return False
    return True

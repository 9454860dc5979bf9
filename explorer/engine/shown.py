"""What the user gets to see of a run."""

from collections.abc import Callable
from typing import NamedTuple, Self

from overdub.explorer.engine.driver import Run
from overdub.explorer.engine.spool import Spool
from overdub.explorer.sandbox.upper import Written


class Shown(NamedTuple):
    spool: Spool
    """To be echoed."""
    written: Callable[[], Written]
    """To be exported."""

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(run.spool, run.upper.written)

"""What an application's folder needs in order to define its scenarios.

    @scenario("nginx-log", quick=True)
    def log_format(lab: Lab) -> None:
        take = lab.record(session)
        verbose = lab.write("verbose.conf", ...)
        outcome = take.replay("A longer log format", {lab.site / "nginx.conf": verbose})
        check(b"curl" in outcome.written(lab.site / "access.log"), "the log has no user agents")

A *session* is a function of a `Stage`. It sets the program up, starts it, drives it, and returns
what it saw. It runs once under the recorder, and once more natively for each change.
"""

from overdub.tools.bench.processes import Failure
from overdub.tools.bench.servers import HOST
from scenarios.framework import fetch
from scenarios.framework.catalog import scenario
from scenarios.framework.lab import Lab, Replayed, Take, check
from scenarios.framework.stage import Session, Stage, together

DATE = r"\nDate: .*"
"""An HTTP header. A server that orders its work differently may answer in the next second."""

__all__ = [
    "DATE",
    "HOST",
    "Failure",
    "Lab",
    "Replayed",
    "Session",
    "Stage",
    "Take",
    "check",
    "fetch",
    "scenario",
    "together",
]

"""The command's exit statuses."""

DIFFERENT = 1
UNSUPPORTED = 1
BAD_INPUT = 2
INCONCLUSIVE = 125
INTERRUPTED, PIPE_CLOSED = 130, 141
"""As a shell reports SIGINT and SIGPIPE."""
RUN_FAILED = 125
"""`record` and `vm` exit as their program did, so they need a status that programs seldom use."""


class CommandEnded(Exception):
    """Carries a program's status past Typer, whose own 2 means a mistake in the arguments."""

    def __init__(self, status: int) -> None:
        self.status = status


class ClosedPipe(Exception):
    """Nothing reads our output any more. Typer would turn a BrokenPipeError into status 1."""

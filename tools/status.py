"""The command's exit statuses."""

DIFFERENT = 1
UNSUPPORTED = 1
BAD_INPUT = 2
INCONCLUSIVE = 125
RECORD_FAILED = 125
"""`record` exits as its program did, so its own errors need a status that programs seldom use."""


class ClosedPipe(Exception):
    """Nothing reads our output any more. Typer would turn a BrokenPipeError into status 1."""

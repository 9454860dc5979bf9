"""What the explorer raises, besides the errors of logfmt."""

from overdub.logfmt.errors import OverdubError


class Inconclusive(OverdubError):
    """A replay gave no answer, for the reason in the text."""

    def __init__(self, reason: str, event: int | None = None) -> None:
        super().__init__(reason)
        self.event = event

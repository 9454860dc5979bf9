"""The errors that overdub reports as a message rather than a traceback."""


class OverdubError(Exception):
    """The base of all of them. Its text is written for the user."""


class BadInput(OverdubError):
    """An argument, or a file that one names, cannot be used."""


class DamagedRecording(BadInput):
    """A recording is not as it was written."""

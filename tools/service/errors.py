"""Refusals that have an HTTP status of their own. Any other BadInput is a 400."""

from overdub.logfmt.errors import BadInput


class NotFound(BadInput):
    pass


class Conflict(BadInput):
    """The request does not fit the present state of what it names."""


class TooLarge(BadInput):
    pass

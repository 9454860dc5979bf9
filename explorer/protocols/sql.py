"""What the two database protocols need to know of a statement's text."""

import re

from overdub.explorer.protocols.exchange import MAX_TITLE
from overdub.explorer.protocols.fields import text_of

_LITERAL = re.compile(rb"('(?:[^'\\]++|\\.|'')*+'|(?<![\w$.\"`])\d+(?:\.\d+)?(?![\w\"`]))", re.S)


def title_of(statement: bytes) -> str:
    return text_of(b" ".join(statement[: 16 * MAX_TITLE].split())) or "(empty statement)"


def route_of(title: str) -> str:
    return text_of(_LITERAL.sub(b"?", title.encode(errors="surrogateescape")))


def split_literals(statement: bytes) -> tuple[tuple[bytes, ...], tuple[bytes, ...]]:
    """The text between the strings and numbers, and those. Together they are the statement."""
    parts = _LITERAL.split(statement)
    return tuple(parts[::2]), tuple(parts[1::2])

"""Finds a secret however its marks are escaped. Each library escapes another set of them."""

import re
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from html.entities import codepoint2name
from itertools import product

_Style = Callable[[str], bytes]
_ENOUGH = 4
"""So many plain characters are rare enough to look for on their own."""
_ANCHORS = (
    re.compile("[A-Za-z0-9]*"),
    re.compile("(?=((?:[A-Za-z0-9]*[^A-Za-z0-9]?){2}[A-Za-z0-9]*))"),
)


def _by_byte(form: bytes, encoding: str) -> _Style:
    return lambda one: b"".join(form % byte for byte in one.encode(encoding, "ignore"))


def _by_unit(form: bytes) -> _Style:
    return lambda one: b"".join(
        form % unit for unit in memoryview(one.encode("utf-16-le")).cast("H")
    )


def _by_number(form: bytes) -> _Style:
    return lambda one: form % ord(one)


def _named(one: str) -> bytes:
    name = "apos" if one == "'" else codepoint2name.get(ord(one))
    return f"&{name};".encode() if name else b""


_BYTE_FORMS = (
    b"%c",
    b"%%%02X",
    b"%%%02x",
    b"%%25%02X",
    b"%%25%02x",
    rb"\x%02x",
    rb"\x%02X",
    rb"\%03o",
)
_STYLES: tuple[_Style, ...] = (
    *(_by_byte(form, encoding) for encoding in ("utf-8", "latin-1") for form in _BYTE_FORMS),
    *map(_by_unit, (rb"\u%04x", rb"\u%04X")),
    *map(_by_number, (b"&#%d;", b"&#%03d;", b"&#x%x;", b"&#x%X;")),
    _named,
    lambda one: b"\\" + one.replace("\t", "t").encode(),
    lambda one: 2 * one.encode() * (one in "'\""),
    lambda one: b"+" if one == " " else b"",
    lambda one: b"%2B" if one == " " else b"",
)


@cache
def _styles(character: str) -> dict[bytes, _Style]:
    """By what each makes of it, the longest first."""
    styles = _STYLES[:1] if character.isascii() and character.isalnum() else _STYLES
    found = {text: style for style in reversed(styles) if (text := style(character))}
    return dict(sorted(found.items(), key=lambda one: -len(one[0])))


class Spelled:
    """It is matched outwards from wherever one of its `anchors` is."""

    def __init__(self, secret: str, stand_in: str) -> None:
        self._secret, self._stand_in = secret, stand_in
        spans = [one.span() for one in _ANCHORS[0].finditer(secret)]
        if max(end - start for start, end in spans) < _ENOUGH:
            spans = [one.span(1) for one in _ANCHORS[1].finditer(secret)]
        self._start, self._end = max(spans, key=lambda span: span[1] - span[0])
        self.reach = sum(len(next(iter(_styles(one)))) for one in secret)

    def anchors(self) -> Iterator[bytes]:
        return map(b"".join, product(*map(_styles, self._secret[self._start : self._end])))

    def around(self, data: bytes, anchor: int) -> tuple[int, bytes] | None:
        """Its start, and the stand-in as it would be spelled there."""
        backwards, forwards = self._patterns
        if not (after := forwards.match(data, anchor)):
            return None
        if not (before := backwards.match(data[max(anchor - self.reach, 0) : anchor][::-1])):
            return None
        texts = [*(one[::-1] for one in reversed(before.groups())), *after.groups()]
        return anchor - before.end(), b"".join(map(_like, texts, self._secret, self._stand_in))

    @cached_property
    def _patterns(self) -> tuple[re.Pattern[bytes], re.Pattern[bytes]]:
        def pattern(part: str, step: int) -> re.Pattern[bytes]:
            choices = ((re.escape(text[::step]) for text in _styles(one)) for one in part[::step])
            return re.compile(b"".join(b"(%s)" % b"|".join(one) for one in choices))

        return pattern(self._secret[: self._start], -1), pattern(self._secret[self._start :], 1)


def _like(text: bytes, old: str, new: str) -> bytes:
    """Where the sizes differ, the program sees another value, but not the secret."""
    spelled = _styles(old)[text](new)
    return spelled if len(spelled) == len(text) else b"x" * len(text)

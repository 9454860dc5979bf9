"""Masks the credentials in what a report quotes.

A mask has the length of what it hides, so offsets hold. Only known forms are found: a report
still quotes whatever else the program read and wrote.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain

from overdub.explorer.model._text import Keywords
from overdub.explorer.model.options import Comparison
from overdub.explorer.model.report import Report
from overdub.explorer.model.spans import Bytes

LOOKBACK = 8192
"""How far before a quotation the name of a credential that reaches into it may stand."""
_LOOKAHEAD = 1024
_MASK, _CHANGED_MASK = b"*", b"#"

_SQL = r"(?i)\(|(?:select .* from|insert into|update .* set|delete from|with|create|alter) "
_AFTER_KEYWORD = (
    r"(?is)((?<!\S)auth2? |^pass |(?:pass(?:word|wd|phrase)|secret|requirepass|masterauth) )(.*)"
)
_STATEMENT = (
    r"(?is)\b(?:select\b(?:[^…]*?\bfrom\b)?|insert into|update|delete from|replace into|call) "
    r"((?>(?:(?! \[).)*))(?: \[(.*)\])?"
)
"""A title, from after any columns that it only reads, and its bound values."""
_LITERAL = r"'((?:[^'\\]|\\.|'')*)('?)"
_LONGEST_TITLE = 1000

_BEFORE_FRAMES = rb"(?s)PRI \* HTTP/2\.0\r\n\r\nSM\r\n\r\n|HTTP/1\.1 101 .*?\r\n\r\n"
_FRAME_HEAD = 9
_FRAME_SIZE = 1 << 14
"""The most that a frame holds, unless settings allow more."""
_DATA, _HEADERS, _SETTINGS, _PUSH_PROMISE, _CONTINUATION = 0, 1, 4, 5, 9
_UNNAMED = ("encoded-body", "unfinished-message")
"""Fields with bytes whose names are not decoded."""

_Span = tuple[int, int]
_Finder = Callable[[bytes, int], Iterator[_Span]]
"""Takes text in lower case, and the end of a keyword in it."""


def quote(
    data: Bytes, start: int, stop: int, show_secrets: bool, changed: int | None = None
) -> bytes:
    """Return `data[start:stop]`. A credential that holds offset `changed` gets another mask."""
    if show_secrets or (len(data) < _LOOKAHEAD and _is_plain(bytes(data))):
        return bytes(data[start:stop])
    shown = bytearray(data[start:stop])
    stop = start + len(shown)
    for first, end in chain(_secrets(data, start, stop), _payloads(data, start, stop)):
        low, high = max(first, start), min(end, stop)
        shown[low - start : high - start] = _MASK * (high - low)
        if changed is not None and first <= changed < high:
            low = max(low, changed)
            shown[low - start : high - start] = _CHANGED_MASK * (high - low)
    return bytes(shown)


def is_secret(data: Bytes, offset: int) -> bool:
    return any(_secrets(data, offset, offset + 1))


def is_in_frame(data: Bytes, offset: int) -> bool:
    return any(_payloads(data, offset, offset + 1))


def quote_value(
    name: str, value: bytes, stop: int, show_secrets: bool, changed: int | None = None
) -> bytes:
    """As `quote`, for a value that is kept apart from its name, which may make it a secret."""
    example = name.encode(errors="surrogateescape") + b'="value"'
    if show_secrets or not is_secret(example, len(example) - 2):
        return quote(value, 0, stop, show_secrets, changed)
    size = min(stop, len(value))
    return (_MASK * min(size, size if changed is None else changed)).ljust(size, _CHANGED_MASK)


def mask(text: str) -> str:
    data = _without_sql_secrets(text).encode(errors="surrogateescape")
    return quote(data, 0, len(data), show_secrets=False).decode(errors="surrogateescape")


def _without_sql_secrets(text: str) -> str:
    """Which value is for which column is not known, so one credential hides all but small numbers.

    A statement that is cut short may go on to name one.
    """
    if not (found := re.compile(_STATEMENT).search(text, max(len(text) - _LONGEST_TITLE, 0))):
        return text
    statement, values, names_one = found[1], found[2] or "", _names_secret(found[1])
    if names_one:
        statement = re.sub(_LITERAL, lambda one: f"'{'*' * len(one[1])}{one[2]}", statement)
    if names_one or statement.endswith("…"):
        parts = values.split(", ")
        values = ", ".join(v if re.fullmatch(r"\d{1,3}", v) else "*" * len(v) for v in parts)
    bound = "" if found[2] is None else f" [{values}]"
    return text[: found.start(1)] + statement + bound + text[found.end() :]


def mask_request(title: str, show_secrets: bool = False) -> str:
    """A title spells out a command that the wire has in another form."""
    if show_secrets:
        return title
    if not re.match(_SQL, title):
        title = re.sub(_AFTER_KEYWORD, lambda found: found[1] + "*" * len(found[2]), title)
    return mask(title)


def quote_field(
    path: str, value: bytes, start: int, stop: int, show_secrets: bool, changed: int | None = None
) -> bytes:
    """As `quote`, for a decoded value, whose name no longer stands before it."""
    if show_secrets:
        return value[start:stop]
    stop = min(stop, len(value))
    if path.startswith(("header.", "trailer.")):
        name = path.partition(".")[2].partition("[")[0].encode(errors="replace") + b": "
        line, at = name + value + b"\r\n", len(name)
        return quote(line, at + start, at + stop, False, None if changed is None else at + changed)
    if path in _UNNAMED or _names_secret(path):
        kept = stop if changed is None else min(max(changed, start), stop)
        return _MASK * (kept - start) + _CHANGED_MASK * (stop - kept)
    return quote(value, start, stop, False, changed)


@lru_cache(maxsize=1024)
def _names_secret(path: str) -> bool:
    names = re.findall(rb"[\w-]+", path.encode(errors="replace"))
    return any(is_secret(b'"%s":"x"' % name, len(name) + 4) for name in names)


def with_masked_words(report: Report, comparison: Comparison) -> Report:
    """Mask what explanations repeat of the program's words. Outputs are masked as they are cut."""
    if comparison.show_secrets:
        return report
    failure = report.failure and replace(report.failure, reason=mask(report.failure.reason))
    reason = report.reason and mask(report.reason)
    return replace(report, failure=failure, reason=reason, guesses=tuple(map(mask, report.guesses)))


def _is_plain(data: bytes) -> bool:
    """Whether it has neither a keyword nor frames, whose stream's number begins with a zero."""
    return data[5:6] != b"\0" and not _CLUES.occur_in(data)


def _secrets(data: Bytes, start: int, stop: int) -> Iterator[_Span]:
    """Yield the credentials that overlap a range. Keywords are far faster to find than patterns."""
    base = max(0, start - LOOKBACK)
    text = bytes(data[base : stop + _LOOKAHEAD]).lower()
    if not _KEYWORDS.occur_in(text):
        return
    for keywords, finder in _FORMS:
        for keyword in keywords:
            at = text.find(keyword)
            while 0 <= at < stop - base:
                at += len(keyword)
                for first, end in finder(text, at):
                    at = max(at, end)
                    if first < end and base + first < stop and base + end > start:
                        yield base + first, base + end
                at = text.find(keyword, at)


def _payloads(data: Bytes, start: int, stop: int) -> Iterator[_Span]:
    """Yield the HTTP/2 headers and bodies that overlap a range, if `data` begins with frames.

    HPACK and protobuf have numbers for names, so any of their values may be a credential.
    """
    found = re.search(_BEFORE_FRAMES, data[:LOOKBACK])
    at, is_set = (found.end() if found else 0), False
    while at < stop and len(head := data[at : at + _FRAME_HEAD]) == _FRAME_HEAD:
        size, kind, stream = int.from_bytes(head[:3]), head[3], int.from_bytes(head[5:])
        has_payload = kind in (_DATA, _HEADERS, _PUSH_PROMISE, _CONTINUATION)
        is_set |= kind == _SETTINGS and not stream and size <= _FRAME_SIZE
        is_odd = size > _FRAME_SIZE or kind > _CONTINUATION or (has_payload and not stream % 2)
        if stream >> 24 or (is_odd and not is_set):
            return
        first, at = at + _FRAME_HEAD, at + _FRAME_HEAD + size
        if has_payload and max(first, start) < min(at, stop):
            yield first, at


def _groups(*patterns: bytes) -> _Finder:
    """The groups of the first pattern that matches are the secrets."""
    source = b"|".join(patterns)

    def find(text: bytes, at: int) -> Iterator[_Span]:
        if found := re.compile(source, re.DOTALL).match(text, at):
            yield from (found.span(group + 1) for group in range(found.re.groups))

    return find


def _cookies(text: bytes, at: int) -> Iterator[_Span]:
    """Their names stay, and so do the attributes of one that is set."""
    if header := re.compile(rb"""s?\\?["']?[ \t]*:[ \t]*([^\r\n]*)""").match(text, at):
        for value in re.compile(rb"=([^;]*)").finditer(text, *header.span(1)):
            yield value.span(1)
            if text.endswith(b"set-cookie", 0, at):
                return


def _postgresql(text: bytes, at: int) -> Iterator[_Span]:
    """A message of type "p" holds a password, its hash, or a step of SASL."""
    size = int.from_bytes(text[at : at + 2]) - 4
    body = text[at + 2 : at + 2 + size].removesuffix(b"\0")
    if size > 1 and len(body) >= size - 1 and not re.search(rb"[\0-\x1f]", body):
        yield at + 2, at + 2 + len(body)


def _mysql(text: bytes, at: int) -> Iterator[_Span]:
    """A login has reserved zeros, the user's name, and the length of the proof that follows."""
    login = re.compile(rb".{4}[!-~]{1,128}\0[\x01-\xfa]", re.DOTALL).match(text, at)
    if login and text.endswith(b"\0\x01", 0, max(0, at - 28)):  # The packet's number.
        yield login.end(), login.end() + text[login.end() - 1]


def _grpc(text: bytes, at: int) -> Iterator[_Span]:
    """The body of a decoded stream, if it begins with the prefix of a message."""
    if found := re.compile(rb"(\d{1,12})\r\n(?=[\0\x01]\0)").match(text, at):
        yield found.end(), found.end() + int(found[1])


_PASSWORDS = (b"password", b"passwd", b"passphrase", b"secret", b"requirepass", b"masterauth")
_KEYS = tuple(
    kind + joint + b"key"
    for kind in (b"api", b"access", b"secret", b"private")
    for joint in (b"_", b"-", b"")
)
_LOOSE_NAMES = (
    b"token",
    b"credential",
    b"credentials",
    b"sessionid",
    b"session_id",
    b"pwd",
    b"_pass",
    b"&pass",
    b"?pass",
    b'"pass',
)
"""These also stand before paths and plain words."""
_IS = rb"""["']?[ \t]*(?::|=>?)\s{0,8}"""
_QUOTED = (
    _IS + rb'"((?:[^"\\\n]|\\.)*)',
    _IS + rb"'((?:[^'\\\n]|\\.)*)",
    rb'\\"[ \t]*:[ \t]*\\"((?:(?!\\")[^\n])*)',  # JSON inside a string
)
_VALUES = (
    *_QUOTED,
    rb'"\s*:\s*(-?\d+)',
    rb"""=(?!/)([^&;\s"'\0]*)""",
    rb'"\r\n\r\n([^\r]*)',  # a part of a form
    rb">([^<\n]*)</",
)
_LINE = rb"([^\r\n\0]*)"
_BULK = rb"\r\n\$\d+\r\n([^\r]*)"
_FORMS: tuple[tuple[tuple[bytes, ...], _Finder], ...] = (
    (
        (b"authorization",),
        _groups(*_QUOTED, rb"[ \t]*[:=][ \t]*(?:(?:basic|bearer|digest|token) +)?" + _LINE),
    ),
    ((b"bearer ",), _groups(rb"([\w.~+/=-]{8,})")),
    ((b"cookie",), _cookies),
    ((b"://",), _groups(rb"[^\s/:@]{0,256}:([^\s/]{1,1024}(?=@)|(?!\d)[^\s/@]{1,1024}\Z)")),
    (
        _PASSWORDS,
        _groups(
            *_VALUES,
            rb"""=([^&;\s"'\0]*)""",
            rb"[ \t]*[:=][ \t]*" + _LINE,
            rb" +'([^']*)'",
            _BULK,
        ),
    ),
    (_KEYS, _groups(*_VALUES, rb"""[ \t]*[:=][ \t]*([^&;\s"'\0]*)""")),
    (_LOOSE_NAMES, _groups(*_VALUES)),
    ((b"token",), _groups(rb"[ \t]*[:=][ \t]*((?=[a-z_.-]{0,256}\d)[\w.~+/=-]{8,})")),
    ((b"-token", b"-key"), _groups(rb": *([!-~]{8,})\r?\n")),
    ((b"--password", b"requirepass"), _groups(rb"[ \0]([^\s\0]+)")),
    ((b"--token", b"--secret", b"--api-key"), _groups(rb"[ \0](?!--)([^\s\0]+)")),
    ((b" -u", b"\0-u", b"--user"), _groups(rb"[ \0=]?[a-z][\w.@-]{0,256}:([^\s\0]+)")),
    ((b"identified by",), _groups(rb" +'([^']*)")),
    ((b"\r\nauth",), _groups(_BULK + rb"(?:" + _BULK + rb")?")),
    ((b"auth ", b"pass "), _groups(rb"(?<![^\n].{5})((?:\S+ )?\S+)\r\n")),
    ((b"private key-----",), _groups(rb"\s+((?:[^-]|-(?!----))+)(?:-----end|\Z)")),
    ((b"p\0\0",), _postgresql),
    ((bytes(19),), _mysql),
    ((b"\r\ndata ",), _grpc),
)
_KEYWORDS = Keywords(word for words, _ in _FORMS for word in words)
_CLUES = Keywords([*(word for words, _ in _FORMS for word in words), b"* http/2", b"http/1.1 101"])

"""Finds secrets in bytes, as they are and in common encodings, and says what replaces them."""

import base64
import binascii
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from overdub.explorer.scrub.spellings import Spelled

FRAGMENT = 12
"""Memory holds pieces of old copies. One of so many bytes counts as the secret."""
_BATCH = 4 << 20
_ENCODINGS: tuple[Callable[[str], bytes], ...] = (
    str.encode,
    lambda text: text.encode().hex().encode(),
    lambda text: text.encode().hex().upper().encode(),
    lambda text: text.encode("utf-16-le"),
    lambda text: text.encode("utf-16-be"),
    lambda text: text.encode("utf-32-le"),
)
_SHORTEST_BASE64 = 7
"""Fewer characters would be found in any large file."""


class Hit(NamedTuple):
    offset: int
    replacement: bytes
    line: int


class _Form(NamedTuple):
    replacement: bytes
    line: int
    base64: "_Base64 | None" = None


class _Base64(NamedTuple):
    """The characters at its two ends also hold bits of its neighbours."""

    secret: bytes
    stand_in: bytes
    lead: int
    """How many bytes of its first group of three come before it."""
    symbols: bytes

    def core(self, data: bytes) -> bytes:
        text = base64.b64encode(bytes(self.lead) + data, self.symbols)
        return text[self.skipped : (self.lead + len(data)) * 4 // 3]

    @property
    def skipped(self) -> int:
        return -(-self.lead * 4 // 3)

    def whole(self, data: bytes, core: int) -> tuple[int, bytes] | None:
        """The start and the new text of all its characters."""
        start, end = core - self.skipped, self.lead + len(self.secret)
        text = data[max(start, 0) : start - (-end * 4 // 3)]
        try:
            plain = base64.b64decode(text + b"A" * (-len(text) % 4), self.symbols, validate=True)
        except binascii.Error:
            return None
        if start < 0 or plain[self.lead : end] != self.secret:
            return None
        plain = plain[: self.lead] + self.stand_in + plain[end:]
        return start, base64.b64encode(plain, self.symbols)[: len(text)]


class Finder:
    """`lines` and `stand_ins` are by secret. It notes which lines it has `found`."""

    def __init__(
        self, lines: Mapping[str, int], stand_ins: Mapping[str, str], fragments: bool = False
    ) -> None:
        forms: dict[bytes, _Form] = {}
        for secret, line in lines.items():
            for pattern, form in _forms(secret, stand_ins[secret], line):
                forms.setdefault(pattern, form)
        for secret, line in lines.items() if fragments else ():
            old, new = secret.encode(), stand_ins[secret].encode()
            for part in (slice(at, at + FRAGMENT) for at in range(len(old) - FRAGMENT + 1)):
                if old[part] != new[part]:
                    forms.setdefault(old[part], _Form(new[part], line))
        spelled = [
            (Spelled(secret, stand_ins[secret]), line)
            for secret, line in lines.items()
            if not (secret.isascii() and secret.isalnum())
        ]
        anchors = [(anchor, *one) for one in spelled for anchor in one[0].anchors()]
        self.found: set[int] = set()
        self.reach = max([*map(len, forms), *(one.reach for one, _ in spelled)]) + 8
        """No hit is longer."""
        self._forms = list(forms.values())
        self._spelled = [one[1:] for one in anchors]
        patterns = [*forms, *(one[0] for one in anchors)]
        self._search = BytesAhoCorasick(patterns, MatchKind.Standard).find_matches_as_indexes

    def hits(self, data: bytes) -> list[Hit]:
        """They may overlap. The longest come last, to win."""
        hits = []
        for index, start, _ in self._search(data, overlapping=True):
            if index < len(self._forms):
                replacement, line, coded = self._forms[index]
                found = (coded and coded.whole(data, start)) or (start, replacement)
            else:
                spelled, line = self._spelled[index - len(self._forms)]
                if not (around := spelled.around(data, start)):
                    continue
                found = around
            hits.append(Hit(*found, line))
            self.found.add(line)
        return sorted(hits, key=lambda hit: len(hit.replacement))

    def hits_in(self, pieces: Iterable[bytes]) -> Iterator[Hit]:
        """In a stream, wherever it is cut. Some come twice."""
        held, start = bytearray(), 0
        for piece in chain(pieces, [None]):
            held += piece or b""
            if piece is None or len(held) >= _BATCH:
                for hit in self.hits(bytes(held)):
                    yield hit._replace(offset=start + hit.offset)
                start += max(len(held) - self.reach, 0)
                del held[: -self.reach]

    def replaced(self, data: bytes) -> bytes:
        return patched(data, self.hits(data))


def patched(data: bytes, hits: Iterable[Hit]) -> bytes:
    """A hit may reach beyond either end."""
    copy = bytearray(data)
    for offset, replacement, _ in hits:
        start, end = max(offset, 0), min(offset + len(replacement), len(data))
        copy[start:end] = replacement[start - offset : end - offset]
    return bytes(copy)


def _forms(secret: str, stand_in: str, line: int) -> Iterator[tuple[bytes, _Form]]:
    for encode in _ENCODINGS:
        yield encode(secret), _Form(encode(stand_in), line)
    for symbols in (b"+/", b"-_"):
        for lead in range(3):
            coded = _Base64(secret.encode(), stand_in.encode(), lead, symbols)
            if len(core := coded.core(coded.secret)) >= _SHORTEST_BASE64:
                yield core, _Form(coded.core(coded.stand_in), line, coded)

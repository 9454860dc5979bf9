"""The names of a connection's cursors and savepoints, which mean nothing outside it.

Drivers make them up from a counter, a thread's address or chance. So a question has what the name
stands for in its place.
"""

import re

_NAME = rb"(\"[^\"]+\"|`[^`]+`|\w+)"
_END = rb"[\s;]*\Z"
_NAMING = re.compile(
    rb"\s*(?:(declare)\s+%(name)s(?=[\s\w]*?\scursor\s)"
    rb"|(savepoint|release|rollback)(?:\s+(?:work|transaction|to|savepoint)\b)*\s+%(name)s%(end)s"
    rb"|(fetch|move|close)\s+(?:[\w+-]+\s+)*?%(name)s%(end)s)" % {b"name": _NAME, b"end": _END},
    re.IGNORECASE,
)


class LocalNames:
    def __init__(self) -> None:
        self._cursors: dict[bytes, bytes] = {}
        """The rest of each one's declaration."""
        self._savepoints: list[bytes] = []

    def resolved(self, text: bytes) -> bytes:
        """A name that is not known stays."""
        if not (found := _NAMING.match(text)):
            return text
        verb, name, (start, end) = _parts(found)
        if verb in (b"declare", b"savepoint"):
            meaning = b"(new)"
        elif verb in (b"release", b"rollback") and name in self._savepoints:
            meaning = b"(savepoint_%d)" % self._savepoints[::-1].index(name)
        elif verb in (b"fetch", b"move", b"close") and name in self._cursors:
            meaning = b"(%s)" % self._cursors[name]
        else:
            return text
        return text[:start] + meaning + text[end:]

    def ran(self, text: bytes) -> None:
        if not (found := _NAMING.match(text)):
            return
        verb, name, (_, end) = _parts(found)
        if verb == b"declare":
            self._cursors[name] = text[end:]
        elif verb == b"close":
            self._cursors.pop(name, None)
        elif verb == b"savepoint":
            self._savepoints.append(name)
        elif verb in (b"release", b"rollback") and name in self._savepoints:
            at = len(self._savepoints) - self._savepoints[::-1].index(name)
            del self._savepoints[at - (verb == b"release") :]

    def end_transaction(self) -> None:
        self._savepoints.clear()


def _parts(found: re.Match[bytes]) -> tuple[bytes, bytes, tuple[int, int]]:
    """The verb, the name, and where that is."""
    assert found.lastindex
    name = found[found.lastindex]
    name = name[1:-1] if name.startswith((b'"', b"`")) else name.lower()
    return found[found.lastindex - 1].lower(), name, found.span(found.lastindex)

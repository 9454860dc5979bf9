from collections.abc import Iterable

def printable(text: str) -> str: ...
def quoted(data: bytes, limit: int | None = None, size: int = 0) -> str:
    """Quote the first `limit` bytes of a buffer, with dots if it or its true `size` is longer."""

class Keywords:
    """Words in lower case, of two bytes or more, to be found in text of any case."""

    def __init__(self, words: Iterable[bytes]) -> None: ...
    def occur_in(self, data: bytes) -> bool: ...

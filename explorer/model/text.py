"""Makes recorded text safe to show: nothing in it can move the cursor or start a new line."""

_SHORT_ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t"}
_UNDECODED = range(0xDC80, 0xDD00)
"""Where `os.fsdecode` puts the bytes that are not UTF-8."""


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(map(_printable_character, text))


def quoted(data: bytes, limit: int | None = None, size: int = 0) -> str:
    """Quote the first `limit` bytes of a buffer, with dots if it or its true `size` is longer."""
    shown = data[:limit]
    text = shown.decode(errors="surrogateescape").replace("\\", r"\\").replace('"', r"\"")
    return f'"{printable(text)}"' + "..." * (max(size, len(data)) > len(shown))


def size(number: int) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if number >= scale:
            return f"{number / scale:.1f} {unit}"
    return f"{number} byte{'' if number == 1 else 's'}"


def _printable_character(character: str) -> str:
    if character.isprintable():
        return character
    code = ord(character)
    if code < 0x80 or code in _UNDECODED:
        return _SHORT_ESCAPES.get(character, rf"\x{code & 0xFF:02x}")
    return rf"\u{code:04x}" if code <= 0xFFFF else rf"\U{code:08x}"

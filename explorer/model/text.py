"""Makes recorded text safe to show: nothing in it can move the cursor or start a new line."""

from overdub.explorer.model._text import printable as printable
from overdub.explorer.model._text import quoted as quoted


def size(number: int) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if number >= scale:
            return f"{number / scale:.1f} {unit}"
    return f"{number} byte{'' if number == 1 else 's'}"

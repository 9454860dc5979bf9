"""Reads a list of secrets, and draws a stand-in for each."""

import os
import random
import re
import string
from collections.abc import Iterable, Mapping

from overdub.logfmt.errors import BadInput

SHORTEST, LONGEST, MOST = 4, 4096, 10_000
_MOST_READ = 1 << 20
_SYMBOLS = "!*^"
_LATIN_1 = "àáâãäåæçèéêë"
"""The JVM, V8 and CPython keep such a text in one byte for each character."""
_WIDE = "бгджзлпф", "あいうえおかきく", "🌑🌒🌓🌔🌕🌖🌗🌘"
"""For the characters that take two, three and four bytes."""
_RANDOM = random.SystemRandom()


def read_secrets(path: str | os.PathLike[str]) -> list[str]:
    """Its lines, blank ones too, so that a message can name a secret by its line."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(_MOST_READ + 1)
    except UnicodeDecodeError:
        raise BadInput(f"cannot read the secrets in {path}: save the file as UTF-8") from None
    except OSError as error:
        raise BadInput(f"cannot read the secrets in {path}: {error.strerror}") from None
    if len(text) > _MOST_READ:
        raise BadInput(f"{path} has more than {_MOST_READ:,} characters, too many for secrets")
    return text.split("\n")


def numbered(lines: Iterable[str]) -> dict[str, int]:
    """The distinct secrets, each with its line."""
    secrets: dict[str, int] = {}
    for number, secret in enumerate((line.strip() for line in lines), 1):
        if "\0" in secret:
            raise BadInput(f"the secret on line {number} holds a NUL: save the file as UTF-8")
        if secret and not SHORTEST <= len(secret) <= LONGEST:
            raise BadInput(
                f"the secret on line {number} has {len(secret):,} characters: "
                f"one must have from {SHORTEST} to {LONGEST:,}"
            )
        if secret and not any(len(_alphabet(one, False)) > 1 for one in secret):
            raise BadInput(f"the secret on line {number} has no letter or digit to replace")
        if secret:
            secrets.setdefault(secret, number)
    if not 0 < len(secrets) <= MOST:
        raise BadInput(f"there are {len(secrets):,} secrets, where there must be 1 to {MOST:,}")
    return secrets


def stand_ins(secrets: Iterable[str]) -> dict[str, str]:
    """Where one secret is part of another, as a password is of a URL, so is its stand-in."""
    ordered = sorted(secrets, key=len)
    taken, found = set(ordered), dict[str, str]()
    for secret in ordered:
        parts = {part: found[part] for part in found if part in secret}
        for _ in range(1000):
            drawn = _with_parts(_draw(secret), secret, parts)
            if drawn not in taken and _is_card(drawn) >= _is_card(secret):
                break
        taken.add(found.setdefault(secret, drawn))
    return found


def _draw(secret: str) -> str:
    is_hexadecimal = bool(re.fullmatch("[0-9a-f-]+|[0-9A-F-]+", secret))
    drawn = [_RANDOM.choice(_alphabet(one, is_hexadecimal)) for one in secret]
    if drawn[0] == "0" != secret[0]:  # A program that reads a number would drop it.
        drawn[0] = _RANDOM.choice(string.digits[1:])
    return "".join(drawn)


def _alphabet(character: str, is_hexadecimal: bool) -> str:
    """Marks that a parser may look for stay as they are."""
    letters = (
        ("abcdef", "ABCDEF") if is_hexadecimal else (string.ascii_lowercase, string.ascii_uppercase)
    )
    if "\x80" <= character <= "\xff":
        return _LATIN_1
    if not character.isascii():
        return _WIDE[len(character.encode()) - 2]
    return next((one for one in (string.digits, *letters, _SYMBOLS) if character in one), character)


def _with_parts(drawn: str, secret: str, parts: Mapping[str, str]) -> str:
    for part, stand_in in parts.items():
        for match in re.finditer(re.escape(part), secret):
            drawn = drawn[: match.start()] + stand_in + drawn[match.end() :]
    return drawn


def _is_card(text: str) -> bool:
    """Whether it passes Luhn's check, as the number of a payment card must."""
    if not re.fullmatch("(?:[0-9][ -]?){13,19}", text):
        return False
    digits = [int(one) for one in reversed(text) if one.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * one, 10)) for one in digits[1::2])) % 10 == 0

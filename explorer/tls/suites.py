"""The cipher suites whose records can be read, by their numbers in IANA's registry."""

from collections.abc import Callable
from typing import NamedTuple

from cryptography.hazmat.primitives.ciphers.aead import AESCCM, AESGCM, ChaCha20Poly1305

Aead = AESGCM | AESCCM | ChaCha20Poly1305


class Suite(NamedTuple):
    """How a key was agreed on does not matter here."""

    aead: Callable[[bytes], Aead] | None
    """None for AES in CBC mode."""
    key_size: int
    hash: str = "sha256"
    """For deriving keys."""
    mac: str = ""
    """For the records of CBC mode."""


_NUMBERS = {
    Suite(AESGCM, 16): (0x1301, 0x9C, 0x9E, 0xA2, 0xA8, 0xAA, 0xAC, 0xC02B, 0xC02F),
    Suite(AESGCM, 32, "sha384"): (0x1302, 0x9D, 0x9F, 0xA3, 0xA9, 0xAB, 0xAD, 0xC02C, 0xC030),
    Suite(ChaCha20Poly1305, 32): (0x1303, *range(0xCCA8, 0xCCAF)),
    Suite(AESCCM, 16): (0x1304, 0xC09C, 0xC09E, 0xC0AC),
    Suite(AESCCM, 32): (0xC09D, 0xC09F, 0xC0AD),
    Suite(None, 16, mac="sha1"): (0x2F, 0x32, 0x33, 0xC009, 0xC013),
    Suite(None, 32, mac="sha1"): (0x35, 0x38, 0x39, 0xC00A, 0xC014),
    Suite(None, 16, mac="sha256"): (0x3C, 0x40, 0x67, 0xC023, 0xC027),
    Suite(None, 32, mac="sha256"): (0x3D, 0x6A, 0x6B),
    Suite(None, 32, "sha384", "sha384"): (0xC024, 0xC028),
}
SUITES = {number: suite for suite, numbers in _NUMBERS.items() for number in numbers}
DIGEST_SIZES = {"": 0, "sha1": 20, "sha256": 32, "sha384": 48}

"""Reads the sizes that options take. `record` uses it, so it must import little."""

import re

from overdub.logfmt.errors import BadInput

_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}


def read_size(text: str, option: str) -> int:
    match = re.fullmatch(r"(\d{1,18}(?:\.\d+)?)([KMGT]?)(?:I?B)?", text.upper())
    number = int(float(match[1]) * _UNITS[match[2]]) if match else 0
    if not 0 < number < 2**63:
        raise BadInput(f"{option} takes a size such as 500K, 16M or 2G, not {text!r}")
    return number

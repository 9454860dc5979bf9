"""Regular expressions mean the same on every Python that overdub runs on."""

import re
from pathlib import Path


def test_no_group_is_repeated_possessively():
    """Before 3.11.5, as on Debian 12, such a group keeps part of a repeat that failed."""
    root = Path(__file__).parents[2]
    paths = [path for one in ("explorer", "logfmt", "tools") for path in (root / one).rglob("*.py")]
    assert paths and not [path for path in paths if re.search(r"\)[*+?]\+", path.read_text())]

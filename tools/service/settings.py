"""What the operator of a service decides."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from overdub.logfmt.errors import BadInput
from overdub.tools.recorder import parse_size


@dataclass(frozen=True)
class Limits:
    """What one job may use. Memory and disk are in bytes."""

    seconds: float
    memory: int
    disk: int


@dataclass(frozen=True)
class Settings:
    data: Path
    token: str = field(repr=False)
    limits: Limits
    max_upload: int
    slots: int
    """How many jobs run at once."""
    scheduler: str | None = None


def default_data() -> Path:
    base = os.environ.get("XDG_STATE_HOME", "")
    return Path(base if os.path.isabs(base) else os.path.expanduser("~/.local/state"), "overdub")


def read_size(text: str, option: str) -> int:
    try:
        return parse_size(text)
    except BadInput:
        raise BadInput(f"{option} takes a size such as 500K, 16M or 2G, not {text!r}") from None

"""What the operator of a service decides."""

import os
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class JobLimits:
    """What one job may use. Memory and disk are in bytes."""

    seconds: float
    memory: int
    disk: int


@dataclass(frozen=True)
class Settings:
    data: Path
    token: str = field(repr=False)
    limits: JobLimits
    max_upload: int
    slots: int
    """How many jobs run at once."""
    scheduler: str | None = None


def default_data() -> Path:
    base = os.environ.get("XDG_STATE_HOME", "")
    return Path(base if os.path.isabs(base) else os.path.expanduser("~/.local/state"), "overdub")

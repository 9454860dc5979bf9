"""Whether to try KVM. Inside another virtual machine it may open, and then run no guest."""

import os
from contextlib import suppress
from pathlib import Path

from overdub.tools.vm.build import cache

BOOT_SECONDS = 10
"""A guest boots in under a second where KVM works."""


def may_work() -> bool:
    return os.access("/dev/kvm", os.R_OK | os.W_OK) and not _mark().exists()


def note_failure() -> None:
    """Spare later guests the wait, until this machine restarts."""
    with suppress(OSError):
        _mark().parent.mkdir(parents=True, exist_ok=True)
        _mark().touch()


def _mark() -> Path:
    return cache() / "no-kvm" / Path("/proc/sys/kernel/random/boot_id").read_text().strip()

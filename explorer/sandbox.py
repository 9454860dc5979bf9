"""Starts the replayer in its sandbox."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Support:
    """Each field is None if that part works on this machine, and otherwise says why not."""

    namespaces: str | None
    overlayfs: str | None
    fuse: str | None


def probe() -> Support:
    raise NotImplementedError

"""Waits on recordings that are being made."""

import contextlib
import time

from harness import wait_until

import overdub


def beginning(path):
    """When the current window began, or 0."""
    with contextlib.suppress(overdub.OverdubError):
        facts = overdub.Recording(path).facts
        return facts.monotonic * facts.snapshot
    return 0


def await_window(path, meanwhile=lambda: None):
    """Wait until the recording begins at a snapshot that is taken from now on."""
    now = time.monotonic_ns()
    wait_until(lambda: (meanwhile(), beginning(path) > now)[1])

"""Replays with the build of tests/checked, which finds misuse of memory and counts its work.

With OVERDUB_TEST_CHECKED=1, every test that replays in its own process uses that build.
"""

import functools
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from overdub.explorer.host import native

ROOT = Path(__file__).parents[2]
ASKS_FOR_COST = 77
"""The exit status of a program whose replay is to be measured."""


@dataclass(frozen=True)
class Cost:
    accesses: int
    """To memory, by the replayer's code."""
    shared: int
    """Bytes of the arena that were ever used."""
    private: int
    """Bytes that the replayer mapped in the last process."""

    @classmethod
    def of(cls, replay):
        replay.require(replay.report.exit.replayed == ASKS_FOR_COST, "the program did not finish")
        (text,) = (text for text in replay.report.guesses if text.startswith("cost "))
        return cls(*map(int, text.split()[1:]))


@functools.cache
def make(target):
    """Build one of the programs of tests/checked."""
    path = f"build/checked/{target}"
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    subprocess.run(["make", "-s", jobs, "-f", "tests/checked/Makefile", path], cwd=ROOT, check=True)
    return ROOT / path


def substitute(patch, replayer):
    usual = native.program
    patch.setattr(
        native, "program", lambda name: replayer if name == "overdub-replayer" else usual(name)
    )


@pytest.fixture(autouse=bool(os.environ.get("OVERDUB_TEST_CHECKED")))
def checked(monkeypatch):
    substitute(monkeypatch, make("overdub-replayer"))

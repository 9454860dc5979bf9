"""Checks that calls in the replayer go only downwards, and that cycles stay small.

It reads the object files, so build them first. docs/architecture.md describes the layers.
"""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import networkx as nx

SOURCES = Path("kernel/user/replay")
OBJECTS = "build/engine" / SOURCES
LAYERS = [
    "base",
    "sched",
    "world/time",
    "world/objects",
    "world/fs",
    "world/io",
    "world/memory",
    "world/process",
    "world/rights",
    "syscalls",
    "align",
    "modes/exact",
    "modes/mutated",
    "modes/live",
    "modes/steady",
    "checkpoint",
    "main",
]
LARGEST_CYCLE = 8


def symbols(file: Path, kind: str) -> list[str]:
    """The global names that a file defines as functions ("T") or uses ("U")."""
    listing = subprocess.check_output(["nm", "-Pg", f"{OBJECTS / file}.o"], text=True)
    return [name for name, found, *_ in map(str.split, listing.splitlines()) if found == kind]


def faults() -> Iterator[str]:
    files = sorted(path.relative_to(SOURCES) for path in SOURCES.rglob("*.c"))
    if strays := [file for file in files if str(file.parent) not in LAYERS]:
        yield from (f"{file} is in no layer" for file in strays)
        return
    homes = {name: file for file in files for name in symbols(file, "T")}
    calls: nx.DiGraph[Path] = nx.DiGraph()
    for file in files:
        for name in filter(homes.__contains__, symbols(file, "U")):
            if LAYERS.index(str(homes[name].parent)) > LAYERS.index(str(file.parent)):
                yield f"{file} calls {name} in {homes[name]}, which is above it"
            else:
                calls.add_edge(file, homes[name])
    for cycle in nx.strongly_connected_components(calls):
        if len(cycle) > LARGEST_CYCLE:
            yield f"{len(cycle)} files call each other: {' '.join(map(str, sorted(cycle)))}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)

"""Catches each race in tests/programs/races, adds its prints, and prints a table of the results.

Usage: races.py [RECORDINGS [NAME...]]. A comment that starts with "+" is a line that the change
adds. The status is 1 if a race was lost in a replay whose thread order was said to be kept.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import overdub

SOURCES = Path(__file__).parents[1] / "tests/programs/races"
OVERDUB = Path(sys.executable).with_name("overdub")
ADDED = re.compile(r"^([ \t]*)(?://|# )\+ (.*\n)", re.MULTILINE)
COMPILERS = {
    ".c": ["gcc", "-O2", "-pthread"],
    ".cc": ["g++", "-O2", "-pthread"],
    ".rs": ["rustc", "-O"],
    ".go": ["go", "build"],
}
MAX_RUNS = 100
HEAD = """\
| Race | Fails alone | Fails under `--chaos` | Comes back with prints | Order `kept` | Lost, yet `kept` |
|---|---|---|---|---|---|"""  # noqa: E501


def build(source: Path, folder: Path, *, prints: bool) -> Path:
    folder.mkdir()
    copy = folder / source.name
    copy.write_text(ADDED.sub(r"\1\2" if prints else "", source.read_text()))
    if source.suffix not in COMPILERS:
        return copy
    subprocess.run([*COMPILERS[source.suffix], "-o", folder / "program", copy], check=True)
    return folder / "program"


def run(*command: str | Path) -> int:
    return subprocess.run(command, capture_output=True, timeout=120).returncode


def measure(source: Path, folder: Path, recordings: int) -> Counter[str]:
    plain = build(source, folder / "plain", prints=False)
    verbose = build(source, folder / "verbose", prints=True)
    command = [str(plain)] if source.suffix in COMPILERS else [sys.executable, "-S", str(plain)]
    changes = overdub.Changes.parse([f"{plain}={verbose}"])
    take, found = folder / "take", Counter[str]()
    while found["runs"] < MAX_RUNS and found["caught"] < recordings:
        found.update(runs=1, alone=run(*command) == 1)
        if run(OVERDUB, "record", "--chaos", "-o", take, "--", *command) == 1:
            report = overdub.replay(take, changes, timeout=120)
            back = report.exit.replayed == 1 and any(
                output.kind is overdub.Kind.STDOUT and output.same for output in report.outputs
            )
            kept = report.thread_order is overdub.ThreadOrder.KEPT
            found.update(caught=1, back=back, kept=kept, missed=kept and not back)
        shutil.rmtree(take)
    return found


def main(recordings: str = "20", *names: str) -> int:
    missed = 0
    print(HEAD)
    for source in sorted(SOURCES.glob("*.*"), key=lambda path: (path.suffix, path.name)):
        if names and source.name not in names:
            continue
        with tempfile.TemporaryDirectory() as folder:
            found = measure(source, Path(folder), int(recordings))
        cells = [f"{found[name]} of {found['runs']}" for name in ("alone", "caught")]
        cells += [f"{found[name]} of {found['caught']}" for name in ("back", "kept")]
        print(f"| `{source.name}` | {' | '.join(cells)} | {found['missed']} |", flush=True)
        missed += found["missed"]
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""Holds random sequences of calls, as the added part of a changed program, against native runs.

    python tests/support/sequences.py FIRST COUNT [MIX...]

runs COUNT seeds, shared among the mixes. programs/sequences has the operations. A sequence that
fails is cut down to the operations that it needs, and printed with the first result that differs.
"""

import contextlib
import itertools
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from harness import PROGRAMS, Studio, gcc

STREAMS = "descriptors,bytes,readiness"
MIXES = {
    "pipes": f"{STREAMS},pipes",
    "epoll": f"{STREAMS},pipes,unix_pairs,epoll",
    "pairs": f"{STREAMS},sockets,unix_pairs,pipes",
    "unix": f"{STREAMS},sockets,unix_names",
    "tcp": f"{STREAMS},sockets,tcp",
    "udp": f"{STREAMS},sockets,udp",
    "servers": f"{STREAMS},sockets,unix_names,tcp,udp,epoll",
    "locks": "descriptors,locks",
    "timers": "descriptors,readiness,timers",
    "signals": "descriptors,readiness,signals",
    "children": "descriptors,children",
    "traits": "traits",
    "inotify": "descriptors,readiness,files,inotify",
    "seals": "descriptors,seals",
}
"""The families of operations from which a sequence draws."""
BATCH = 100
LENGTH = 60
"""Operations in a sequence, as in main.c."""


class Isolated(Studio):
    """Each native run has a network of its own."""

    def __init__(self, folder, program):
        super().__init__(folder)
        self.program = program

    def run(self, *command, stdin=""):
        return super().run(self.program, "isolate", *command, stdin=stdin)


@dataclass(frozen=True)
class Failure:
    seed: int
    native: list
    replayed: list
    reason: str | None

    def __str__(self):
        pairs = list(itertools.zip_longest(self.native, self.replayed))
        same = list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
        lines = [f"          {line}" for line, _ in same]
        for native, replayed in pairs[len(same) : len(same) + 1]:
            lines += [f"Linux:    {native}", f"replay:   {replayed}"]
        return "\n".join([*lines, *filter(None, [self.reason])])


class Judge:
    def __init__(self, folder):
        self.folder = folder
        first, *rest = sorted((PROGRAMS / "sequences").glob("*.c"))
        self.program = gcc(first, folder / "sequences", "-O0", *rest)
        self.unsteady = []
        """The seeds that were left out, since two native runs of them disagree."""

    def failures(self, mix, first, count, left_out=0, save=True):
        """Return a Failure for each seed whose replay printed what Linux does not."""
        words = [MIXES[mix], first, count, left_out]
        native = self._native(words)
        with self._studio() as studio:
            take = studio.record(self.program, *words)
            saved = studio / "saved" if save else None
            replay = studio.replay(take.path, env=["CHANGED=1"], output=saved)
            reason = replay.report.reason
            if save and not reason:
                studio.replay_exactly(saved, replay.stdout)
        replayed = _by_seed(replay.stdout)
        wrong = [seed for seed in native if native[seed] != replayed[seed]]
        # A replay that got stuck never came to the later seeds.
        wrong = [seed for seed in wrong if seed == first or _has_ended(replayed[seed - 1])]
        again = self._native(words) if wrong else native
        self.unsteady += [seed for seed in wrong if native[seed] != again[seed]]
        found = [
            Failure(seed, native[seed], replayed[seed], reason)
            for seed in wrong
            if native[seed] == again[seed]
        ]
        return found or ([Failure(first, [], [], reason)] if reason else [])

    def shrink(self, mix, failure):
        """Return the failure with as few operations as still show one, and the command for it."""
        left_out, size = 0, LENGTH // 4
        while size:
            for start in reversed(range(0, LENGTH, size)):
                trial = left_out | ((1 << size) - 1) << start
                if trial == left_out:
                    continue
                if found := self.failures(mix, failure.seed, 1, trial, save=False):
                    left_out, failure = trial, found[0]
            size //= 3
        return f"{failure}\nfrom: sequences {MIXES[mix]} {failure.seed} 1 {left_out:#x}"

    def _native(self, words):
        with self._studio() as studio:
            run = studio.run("env", "CHANGED=1", self.program, *words)
        assert (run.status, run.stderr) == (0, "")
        return _by_seed(run.stdout)

    @contextlib.contextmanager
    def _studio(self):
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            yield Isolated(Path(folder), self.program)


def _by_seed(text):
    lines = defaultdict(list)
    for line in text.splitlines():
        lines[int(line.partition(".")[0])].append(line)
    return lines


def _has_ended(lines):
    return any(f".{LENGTH} status" in line for line in lines[-1:])


def main(first, count, *mixes):
    mixes = mixes or list(MIXES)
    share = -(-int(count) // len(mixes))
    failed = 0
    with tempfile.TemporaryDirectory() as folder:
        judge = Judge(Path(folder))
        for mix in mixes:
            end = int(first) + share
            failures = [
                failure
                for start in range(int(first), end, BATCH)
                for failure in judge.failures(mix, start, min(BATCH, end - start))
            ]
            print(f"{mix}: {len(failures)} of {share} fail", *(each.seed for each in failures))
            if failures:
                print(judge.shrink(mix, failures[0]))
            failed += len(failures)
    print(f"{failed} of {share * len(mixes)} fail; Linux itself varies in {len(judge.unsteady)}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

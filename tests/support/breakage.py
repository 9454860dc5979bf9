"""Breaks a server and a batch job, and checks overdub's verdict on each build against Linux's.

A seed picks the program and its mutation. witness.py runs the build natively, and `validate` runs
it against a recording of the original. A build that is broken natively must not pass.
"""

import argparse
import json
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import mutants
import witness
from harness import PATIENCE, PROGRAMS
from lockstep import SCHEDULES

import overdub
from overdub.tools.recording.recorder import Request, drain_command

TIMEOUT = 10
"""Seconds for a replay, which takes a few tenths unless the build spins."""

FALSE_PASS, FALSE_ALARM, UNDECIDED = "false pass", "false alarm", "harmless but undecided"
CAUGHT, DOUBTED, PASSED = "broken and caught", "broken and undecided", "harmless and passed"
RACY = "racy or spinning"
"""Natively it depends on the schedule, or works but never rests. No verdict is wrong for it."""


@dataclass(frozen=True)
class Trial:
    seed: int
    program: str
    mutations: list[str]
    finding: str
    damage: list[str]
    """What the native run did differently."""
    result: overdub.Result

    def __str__(self):
        differences = [f"{each.kind} {each.name}" for each in self.result.differences]
        why = self.result.reason or ", ".join(differences) or self.result.verdict
        lines = [
            f"seed {self.seed}, {self.program}: {self.finding}",
            *self.mutations,
            *(f"natively, {line:.200}" for line in self.damage[:3] or ["it does the same"]),
            f"overdub: {self.result.outcome}: {why!s:.300}",
            f"repeat it with: {shlex.join([sys.executable, __file__, str(self.seed), '1'])}",
        ]
        return "\n    ".join(lines)


class Subject:
    """One of the programs, with its original build's native run and recording."""

    def __init__(self, name, folder):
        self.name, self.folder = name, folder / name
        self.folder.mkdir()
        self.source = (PROGRAMS / f"breakable_{name}.c").read_text()
        self.mutations = mutants.mutations_of(self.source)
        self.original = self.build(self.source, "original")
        self.expected = self.run(self.original, SCHEDULES[0])["seen"]

    def build(self, source, name):
        target = self.folder / name
        target.with_suffix(".c").write_text(source)
        # Zeroed variables keep a build that skips a call from depending on what the stack held.
        flags = ["-w", "-D_GNU_SOURCE", "-pthread", "-ftrivial-auto-var-init=zero", f"-I{PROGRAMS}"]
        subprocess.run(["gcc", *flags, target.with_suffix(".c"), "-o", target], check=True)
        return target

    def run(self, build, schedule):
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            return self._witness([build], folder, schedule=schedule)

    @cached_property
    def recording(self):
        path = self.folder / "recording"
        command = drain_command(Request([str(self.original)]), path)
        found = self._witness(command, self.folder / "recorded", expected=self.expected)
        assert not self.damage(found["seen"]), "the recorded run differs from the native one"
        return path

    def _witness(self, command, folder, **how):
        job = {"program": self.name, "command": command, "folder": folder, **how}
        text = json.dumps(job, default=str).encode()
        return json.loads(subprocess.check_output(witness.COMMAND, input=text, timeout=PATIENCE))

    def damage(self, seen):
        return [
            f"{name} is {seen.get(name, 'missing')}, not {self.expected.get(name, 'missing')}"
            for name in self.expected | seen
            if seen.get(name) != self.expected.get(name)
        ]

    def validate(self, build):
        changes = overdub.Changes.parse([f"{self.original}={build}"])
        return overdub.validate(self.recording, [changes], timeout=TIMEOUT)

    def judge(self, build):
        """Return the finding, the native damage and overdub's result."""
        validation = self.validate(build)
        [result] = validation
        # One schedule is enough to bear overdub out. It takes all of them to prove it wrong.
        for schedule in SCHEDULES:
            native = self.run(build, schedule)
            damage = self.damage(native["seen"])
            if bool(damage) != validation.passed:
                undecided = result.outcome is overdub.Outcome.UNDECIDED
                agreed = PASSED if validation.passed else DOUBTED if undecided else CAUGHT
                return agreed if schedule == SCHEDULES[0] else RACY, damage, result
            if native["has_spun"] and not damage:
                return RACY, damage, result
        if damage:
            return FALSE_PASS, damage, result
        undecided = result.outcome is overdub.Outcome.UNDECIDED
        return UNDECIDED if undecided else FALSE_ALARM, damage, result


class Campaign:
    def __init__(self, folder):
        self.subjects = [Subject(name, folder) for name in ("server", "batch")]

    def mutant(self, seed):
        """Return the subject that a seed picks, and its mutations."""
        subject = self.subjects[seed % len(self.subjects)]
        return subject, mutants.pick(subject.mutations, random.Random(seed))

    def trial(self, seed):
        subject, mutations = self.mutant(seed)
        build = subject.build(mutants.apply(subject.source, mutations), "candidate")
        described = [each.describe(subject.source) for each in mutations]
        return Trial(seed, subject.name, described, *subject.judge(build))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, help="how many seeds; with 1, its files are kept")
    arguments = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="overdub-breakage-"))
    campaign, tally = Campaign(folder), Counter()
    for seed in range(arguments.first, arguments.first + arguments.count):
        trial = campaign.trial(seed)
        tally[trial.finding] += 1
        if trial.finding in (FALSE_PASS, FALSE_ALARM, UNDECIDED) or arguments.count == 1:
            print(trial, flush=True)
    for finding in (CAUGHT, DOUBTED, FALSE_PASS, PASSED, UNDECIDED, FALSE_ALARM, RACY):
        print(f"{tally[finding]:5} {finding}")
    if arguments.count == 1:
        kept = folder / trial.program
        print(f"overdub validate {kept}/recording --swap {kept}/original={kept}/candidate")
    else:
        shutil.rmtree(folder)
    return 1 if tally[FALSE_PASS] else 0


if __name__ == "__main__":
    sys.exit(main())

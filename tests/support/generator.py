"""Generates concurrent C programs from seeds, and checks that replay keeps their results.

    python tests/support/generator.py FIRST COUNT

A program is drawn as one sequence of steps, which is then dealt out to its tasks. A step waits
only for earlier ones, and each route has one receiver. So the earliest unfinished step can always
go on, and the program ends under any schedule. programs/steps.h has the steps themselves.
"""

import argparse
import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from harness import Compiler, Studio, gcc

import overdub

MAX_TASKS = 6
MEMORIES = ("PRIVATE", "ANONYMOUS", "MAPPED_FILE", "POSIX", "SYSTEM_V")
ROUTES = ("PIPE", "STREAM", "DATAGRAM", "EVENT", "SEMAPHORE", "SHARED_CONDITION", "SIGNAL")


@dataclass
class Task:
    number: int
    process: int
    statements: list[str] = field(default_factory=list)


class Program:
    """The program of one seed. Each seed favours other steps, so that rare mixtures come up."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.tasks = [Task(0, 0)]
        self.unreceived = []
        self.memories = self._some(MEMORIES)
        self.routes = self._some(ROUTES)
        self.kinds = self._some(("THREAD", "PROCESS"))
        self.chaos = self.random.random() < 0.3
        self.changed_level = self.random.choice(("-O2", "-O2", "-O0"))
        optional = (self._lock, self._send, self._share, self._interrupt, self._time)
        steps = [self._race, self._receive, *self._some(optional)]
        length = self.random.randint(30, 150)
        spawns = {0, *self.random.sample(range(length // 2), self.random.randrange(MAX_TASKS - 1))}
        for index in range(length):
            step = self._spawn if index in spawns else self.random.choice(steps)
            step(self.random.choice(self.tasks))
        while self.unreceived:
            self._receive(None)
        self.print_seed = self.random.random()

    def source(self, prints=False):
        places = random.Random(self.print_seed)
        lines = ['#include "steps.h"', "", "static __thread unsigned long value;"]
        for task in self.tasks:
            lines += ["", f"static void task_{task.number}(void)", "{"]
            for index, statement in enumerate(task.statements):
                if prints and (index == 0 or places.random() < 0.3):
                    lines.append("\ttrace(__LINE__);")
                lines.append(f"\t{statement};")
            lines += ["\tobserve(value);", "}"]
        names = ", ".join(f"task_{task.number}" for task in self.tasks)
        lines += ["", f"void (*const tasks[])(void) = {{ {names} }};"]
        return "\n".join([*lines, f"const int task_count = {len(self.tasks)};", ""])

    def _some(self, choices):
        return self.random.sample(choices, self.random.randint(1, len(choices)))

    def _spawn(self, parent):
        number, kind = len(self.tasks), self.random.choice(self.kinds)
        self.tasks.append(Task(number, parent.process if kind == "THREAD" else number))
        parent.statements.append(f"spawn({number}, {kind})")

    def _update(self, task, memory):
        pause = self.random.choice(([], ["yield()"], [f"nap({self.random.randint(1, 200)})"]))
        store = f"*counter({memory}) = value * 31 + {task.number + 1}"
        return [f"value = *counter({memory})", *pause, store, "observe(value)"]

    def _race(self, task):
        task.statements += self._update(task, self.random.choice(self.memories))

    def _lock(self, task):
        memory = self.random.choice(self.memories)
        task.statements += [f"lock({memory})", *self._update(task, memory), f"unlock({memory})"]

    def _send(self, task):
        receiver = self.random.choice(self.tasks)
        private = ["PRIVATE_CONDITION"] if receiver.process == task.process else []
        route = self.random.choice(self.routes + private)
        task.statements.append(f"send_to({receiver.number}, {route})")
        self.unreceived.append((receiver, route))

    def _receive(self, _task):
        if self.unreceived:
            receiver, route = self.unreceived.pop(self.random.randrange(len(self.unreceived)))
            receiver.statements.append(f"receive({route})")

    def _share(self, task):
        task.statements.append(self.random.choice(("offer()", "grab()", "append()", "measure()")))

    def _interrupt(self, task):
        task.statements.append(f"interrupt({self.random.choice(self.tasks).number})")

    def _time(self, task):
        delay = self.random.randint(1, 500)
        timed = [f"{step}({delay})" for step in ("arm_timer", "await_timer", "nap")]
        task.statements.append(self.random.choice([*timed, "read_clock()"]))


def build_program(studio, build, name, source, level="-O2"):
    steps = build("steps.c", "-c", level)
    return gcc(studio.write(f"{name}.c", source), studio / name, level, steps)


def check_seed(studio, build, seed):
    """Raise AssertionError unless the program replays exactly, and alike with added prints."""
    program = Program(seed)
    plain = build_program(studio, build, "plain", program.source())
    take = studio.record(plain, chaos=program.chaos)
    studio.replay_exactly(take.path, take.stdout, times=2)

    source = program.source(prints=True)
    verbose = build_program(studio, build, "verbose", source, program.changed_level)
    replay = studio.mutate(take.path, swap=[f"{plain}={verbose}"], only=["stdout"])
    replay.require(
        len(replay.stderr.splitlines()) == source.count("trace("), "some added prints are missing"
    )
    replay.require(replay.report.exit.replayed == 0, "added prints made the program fail")
    if not take.was_stopped:
        replay.require(replay.stdout == take.stdout, "added prints changed the result")
        replay.require(replay.verdict == "same-output", "the same result has the wrong verdict")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, help="how many seeds to check")
    arguments = parser.parse_args()
    root = Path(tempfile.mkdtemp(prefix="overdub-seeds-"))
    build, tally = Compiler(root), Counter()
    for seed in range(arguments.first, arguments.first + arguments.count):
        folder = root / f"seed-{seed}"
        folder.mkdir()
        try:
            check_seed(Studio(folder), build, seed)
        except (AssertionError, overdub.OverdubError, subprocess.TimeoutExpired) as error:
            print(f"seed {seed}: {error}\nkept in {folder}\n", flush=True)
            tally["failed"] += 1
        else:
            shutil.rmtree(folder)
            tally["passed"] += 1
    print(f"{tally['passed']} seeds passed, {tally['failed']} failed")
    if not tally["failed"]:
        shutil.rmtree(root)
    return 1 if tally["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())

"""Fuzzes the replayer, in its sandbox and in the build of tests/checked. `make fuzz` runs this.

Each input is a real recording with something changed: either its events, which the planner then
lays out, or the plan that it made of them. Any verdict or refusal will do, but no internal error,
no hang, and no change to a file outside. After a failure, the input is in build/fuzz/replay.
"""

import argparse
import os
import random
import shutil
import struct
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
from checked_engine import make, substitute
from harness import Compiler, Studio
from mutations import change_log, log_of, number, parts_of

import overdub
from overdub.abi import Structure
from overdub.abi import plan as abi
from overdub.explorer.engine import driver
from overdub.logfmt import BadInput

FOLDER = Path("build/fuzz/replay").absolute()
SEEDS = {
    "processes.c": "wait_for_any pidfd vfork_shares_memory fork_from_a_thread daemon",
    "threads.c": "timed_wait main_exits_first cancel robust_mutex_of_a_killed_process",
    "signals.c": "nested_handlers caught_faults signalfd posix_timer timerfd broken_pipe",
    "descriptors.c": "poll select epoll fifo passed_descriptors sendfile splice_and_copy mmsg "
    "connection_inside file_lock directory",
    "memory.c": "memfd system_v private_mapping remap_and_discard",
}
PATIENCE = 10
"""Seconds. The checked replayer gives up a loop of its own sooner."""
BUGS = "internal error", "without a result", "a process of the replay died", "have vanished"


class Seed:
    def __init__(self, take):
        self.path = take.path
        self.parts = parts_of((take.path / "log").read_bytes())


def record_seeds(folder):
    build, studio = Compiler(folder), Studio(folder)
    programs = {source: build(source, "-static") for source in SEEDS}
    takes = [studio.record(programs[src], name) for src in SEEDS for name in SEEDS[src].split()]
    return list(map(Seed, takes))


def change_events(chance, parts):
    for _ in range(chance.choice([1, 1, 2, 4])):
        parts = change_log(chance, parts)
    return parts


def structures_in(plan):
    """Return where the planner's own structures lie, in groups."""
    header, steps, links = abi.Plan.unpack(plan), [], []
    at = 8 * header.first_step
    while at < 8 * header.end_step:
        steps.append((abi.Step, at))
        count = abi.Step.unpack(plan, at).link_count
        at += abi.Step.SIZE + int.from_bytes(plan[at + abi.Step.SIZE :][:4], "little")
        links += [(abi.Link, at + abi.Link.SIZE * index) for index in range(count)]
        at += abi.Link.SIZE * count
    sections = {
        abi.PlanTask: header.tasks,
        abi.PlanObject: header.objects,
        abi.PlanKey: header.keys,
    }
    tables = [
        [(kind, section.offset + kind.SIZE * index) for index in range(section.count)]
        for kind, section in sections.items()
    ]
    tables[-1] = [(kind, at) for kind, at in tables[-1] if kind.unpack(plan, at).key]
    return [[(abi.Plan, 0)], steps, steps, steps, links, *tables, tables[1]]


def change_field(chance, value, others):
    """A value that a like structure has gets past more checks than a random one."""
    name = chance.choice([name for name in value.__slots__ if name != "facts"])
    old = getattr(value, name)
    if isinstance(old, Structure):
        return value.replace(**{name: change_field(chance, old, [old])})
    choices = [getattr(chance.choice(others), name), number(chance), old + chance.randint(-2, 2)]
    bits = 8 * struct.calcsize(value.FIELDS[name][1])
    return value.replace(**{name: chance.choices(choices, [3, 1, 1])[0] % 2 ** (bits - 1)})


def change_plan(chance, plan):
    groups, plan = structures_in(plan), bytearray(plan)
    for _ in range(chance.choice([1, 1, 2, 4])):
        group = chance.choice(groups)
        kind, at = chance.choice(group)
        others = [kind.unpack(plan, other) for _, other in chance.choices(group, k=4)]
        plan[at : at + kind.SIZE] = change_field(chance, kind.unpack(plan, at), others).pack()
    return bytes(plan)


def planner_that_errs(chance):
    """The explorer keeps a sound plan. The replayer opens its own by name, and gets the other."""
    build_plan = driver.build_plan

    def build(recording, fd, progress):
        plan, path = build_plan(recording, fd, progress), Path(os.readlink(f"/proc/self/fd/{fd}"))
        changed = change_plan(chance, path.read_bytes())
        (FOLDER / "plan").write_bytes(changed)
        path.unlink()
        path.write_bytes(changed)
        return plan

    return build


def runs_below(pid):
    """Whether a descendant of the process is running, or ready to."""
    with suppress(FileNotFoundError, ProcessLookupError):
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            state = Path(f"/proc/{child}/stat").read_text().rpartition(") ")[2][0]
            if state == "R" or runs_below(child):
                return True
    return False


def outcome_of(path, changed):
    """Return what came of a replay, in a word. Raises AssertionError for a bug."""
    looks = []

    def look(*_):
        looks.append(runs_below(os.getpid()))

    try:
        changes = overdub.Changes.parse((), ["UNUSED=1"] * changed, ())
        report = overdub.replay(overdub.Recording(path), changes, timeout=PATIENCE, progress=look)
    except BadInput:
        return "refused"
    reason = report.reason or ""
    assert not any(bug in reason for bug in BUGS), reason
    if "timed out" in reason:
        assert any(looks[len(looks) // 2 :]), "its processes wait for each other"
        return "the program loops"
    return "damaged plan" if "plan of the replay" in reason else str(report.verdict)


def state_of(folder):
    return {path: (path.lstat().st_size, path.lstat().st_ctime_ns) for path in folder.rglob("*")}


def try_input(seeds, chance):
    seed, path = chance.choice(seeds), FOLDER / "recording"
    shutil.rmtree(path, ignore_errors=True)
    shutil.copytree(seed.path, path, copy_function=shutil.copyfile)
    with pytest.MonkeyPatch.context() as patch:
        if chance.random() < 0.5:
            (path / "log").write_bytes(log_of(change_events(chance, seed.parts)))
        else:
            patch.setattr(driver, "build_plan", planner_that_errs(chance))
        return outcome_of(path, changed=chance.random() < 0.6)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="of the first input")
    parser.add_argument("--inputs", type=int, default=300)
    parser.add_argument("--keep-going", action="store_true", help="list every failure")
    options = parser.parse_args()

    substitute(pytest.MonkeyPatch(), make("overdub-replayer"))
    shutil.rmtree(FOLDER, ignore_errors=True)
    (outside := FOLDER / "seeds").mkdir(parents=True)
    seeds = record_seeds(outside)
    state, outcomes = state_of(outside), Counter()
    for seed in range(options.seed, options.seed + options.inputs):
        try:
            outcomes[try_input(seeds, random.Random(seed))] += 1
            assert state_of(outside) == state, "a file outside the sandbox has changed"
        except Exception as error:
            if not options.keep_going:
                error.add_note(f"repeat it with --seed {seed} --inputs 1")
                raise
            print(f"seed {seed}: {error!r}", flush=True)
            outcomes["failed"] += 1
    print("replays:", ", ".join(f"{count:,} {what}" for what, count in outcomes.most_common()))
    assert options.inputs < 100 or {"identical", "inconclusive", "damaged plan"} <= set(outcomes)
    return bool(outcomes["failed"])


if __name__ == "__main__":
    sys.exit(main())

"""Runs a list of calls against a list of events, with the replayer's own policy.

Which events a call may stand for, and at what cost, comes from align/candidates.c. This only
describes the calls to it, and moves through the two lists.

`python tests/support/model_engine.py` prints the table in docs/search.md.
"""

import ctypes
import functools
import random
import subprocess
import tempfile
import zlib
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from overdub.abi.divergence import CallSummary, CallTraits, Divergence, EventSummary, EventTraits
from overdub.abi.tuning import COST_EDIT, COST_MATCH, COST_REPLACEMENT, FEW
from overdub.explorer.model.report import EventCounts
from overdub.explorer.search.divergence import cost
from overdub.explorer.search.search import RunEnd, search

READ, WRITE, OPEN, STAT, CLOCK = 0, 1, 2, 4, 228

_ROOT = Path(__file__).parents[2]
_NEXT = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_void_p)


@functools.cache
def _policy():
    """The link fails if the policy needs anything outside its file."""
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/candidates.so"
        source = _ROOT / "kernel/user/replay/align/candidates.c"
        flags = ["-O2", "-shared", "-fPIC", "-nostdlib", "-fno-stack-protector", "-Wl,-z,defs"]
        subprocess.run(["gcc", *flags, f"-I{_ROOT}", source, "-o", library], check=True)
        return ctypes.CDLL(library)


def _window(events):
    """An od_window over some EventSummaries."""
    remaining = iter(events)

    def describe(_, place):
        event = next(remaining, None)
        if event is not None:
            ctypes.memmove(place, event.pack(), EventSummary.SIZE)
        return event is not None

    return ctypes.pointer(_NEXT(describe))


def find_candidates(call, events, context=0):
    """Return the Divergence for a CallSummary."""
    buffer = ctypes.create_string_buffer(Divergence(call=call).pack(), Divergence.SIZE)
    _policy().od_find_candidates(buffer, _window(events), ctypes.c_uint64(context << 40))
    return Divergence.unpack(buffer.raw)


@dataclass(frozen=True)
class Call:
    number: int
    target: str = ""
    contents: str = ""

    @functools.cached_property
    def key(self):
        return zlib.crc32(f"{self.number} {self.target}".encode())


class Engine:
    """Runs `program` against `log`. Its result is the pairs of their indexes that it aligned.

    It is stuck if it adds a call that is in `vital`.
    """

    def __init__(self, log, program, vital=()):
        self.log, self.program, self.vital = log, program, vital
        self.occurrences = Counter(event.key for event in log)
        self.last = {event.key: index for index, event in enumerate(log)}

    def __call__(self, advisor):
        self.advisor, self.rules, self.next, self.added = advisor, {}, 0, []
        self.counts, self.deleted, self.echoes, pairs = Counter(), range(0), 0, []
        for index, call in enumerate(self.program):
            at_hand = self.log[self.next : self.next + 1] == [call]
            position = self.next if at_hand else self.decide(call)
            if position == "abandoned" or (position is None and call in self.vital):
                return RunEnd(pairs, EventCounts(**self.counts), finished=False)
            if position is None:
                self.add(call)
            else:
                self.take(call, position)
                pairs.append((position, index))
        self.counts["deleted"] += len(self.log) - self.next
        return RunEnd(pairs, EventCounts(**self.counts), finished=True)

    def add(self, call):
        self.counts["added"] += 1
        self.added.append(call.key)
        if echo := _policy().od_find_echo(_window(self.events(call, self.deleted))):
            self.deleted, self.echoes = range(echo, self.deleted.stop), self.echoes + 1
            if self.echoes == FEW:
                self.advisor.regret(self.deleter)

    def take(self, call, position):
        self.counts["deleted"] += position - self.next
        self.counts["matched" if self.log[position] == call else "replaced"] += 1
        self.next, self.added = position + 1, []

    def decide(self, call):
        """Return the index of the event to take, or None to add the call."""
        ahead = range(self.next, self.last.get(call.key, -1) + 1)
        if not ahead:
            return None
        expected = self.log[self.next].number
        divergence = find_candidates(self.summary(call), self.events(call, ahead), expected)
        value = self.rules.get(divergence.signature) if divergence.candidate_count else 0
        if value is None:
            reply = self.advisor.decide(divergence, EventCounts(**self.counts))
            if reply is None:
                return "abandoned"
            value = reply.value
            if reply.rule:
                self.rules[divergence.signature] = value
        if not 0 < value <= divergence.candidate_count:
            return None
        index = divergence.candidates[value - 1].position - 1
        if index - self.next >= FEW:
            self.deleted, self.deleter = range(self.next, index), divergence.signature
            self.echoes = 0
        return index

    def summary(self, call):
        occurrences = self.occurrences[call.key]
        if call.number in (OPEN, STAT):
            traits = CallTraits.DISTINCT if occurrences <= FEW else 0
        elif call.number == WRITE:
            traits = CallTraits.DISTINCT if len(call.contents) > FEW else 0
        else:
            traits = CallTraits.WOULD_WAIT if call.number == READ else CallTraits.READS_CLOCK
        newest = tuple(reversed(self.added[-FEW:]))
        return CallSummary(1, call.number, traits, occurrences, len(self.added), newest)

    def events(self, call, indexes):
        """Positions count from 1."""
        for index in indexes:
            event = self.log[index]
            traits = EventTraits.ALIKE * (event.key == call.key)
            traits |= EventTraits.SAME * (event == call)
            traits |= EventTraits.AWAITED * (event.number == READ)
            yield EventSummary(index + 1, event.key, traits)


def optimum(log, program):
    """The cost of the cheapest of all alignments."""
    row = [COST_EDIT * count for count in range(len(program) + 1)]
    for event in log:
        above, row = row, [row[0] + COST_EDIT]
        for index, call in enumerate(program):
            costs = [above[index + 1] + COST_EDIT, row[index] + COST_EDIT]
            if event.key == call.key:
                costs.append(above[index] + (COST_MATCH if event == call else COST_REPLACEMENT))
            row.append(min(costs))
    return row[-1]


def random_call(chance):
    return chance.choice(
        [
            Call(CLOCK),
            Call(WRITE, "log", f"line {chance.randrange(1000)}"),
            Call(WRITE, "socket", chance.choice(["ok", "no", str(chance.randrange(1000))])),
            Call(STAT, f"file {chance.randrange(4)}"),
            Call(OPEN, f"file {chance.randrange(30)}"),
        ]
    )


def planted(seed, edits):
    """Return a log of 60 events, and a program that differs from it by `edits` edits."""
    chance = random.Random(seed)
    log = [Call(READ, "socket") if n % 10 == 0 else random_call(chance) for n in range(60)]
    program = list(log)
    for _ in range(edits):
        at, length = chance.randrange(len(program)), chance.randint(1, 3)
        kind = chance.choice(["add", "delete", "change"])
        if kind == "add":
            program[at:at] = [random_call(chance) for _ in range(length)]
        elif kind == "delete":
            program[at : at + length] = [c for c in program[at : at + length] if c.number == READ]
        elif writes := [n for n, call in enumerate(program) if call.number == WRITE]:
            at = chance.choice(writes)
            program[at] = replace(program[at], contents="changed")
    return log, program


def measure(edits, seeds):
    """Return the share of optimal results, the mean and worst excess, and the mean runs."""
    excesses, runs = [], 0
    for seed in range(seeds):
        log, program = planted(seed, edits)
        found = search(Engine(log, program))
        best = optimum(log, program)
        excesses.append((cost(found.outcome.counts) - best) / -best)
        runs += found.statistics["runs"]
    return excesses.count(0) / seeds, sum(excesses) / seeds, max(excesses), runs / seeds


if __name__ == "__main__":
    for edits in (1, 3, 6, 12):
        print("| {} | {:.1%} | {:.2%} | {:.0%} | {:.2f} |".format(edits, *measure(edits, 1000)))

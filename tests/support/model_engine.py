"""A model of the replayer for one task, and planted edits to try the search on.

`python tests/support/model_engine.py` prints the table in docs/search.md.
"""

import random
from collections import Counter
from dataclasses import dataclass, replace

from overdub.explorer.model.report import EventCounts
from overdub.explorer.search.divergence import EDIT, MATCH, REPLACEMENT, WOULD_WAIT, cost
from overdub.explorer.search.search import Divergence, Match, RunEnd, search

READ, WRITE, OPEN, STAT, CLOCK = 0, 1, 2, 4, 228


@dataclass(frozen=True)
class Call:
    number: int
    target: str = ""
    contents: str = ""

    @property
    def key(self):
        return self.number, self.target


def rounded(number):
    return number if number < 4 else 2 ** number.bit_length()


class Engine:
    """Runs `program` against `log`. Its result is the pairs of their indexes that it aligned.

    It is stuck if it adds a call that is in `vital`.
    """

    def __init__(self, log, program, vital=()):
        self.log, self.program, self.vital = log, program, vital
        self.frequency = Counter(log)

    def __call__(self, advisor):
        self.advisor, self.rules, self.next, self.added = advisor, {}, 0, []
        self.counts, self.passed, pairs = Counter(), {}, []
        for index, call in enumerate(self.program):
            if self.log[self.next : self.next + 1] == [call]:
                position, signature = self.next, None
            else:
                position, signature = self.diverge(call)
            if position == "abandoned" or (position is None and call in self.vital):
                return RunEnd(pairs, EventCounts(**self.counts), finished=False)
            if position is None:
                self.add(call)
            else:
                self.take(call, position, signature)
                pairs.append((position, index))
        self.counts["deleted"] += len(self.log) - self.next
        return RunEnd(pairs, EventCounts(**self.counts), finished=True)

    def add(self, call):
        if signature := self.passed.pop(call, None):
            self.advisor.regret(signature)
        self.counts["added"] += 1
        self.added.append(call)

    def take(self, call, position, signature):
        same = self.log[position] == call
        lost = self.log[self.next : position + (not same)]
        self.passed = dict.fromkeys(lost, signature)
        self.counts["deleted"] += position - self.next
        self.counts["matched" if same else "replaced"] += 1
        self.next, self.added = position + 1, []

    def diverge(self, call):
        """Return the position to take, or None to add the call, and the signature."""
        positions = self.positions(call)
        if not positions:
            return None, None
        candidates = tuple(self.candidate(call, position) for position in positions)
        flags = WOULD_WAIT if call.number == READ else 0
        shapes = [replace(c, distance=rounded(c.distance)) for c in candidates]
        expected = self.log[self.next].number
        signature = hash((call.number, expected, flags, rounded(len(self.added)), *shapes))
        value = self.rules.get(signature)
        if value is None:
            divergence = Divergence(signature, 1, call.number, flags, len(self.added), candidates)
            decision = self.advisor.decide(divergence, EventCounts(**self.counts))
            if decision is None:
                return "abandoned", signature
            value = decision.value
            if decision.rule:
                self.rules[signature] = value
        return (positions[value - 1] if value else None), signature

    def positions(self, call):
        """The nearest event with the call's key, and the nearest exact ones."""
        ahead = range(self.next, min(len(self.log), self.next + 200))
        alike = [position for position in ahead if self.log[position].key == call.key]
        exact = [position for position in alike if self.log[position] == call]
        return sorted({*alike[:1], *exact[:3]})

    def candidate(self, call, position):
        skipped = self.log[self.next : position]
        exact = self.log[position] == call
        run = 0
        while run < min(len(skipped), len(self.added)) and skipped[~run] == self.added[~run]:
            run += 1
        inputs = sum(event.number == READ for event in skipped)
        distinct = exact and call.number != CLOCK and self.frequency[call] <= 2
        return Match(len(skipped), inputs, 0, exact, distinct, run)


def optimum(log, program):
    """The cost of the cheapest of all alignments."""
    row = [EDIT * count for count in range(len(program) + 1)]
    for event in log:
        above, row = row, [row[0] + EDIT]
        for index, call in enumerate(program):
            costs = [above[index + 1] + EDIT, row[index] + EDIT]
            if event.key == call.key:
                costs.append(above[index] + (MATCH if event == call else REPLACEMENT))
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

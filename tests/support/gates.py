"""Gates fresh recordings of a service, each against a harmless change and a planted bug.

A seed picks the stack, the traffic and both changes. Each changed build also runs natively, where
its answers and the database's contents show whether it is what it is said to be. Each seed's
result is saved, and a seed that has one is not run again, so several processes can share a run.
"""

import argparse
import fcntl
import json
import os
import shlex
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import gate_workload as workload
from gate_stacks import STACKS, mariadb

import overdub
from overdub import Changes, Comparison, Swap, Verdict
from overdub.tools.bench.servers import free_port
from scenarios.framework import Stage, check

HARMLESS = ("log", "refactor", "pool", "upgrade")
BUGS = (
    ("wrong-field", "log"),
    ("wrong-time", "log"),
    ("wrong-count", "pool"),
    ("wrong-id",),
    ("wrong-write", "log"),
    ("wrong-written-time", "upgrade"),
    ("dropped-write",),
    ("moved-read",),
    ("wrong-field",),
)
"""Most hide behind a harmless change."""
ROUND = ("java", "go", "rust", "node", "go", "rust", "python", "go", "rust", "go")
"""The stacks that cost less come more often."""
TIMEOUT = 600

PASSED, UNDECIDED, FALSE_ALARM = "harmless and passed", "harmless but undecided", "false alarm"
CAUGHT, DOUBTED, FALSE_PASS = "bug caught", "bug undecided", "false pass"
FINDINGS = (PASSED, UNDECIDED, FALSE_ALARM, CAUGHT, DOUBTED, FALSE_PASS)


def plan(seed):
    """Return the stack, and the changes of its harmless build and of its broken one."""
    rounds, place = divmod(seed, len(ROUND))
    name = ROUND[place]
    turn = rounds * ROUND.count(name) + ROUND[:place].count(name)
    [stack] = (one for one in STACKS if one.name == name)
    return stack, (HARMLESS[turn % len(HARMLESS)],), BUGS[turn % len(BUGS)]


class Campaign:
    def __init__(self, folder, resources):
        self._folder, self._resources, self._databases = folder, resources, {}

    def trial(self, seed, folder):
        stack, harmless, bug = plan(seed)
        original, recording = stack.build(), folder / "recording"
        recorder = ["overdub", "record", "-o", recording, "--"]
        recorded = self._run(stack, original, seed, folder, recorder)
        gates = []
        for changes in (harmless, bug):
            build = stack.build(*changes)
            is_broken = self._run(stack, build, seed, folder, []) != recorded
            check(is_broken == (changes is bug), f"seed {seed}: natively, {changes} is mislabelled")
            # An added log line is a difference in stdout, and would hide a bug's false pass.
            only = ["sockets"] if is_broken or "log" in changes else []
            gates.append(_gate(recording, Swap(original, build), only, is_broken))
            gates[-1]["changes"] = changes
        return {"stack": stack.name, "gates": gates}

    def _run(self, stack, build, seed, folder, launcher):
        database, cursor = self._database(stack.database)
        workload.fill(cursor, "datetime(3)" if stack.database is mariadb else "timestamptz")
        stage = Stage(folder, free_port(), launcher, Changes())
        with stage.serve(stack.command_in(build), {"PORT": stage.port, "DATABASE_PORT": database}):
            seen = workload.visit(stage.port, seed)
        return seen, workload.contents(cursor), stage.status

    def _database(self, server):
        if server not in self._databases:
            port = free_port()
            cursor = self._resources.enter_context(server(self._folder, port))
            self._databases[server] = port, cursor
        return self._databases[server]


def _gate(recording, swap, only, is_broken):
    (cache := recording.with_name("cache")).mkdir(exist_ok=True)
    changes, comparison = Changes((swap,)), Comparison.parse(only, [])
    report = overdub.replay(recording, changes, comparison, timeout=TIMEOUT, cache=cache)
    findings = {
        Verdict.DIFFERENT_OUTPUT: (FALSE_ALARM, CAUGHT),
        Verdict.INCONCLUSIVE: (UNDECIDED, DOUBTED),
    }
    differing = [one.name for one in report.outputs if one.decides and one.same is False]
    command = ["overdub", "replay", str(recording), f"--swap={swap.old}={swap.new}"]
    return {
        "finding": findings.get(report.verdict, (PASSED, FALSE_PASS))[is_broken],
        "why": report.reason or ", ".join(differing),
        "steady": report.steady,
        "runs": report.search.get("runs"),
        "seconds": round(report.seconds, 1),
        "command": shlex.join([*command, *(f"--only={one}" for one in only)]),
    }


def table(results):
    rows = [("Stack", "Recordings", *map(str.capitalize, FINDINGS)), ("---",) * (2 + len(FINDINGS))]
    for name in (*(stack.name for stack in STACKS), "all"):
        some = [result for result in results if name in (result["stack"], "all")]
        counts = Counter(gate["finding"] for result in some for gate in result["gates"])
        rows.append((name, len(some), *(counts[finding] for finding in FINDINGS)))
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, help="how many seeds")
    parser.add_argument("--results", type=Path, default="build/gates", help="where they are saved")
    parser.add_argument("--stack", action="append", help="only this one's seeds; repeatable")
    arguments = parser.parse_args()
    arguments.results.mkdir(parents=True, exist_ok=True)
    results = []
    with ExitStack() as resources:
        databases = Path(resources.enter_context(tempfile.TemporaryDirectory()))
        databases.chmod(0o755)
        campaign = Campaign(databases, resources)
        for seed in range(arguments.first, arguments.first + arguments.count):
            if arguments.stack and plan(seed)[0].name not in arguments.stack:
                continue
            with (arguments.results / f"{seed}.json").open("a+") as saved:
                if _is_ours(saved):
                    saved.write(json.dumps(_announced(campaign, seed)))
                saved.seek(0)
                results += map(json.loads, saved)
    print(table(results))
    wrong = (UNDECIDED, FALSE_ALARM, FALSE_PASS)
    return any(gate["finding"] in wrong for result in results for gate in result["gates"])


def _is_ours(saved):
    """Whether the seed has no result, and no other process works on it."""
    try:
        fcntl.flock(saved, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return not saved.seek(0, os.SEEK_END)


def _announced(campaign, seed):
    """The recording is kept unless both verdicts are the best ones."""
    folder = Path(tempfile.mkdtemp(prefix=f"overdub-gates-{seed}-"))
    result = campaign.trial(seed, folder)
    faults = [gate for gate in result["gates"] if gate["finding"] not in (PASSED, CAUGHT)]
    for gate in result["gates"]:
        print(f"{seed} {result['stack']}, {' and '.join(gate['changes'])}: {gate['finding']}")
        if gate in faults:
            print(f"    {gate['why']:.300}\n    {gate['command']}")
    sys.stdout.flush()
    if not faults:
        shutil.rmtree(folder)
    return result


if __name__ == "__main__":
    sys.exit(main())

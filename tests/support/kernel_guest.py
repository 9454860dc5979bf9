"""The guest's side of test_kernel.py: everything that it records, in one boot.

    python kernel_guest.py SEED KILLS

The current folder has a folder seed-N for each generated program. Each job leaves NAME.json, with
its findings or its error, and may leave a recording in NAME/take.
"""

import contextlib
import json
import os
import random
import re
import select
import signal
import subprocess
import sys
import time
import traceback
from functools import partial
from pathlib import Path

from overdub.tools.bench import loads, servers
from overdub.tools.bench.processes import run, scratch
from overdub.tools.recording.recorder import Request, drain_command

PATIENCE = 120
KMEMLEAK = Path("/sys/kernel/debug/kmemleak")
KMEMLEAK_MINIMUM_AGE = 5
REQUESTS = 64 if KMEMLEAK.exists() else 200

# The benchmarks' limits suit real hardware, not KASAN in an emulator on a busy host.
servers._START_LIMIT = PATIENCE
loads.TIME_LIMIT = 5 * PATIENCE


def recorded(*command):
    return drain_command(Request(command, recorder="kernel"), "take")


def record_program(folder):
    options = {"stdout": subprocess.PIPE, "text": True, "timeout": PATIENCE, "check": True}
    return subprocess.run(recorded(folder / "program"), cwd=folder, **options).stdout


def record_memcached(folder):
    port = servers.free_port()
    with servers.serving(recorded(*servers.memcached(folder, port)), folder, port):
        return int(run([folder / "load", str(port), "8", "2"], folder).output.split()[0])


def record_apache(folder):
    port = servers.free_port()
    # Under KASAN, a connection can wait for its next request for longer than Apache's default.
    command = [*servers.apache(folder, port), "-c", f"KeepAliveTimeout {PATIENCE}"]
    with servers.serving(recorded(*command), folder, port):
        loads.browse(port, [f"agent-{number}" for number in range(REQUESTS)])
    return REQUESTS


def living(session):
    """Return the processes of a session that have not ended."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, _, its_session = stat.read_text().rpartition(")")[2].split()[:4]
            if int(its_session) == session and state != "Z":
                found.append(int(stat.parent.name))
    return found


def read_to_end(pipe):
    text = b""
    while select.select([pipe], [], [], PATIENCE)[0]:
        if not (part := os.read(pipe.fileno(), 65536)):
            return text
        text += part
    raise TimeoutError("the program never ended")


@contextlib.contextmanager
def recording(program):
    """Yield the drain once the program is about to start. All must die when they are killed."""
    with (
        scratch() as folder,
        subprocess.Popen(
            recorded("sh", "-c", 'echo; "$0" >/dev/null && echo finished', program),
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as drain,
    ):
        try:
            assert os.read(drain.stdout.fileno(), 1) == b"\n", "the recording did not start"
            yield drain
        finally:
            deadline = time.monotonic() + PATIENCE
            while survivors := living(drain.pid):
                assert time.monotonic() < deadline, f"{survivors} cannot be killed"
                for pid in survivors:
                    kill(pid)


def kill(pid):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


def kill_recorder(drain, _dice):
    drain.kill()
    assert read_to_end(drain.stdout) == b"finished\n", "the program did not outlive its recorder"


def kill_task(drain, dice):
    """Its peers may then wait for it for ever, so they get only a moment to go on."""
    if tasks := [pid for pid in living(drain.pid) if pid != drain.pid]:
        kill(dice.choice(tasks))
    time.sleep(dice.uniform(0, 0.05))


def kill_program(drain, _dice):
    while tasks := [pid for pid in living(drain.pid) if pid != drain.pid]:
        for pid in tasks:
            kill(pid)
    drain.wait(PATIENCE)


def duration(program):
    with recording(program) as drain:
        started = time.monotonic()
        assert read_to_end(drain.stdout) == b"finished\n", f"{program} failed"
        return time.monotonic() - started


def kill_at_random(programs, dice, count):
    durations = {program: duration(program) for program in programs}
    for _ in range(count):
        for killer in (kill_recorder, kill_task, kill_program):
            program = dice.choice(programs)
            with recording(program) as drain:
                time.sleep(dice.uniform(0, durations[program]))
                killer(drain, dice)


def counters():
    """Return what the kernel holds once it is idle, in pages."""
    # A program that is killed as it starts may leave its shared memory behind.
    subprocess.run(["ipcrm", "--all=shm"], check=True)
    for path in Path("/dev/shm").iterdir():
        path.unlink()
    for _ in range(2):
        time.sleep(1)
        Path("/proc/sys/vm/drop_caches").write_text("3")
    Path("/proc/sys/vm/stat_refresh").write_text("1")
    counts = {name: int(count) for name, count in map(str.split, lines("/proc/vmstat"))}
    sizes = {name: int(size) // 4 for name, size, *_ in map(str.split, lines("/proc/meminfo"))}
    on_cpu_lists = sum(map(int, re.findall(r"count: +(\d+)", Path("/proc/zoneinfo").read_text())))
    known = sum(sizes[f"{name}:"] for name in ("MemFree", "Slab", "Cached", "AnonPages"))
    return {
        "pinned": counts["nr_foll_pin_acquired"] - counts["nr_foll_pin_released"],
        "shared": sizes["Shmem:"],
        "slab": sizes["SUnreclaim:"],
        "other": sizes["MemTotal:"] - known - on_cpu_lists,
    }


def lines(path):
    return Path(path).read_text().splitlines()


def measure_kills(programs, dice, count, _folder):
    """Return how far the counters grew, after a few kills have filled the kernel's caches."""
    kill_at_random(programs, dice, count // 6)
    before = counters()
    kill_at_random(programs, dice, count)
    return {name: pages - before[name] for name, pages in counters().items()}


def unreferenced_objects(_folder):
    """Return kmemleak's report. It believes in a leak only when two scans have seen it."""
    if not KMEMLEAK.exists():
        return None
    for _ in range(2):
        time.sleep(KMEMLEAK_MINIMUM_AGE)
        KMEMLEAK.write_text("scan")
    return KMEMLEAK.read_text()


def main():
    seed, kills = map(int, sys.argv[1:])
    seeds = sorted(Path.cwd().glob("seed-*"))
    programs = [folder / "program" for folder in seeds[: 1 + kills // 4]]
    # The kills come first, so that the recordings also show a kernel that has survived them.
    jobs = {
        "kills": partial(measure_kills, programs, random.Random(seed), kills),
        **{folder.name: record_program for folder in seeds},
        "memcached": record_memcached,
        "apache": record_apache,
        "kmemleak": unreferenced_objects,
    }
    for name, job in jobs.items():
        print(name, flush=True)
        Path(name).mkdir(exist_ok=True)
        try:
            outcome = {"result": job(Path(name).absolute())}
        except Exception:
            outcome = {"error": traceback.format_exc()}
        Path(f"{name}.json").write_text(json.dumps(outcome))
        os.sync()


if __name__ == "__main__":
    main()

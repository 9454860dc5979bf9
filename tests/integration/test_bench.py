"""The bench's own judgement, and the demo. No test here depends on how fast anything is."""

import json
import re
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from harness import installed, wait_until

from overdub.tools.bench import (
    loads,
    memory,
    prebuilt,
    processes,
    recordings,
    report,
    servers,
    slices,
    takes,
)
from overdub.tools.bench.processes import Failure
from overdub.tools.bench.results import Result, Target, Unit, ratio
from overdub.tools.bench.rounds import Settings, interleave, together
from overdub.tools.render.terminal import plain

WRK_OUTPUT = "  900 requests in 2.00s, 1.00MB read\n{}Requests/sec:    450.00\n"
WRITER = """
import sys, time
for _ in range(int(sys.argv[2])):
    with open("order", "a") as order:
        order.write(sys.argv[1])
    time.sleep(0.001)
print(sys.argv[1])
"""


def run_module(name, *arguments):
    command = [sys.executable, "-m", f"overdub.tools.{name}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_demo_shows_the_line_that_was_never_written():
    demo = run_module("bench.demo")
    assert demo.returncode == 0, demo.stderr
    assert "404 /secrets.txt NosyBot/0.1" in demo.stdout.splitlines()


def test_exit_status_follows_the_target():
    bench = run_module("bench", "getppid", "--rounds=1", "--seconds=1", "--json=-")
    [benchmark] = json.loads(bench.stdout)["benchmarks"]
    [row] = benchmark["rows"]
    assert row["median"] == row["measured"]["values"][0] - row["baseline"]["values"][0]
    assert bench.returncode == (0 if row["met"] else 1)


def test_unknown_benchmark_is_named():
    bench = run_module("bench", "teapot")
    assert bench.returncode == 2
    assert "teapot" in bench.stderr and "Traceback" not in bench.stderr


def test_missing_program_is_named_with_its_package(monkeypatch):
    monkeypatch.setattr(processes.shutil, "which", lambda name, path: None)
    with pytest.raises(processes.BadInput, match=r"install redis-tools wrk$"):
        processes.require(["wrk", "redis-benchmark"])


def test_sides_take_turns_to_go_first():
    clock = iter(range(6))
    assert interleave(3, clock.__next__, clock.__next__) == ([0, 3, 4], [1, 2, 5])


def test_rounds_go_on_until_the_baseline_agrees_with_itself():
    def measure(sides):
        orders.append("".join(sides))
        return [7 if side == "m" else next(baselines) for side in sides]

    orders, baselines = [], iter([100, 150, 100, 100, 100, 100])
    results, control = together(1, "bm", measure, key=float)
    assert control.met and results == [[100] * 3, [7] * 3]
    assert orders == ["bmb", "bbm", "mbb"]


def test_noise_that_never_settles_is_reported():
    results = iter([[100, 150], [150, 100]] * 2)
    assert together(1, "b", lambda _: next(results), key=float)[1].met is False


def test_parties_take_turns_with_their_companions(tmp_path):
    def writer(word, count):
        return [sys.executable, "-c", WRITER, word, str(count)]

    with processes.start(writer("a", 10**6), tmp_path) as companion:
        wait_until((tmp_path / "order").exists)
        parties = [
            slices.Party(writer("A", 200), tmp_path, [companion]),
            slices.Party(writer("B", 200), tmp_path),
        ]
        assert [one.output for one in slices.share(parties)] == ["A\n", "B\n"]
        size = (tmp_path / "order").stat().st_size
        wait_until(lambda: (tmp_path / "order").stat().st_size > size)
    order = (tmp_path / "order").read_text()
    turns = re.findall("B+", order)
    assert order.count("A") == order.count("B") == 200
    assert 1 < len(turns) < 100


def test_memcached_load_outlives_its_slices():
    installed("memcached")
    with processes.scratch() as folder:
        port = servers.free_port()
        client = loads.memcached(folder, port, loads.Length(1))
        with servers.serving(servers.memcached(folder, port), folder, port) as server:
            # The client waits for this server through its first slices.
            server.process.send_signal(signal.SIGSTOP)
            waker = ["sh", "-c", f"sleep 0.3; kill -CONT {server.process.pid}"]
            spent, _ = slices.share([slices.Party(one, folder) for one in (client.command, waker)])
    assert client.parse(spent.output).requests > 0


def test_floor_leaves_a_program_working(tmp_path):
    command = prebuilt.at_the_floor(["sh", "-c", "seq 500000 | cat | tail -n 1"])
    assert processes.run(command, tmp_path).output == "500000\n"


def test_ratio_is_taken_within_each_round():
    row = ratio("rate", [100, 10, 50], [90, 5, 20], Unit.RATE, Target(">=", 0.7))
    assert row.figure.median == 0.5
    lines = report.markdown([Result("server", [row])], Settings())
    expected = "| server | rate | 50/s | 20/s | 0.50x | 0.40 to 0.90 | >= 0.7x | MISSED |"
    assert expected in map(plain, lines)


@pytest.mark.parametrize(
    "error", ["Socket errors: connect 0, read 3", "Non-2xx or 3xx responses: 9"]
)
def test_load_with_errors_fails(error):
    assert loads.parse_wrk(WRK_OUTPUT.format("")) == loads.Load(900, 450)
    with pytest.raises(Failure, match=error):
        loads.parse_wrk(WRK_OUTPUT.format(f"  {error}\n"))


def test_truncated_recording_fails(tmp_path):
    loop = processes.compile_source("call_loop", tmp_path)
    record = ["overdub", "record", "-o", recordings.NAME, "--max-size", "1K", "--"]
    processes.run([*record, loop, "clock_gettime", "100000"], tmp_path)
    with pytest.raises(Failure, match="incomplete"):
        recordings.check(tmp_path, 1)


def test_wrong_replayed_log_fails():
    with processes.scratch() as folder:
        take = takes.record_requests(folder, 40)
        takes.replay_verbosely(take)
        with pytest.raises(Failure, match="user agents"):
            takes.replay_verbosely(takes.Take(folder, ["someone else", *take.agents[1:]]))


def test_peak_memory_counts_descendants(tmp_path, monkeypatch):
    # The child holds its memory until the sampler has paused twice, so a whole sample saw it.
    hold = "import os; block = b'x' * 50_000_000; os.mkfifo('held'); open('held').read()"
    pauses = []

    def pause(_):
        if (tmp_path / "held").exists():
            pauses.append(None)
            if len(pauses) == 2:
                (tmp_path / "held").write_text("")

    monkeypatch.setattr(memory, "time", SimpleNamespace(monotonic=time.monotonic, sleep=pause))
    with processes.start(
        ["sh", "-c", '"$@"; true', "sh", sys.executable, "-c", hold], tmp_path
    ) as job:
        assert memory.peak(job) > 50_000_000


def test_publishing_some_benchmarks_keeps_the_others():
    def result(name, measured):
        return Result(name, [ratio("time", [1.0], [measured], Unit.SECONDS)])

    first = report.page([result("one", 2.0), result("two", 3.0)], Settings(3), "")
    second = report.page([result("one", 4.0)], Settings(9), first)
    one, two = second.split("## two")
    assert "4.00x" in one and "2.00x" not in one and "9 rounds" in one
    assert two == first.split("## two")[1] and "3.00x" in two

"""A replay that takes too much is stopped, and says which limit to raise."""

import json
import os
import shutil
from types import SimpleNamespace

import pytest
from harness import OVERDUB, PATIENCE

import overdub
from overdub import Changes, Limits
from overdub.explorer.engine.watch import FILLS_THE_DISK, Watch
from overdub.explorer.host import headroom, usage
from overdub.explorer.model.errors import Inconclusive

MEGABYTE = 1 << 20


@pytest.fixture
def runaway(studio, build):
    def recorded(what):
        shutil.copy(build("runaway.c"), studio / "app")
        greedy = build("runaway.c", "-DCOUNT=24")
        return studio.record("./app", what).path, f"{studio / 'app'}={greedy}"

    return recorded


@pytest.mark.parametrize(
    "what, option",
    [
        ("memory", "--max-memory=200M"),
        ("memfd", "--max-memory=200M"),
        ("file", "--max-disk=200M"),
        ("processes", "--max-processes=20"),
    ],
)
@pytest.mark.parametrize("command", ["replay", "validate"])
def test_given_limit_stops_a_candidate(studio, runaway, command, what, option):
    take, swap = runaway(what)
    run = studio.run(OVERDUB, command, take, "--swap", swap, option, "--json=-")
    report = json.loads(run.stdout)
    assert run.status == 125
    assert option.partition("=")[0] in report.get("results", [report])[0]["reason"]


@pytest.mark.parametrize("looped, hangs", [(0, False), (MEGABYTE, False), (3 * MEGABYTE, True)])
def test_run_at_its_disk_limit_hangs_if_one_event_took_most_of_it(tmp_path, looped, hangs):
    (tmp_path / "log").write_bytes(b"x" * 4 * MEGABYTE)
    watch = Watch(None, None, Limits(disk=MEGABYTE))
    with watch.meter.counting(tmp_path), pytest.raises(Inconclusive, match="--max-disk") as stop:
        watch.check(SimpleNamespace(reached=7, looped=looped))
    assert str(stop.value).startswith(FILLS_THE_DISK) == hangs


def test_default_follows_what_the_machine_has_free(runaway, monkeypatch):
    def free():
        pids = list(usage.process_tree(os.getpid()))[1:]
        return 300 * MEGABYTE - usage.memory(pids, 0, exact=False)

    take, swap = runaway("memory")
    monkeypatch.setattr(headroom, "free_memory", free)
    assert overdub.replay(take).verdict == "identical"
    report = overdub.replay(take, Changes.parse(swap), timeout=PATIENCE)
    assert report.verdict == "inconclusive" and "memory limit" in report.reason


def test_exact_replay_has_limits_too(studio, monkeypatch):
    take = studio.record("true").path
    monkeypatch.setenv("OVERDUB_MAX_DISK", "1K")
    assert "$OVERDUB_MAX_DISK" in overdub.replay(take).reason
    assert overdub.replay(take, limits=Limits(disk=500 * MEGABYTE)).verdict == "identical"


def test_control_group_bounds_what_is_free(tmp_path, monkeypatch):
    files = {"max": "1000", "current": "900", "stat": "file 7\nactive_file 30\ninactive_file 20\n"}
    for name, text in files.items():
        (tmp_path / f"memory.{name}").write_text(text)
    monkeypatch.setattr(headroom, "_limited", lambda _, name: [tmp_path] * (name == "memory.max"))
    assert headroom.free_memory() == 150


@pytest.mark.parametrize("option", ["--max-memory=much", "--max-disk=0", "--max-processes=1K"])
def test_malformed_limit_is_bad_input(studio, option):
    run = studio.run(OVERDUB, "replay", studio.record("true").path, option)
    assert run.status == 2 and option.partition("=")[0] in run.stderr

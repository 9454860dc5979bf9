"""A search that goes back to checkpoints finds just what one that always starts again finds."""

import itertools
from dataclasses import dataclass, replace

import pytest
from harness import PATIENCE, cases

import overdub
from overdub.explorer.replay import backtracking, exploration
from overdub.explorer.replay.backtracking import Policy
from overdub.explorer.sandbox import sandbox
from overdub.explorer.search.attempt import Attempt, Route
from overdub.explorer.search.log import SearchLog
from overdub.explorer.search.search import Found

NEVER = Policy(memory=0)
ALWAYS = Policy(spacing=0, thrift=0, copy_rate=1e18)
"""A checkpoint at each divergence, so that no test depends on time."""
WARM_UP = 100
"""The calls that each case of backtracks.c makes before its search goes wrong."""


@dataclass(frozen=True)
class Result:
    report: overdub.Report
    stdout: str
    files: dict
    runs: list


@pytest.fixture(scope="module", autouse=True)
def _overlayfs():
    if trouble := sandbox.probe().overlayfs:
        pytest.skip(trouble)


@pytest.fixture
def explore(studio, monkeypatch, capfd):
    """Return a function that gives a result, and how many events each of its runs skipped."""
    monkeypatch.setenv("OVERDUB_UNION", "overlay")
    exports = (studio / f"files-{number}" for number in itertools.count())

    def run(take, swap, policy, **options):
        monkeypatch.setattr(exploration, "chosen_policy", lambda: policy)
        log, export = SearchLog(), next(exports)
        changes = overdub.Changes.parse([swap], (), ())
        options |= {"export": export, "timeout": PATIENCE, "echo": True, "search_log": log}
        report = overdub.replay(take.recording, changes, **options)
        files = {
            path.relative_to(export): (path.stat().st_mode, path.read_bytes())
            for path in export.rglob("*")
            if path.is_file()
        }
        runs = log.to_json()["runs"]
        skipped = [run.pop("skipped") for run in runs]
        return Result(replace(report, seconds=0), capfd.readouterr().out, files, runs), skipped

    return run


@pytest.fixture
def record(studio, build):
    """Return a function that gives the take of a case of backtracks.c, and its change."""
    before, after = (build("backtracks.c", f"-DCHANGED={changed}") for changed in (0, 1))
    for name in ("found", "early", "late"):
        studio.write(name, name)
    return lambda case: (studio.record(before, case), f"{before}={after}")


@pytest.mark.parametrize(
    "case",
    [
        "alone",
        "threads",
        "processes",
        "files",
        "files_of_the_host",
        "modes_and_times",
        "holes_and_appends",
        "huge_shared_mappings",
    ],
)
def test_later_run_skips_the_start_and_finds_the_same(record, explore, case):
    take, swap = record(case)
    expected, none = explore(take, swap, NEVER)
    result, skipped = explore(take, swap, ALWAYS)
    assert result == expected
    assert (result.report.verdict, result.stdout) == ("same-output", take.stdout)
    assert not any(none)
    assert max(skipped) > WARM_UP


@pytest.mark.parametrize(
    "case", ["removed_while_open", "removed_while_mapped", "named_later", "truncated_while_mapped"]
)
def test_checkpoint_whose_files_cannot_come_back_is_passed_over(record, explore, case):
    take, swap = record(case)
    result, skipped = explore(take, swap, ALWAYS)
    assert result == explore(take, swap, NEVER)[0]
    assert result.report.verdict == "same-output"
    assert skipped[1] < WARM_UP


def test_first_run_keeps_its_files_and_output_when_it_stays_the_best(record, explore, monkeypatch):
    def prefer_the_first(runner, log, search=exploration.search):
        outcomes = []
        found = search(lambda advisor: outcomes.append(runner(advisor)) or outcomes[-1], log=log)
        return replace(found, outcome=outcomes[0])

    monkeypatch.setattr(exploration, "search", prefer_the_first)
    take, swap = record("files")
    result, skipped = explore(take, swap, ALWAYS)
    assert result == explore(take, swap, NEVER)[0]
    assert result.files and skipped[1] > WARM_UP


@pytest.mark.parametrize("limit", [{"count": 2}, {"memory": 4 << 20}], ids=["count", "memory"])
def test_checkpoints_stay_within_their_budget(record, explore, monkeypatch, limit):
    policy, held = replace(ALWAYS, **limit), []

    def consider(self, *arguments, real=backtracking.Backtracker._consider):
        real(self, *arguments)
        held.append([checkpoint.size for checkpoint in self._checkpoints])

    monkeypatch.setattr(backtracking.Backtracker, "_consider", consider)
    take, swap = record("files")
    result, _ = explore(take, swap, policy)
    assert 0 < max(map(len, held)) < len(result.runs[0]["decisions"])
    assert max(map(len, held)) <= policy.count and max(map(sum, held)) <= policy.memory
    assert result == explore(take, swap, NEVER)[0]


def test_program_that_is_larger_than_the_budget_starts_again(record, explore):
    take, swap = record("processes")
    assert explore(take, swap, replace(ALWAYS, memory=1 << 16)) == explore(take, swap, NEVER)


def test_replay_that_is_saved_starts_again(studio, record, explore):
    take, swap = record("alone")
    assert explore(take, swap, ALWAYS, output=studio / "saved")[1] == [0, 0]
    studio.replay_exactly(studio / "saved", take.stdout)


def test_stuck_runs_go_back_too(studio, build, explore):
    before, after = (build("backtracks.c", f"-DCHANGED={changed}") for changed in (0, 1))
    take, swap = studio.record(before, "deadlock"), f"{before}={after}"
    result, skipped = explore(take, swap, ALWAYS)
    assert result == explore(take, swap, NEVER)[0]
    assert result.report.verdict == "inconclusive"
    assert sum(events > WARM_UP for events in skipped) > 1


def test_budget_comes_from_the_environment(monkeypatch):
    monkeypatch.setenv("OVERDUB_SEARCH_MEMORY", "0")
    assert backtracking.chosen_policy() == NEVER
    monkeypatch.setenv("OVERDUB_SEARCH_MEMORY", "lots")
    with pytest.raises(overdub.BadInput, match="megabytes"):
        backtracking.chosen_policy()


class Repeat(Attempt):
    """Decides as a first run does, but begins at no checkpoint after its decision number `last`."""

    def __init__(self, last):
        super().__init__(Route())
        self.last = last

    def would_repeat(self, decisions):
        return len(decisions) <= self.last and super().would_repeat(decisions)


@pytest.mark.parametrize(
    ("source", "case"), cases("processes.c", "threads.c", "descriptors.c", "memory.c", "signals.c")
)
def test_any_program_goes_on_from_a_checkpoint_as_it_did(
    studio, build, explore, monkeypatch, source, case
):
    def go_back_twice(runner, log):
        first = Attempt(Route())
        runner(first)
        runner(Repeat(len(first.decisions)))
        return Found(runner(Repeat(len(first.decisions) // 2)), {})

    take = studio.record(build(source), case)
    swap = f"{build(source)}={build(source, '-DVERBOSE')}"
    monkeypatch.setattr(exploration, "search", lambda runner, log: Found(runner(Repeat(0)), {}))
    expected, _ = explore(take, swap, NEVER)
    monkeypatch.setattr(exploration, "search", go_back_twice)
    assert explore(take, swap, ALWAYS)[0] == expected

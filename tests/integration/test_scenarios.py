"""The scenarios' framework fails when it should. `make scenarios` runs the scenarios."""

import importlib
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(CHECKOUT)
    return importlib.import_module("scenarios.framework").Lab(tmp_path, print)


def test_rows_fail_unless_replay_native_run_and_expectation_agree(lab):
    text = lab.write("text", "one\n")
    take = lab.record(lambda stage: stage.run(["cat", text]).encode())
    same, other = ({text: lab.write(name, f"{name}\n")} for name in ("one", "two"))
    take.replay("same", same, only=["stdout"], differs=False)
    outcome = take.replay("other", other, only=["stdout"], differs=True)
    take.replay("a blind verdict", other, only=["stderr"])
    take.replay("a wrong expectation", same, only=["stdout"], differs=True)
    assert outcome.native.output == b"two\n"
    assert outcome.sole_difference() == "two\n"
    assert text.read_text() == "one\n"
    assert [row.fault.split("\n")[0] for row in lab.rows] == [
        "",
        "",
        "the verdict is same-output, but the native run differs",
        "the native run is the same, which the scenario does not expect",
    ]


def test_cache_makes_again_what_was_left_half_made(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("OVERDUB_SCENARIO_CACHE", str(tmp_path / "cache"))
    framework = importlib.import_module("scenarios.framework")
    script = f"echo >>{tmp_path}/attempts; test -e {tmp_path}/mended"
    base = lab.write("base/file", "").parent
    with pytest.raises(framework.Failure):
        framework.fetch.build("tool", base, script)
    lab.write("mended", "")
    for _ in range(2):
        assert (framework.fetch.build("tool", base, script) / "file").exists()
    assert (tmp_path / "attempts").read_text() == "\n\n"


def scenarios(*arguments):
    command = [sys.executable, "-m", "scenarios", *arguments]
    return subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)


def test_an_unknown_name_is_refused():
    done = scenarios("--list", "redis", "nothing")
    assert done.returncode == 2
    assert "no scenario is named 'nothing'" in done.stderr


def test_a_scenario_that_has_not_run_does_not_pass(tmp_path):
    done = scenarios("--saved", "--results", tmp_path, "redis-log")
    assert done.returncode == 1
    assert "| redis-log | FAILED: it has not run |" in done.stdout

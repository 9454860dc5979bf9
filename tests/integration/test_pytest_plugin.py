"""The plugin records the tests that fail, and leaves the session's results as they are."""

import importlib.metadata
import json
import re
import sys

PYTEST = [sys.executable, "-m", "pytest", "-p", "overdub.tools.pytest_plugin", "--overdub-dir=kept"]
TESTS = """
import os, pathlib, random, pytest

def count(name):
    with open(name, "a") as file:
        file.write("x")
    return os.path.getsize(name)

def test_passes():
    count("passes")

@pytest.mark.parametrize("case", ["a b"])
def test_flaky(case):
    drawn = random.random()
    pass
    assert count("flaky") == 2, f"drew {drawn}"

def test_fails_once():
    assert count("once") > 1
"""


def test_a_flaky_test_is_recorded_and_fails_alike_with_a_print(studio, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    source = studio.write("test_shop.py", TESTS)
    run = studio.run(*PYTEST, "--overdub-runs=2", "--junitxml=report.xml", "test_shop.py")
    assert run.status == 1
    (take,) = (studio / "kept").iterdir()
    assert f"test_shop.py::test_flaky[a b]\n  overdub replay {take}\n" in run.stdout
    assert "test_shop.py::test_fails_once\n  did not fail again" in run.stdout

    assert [len((studio / name).read_text()) for name in ("passes", "flaky", "once")] == [1, 3, 3]
    assert 'tests="3"' in (studio / "report.xml").read_text()
    assert len(json.loads((studio / ".pytest_cache/v/cache/lastfailed").read_text())) == 2

    drawn = re.search(r"drew (0\.\d+)", studio.replay_exactly(take).stdout)[1]
    source.write_text(TESTS.replace("    pass\n", "    print('printed', drawn)\n"))
    assert f"printed {drawn}\n" in studio.replay(take, swap=[source]).stdout


def test_a_session_that_passes_records_nothing(studio):
    studio.write("test_shop.py", "def test_passes(): pass")
    run = studio.run(*PYTEST)
    assert run.status == 0
    assert not (studio / "kept").exists()


def test_no_session_loads_it_unasked():
    assert not [
        one for one in importlib.metadata.entry_points(group="pytest11") if "overdub" in one.value
    ]

"""`pytest -p overdub.tools.pytest_plugin` records each test that fails.

It has no entry point, so a session that does not name it never loads it. The tests run as they
always do. Afterwards each one that failed runs alone under the recorder, until it fails again.
"""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator

import pytest

from overdub.tools.recording import naming

_VARIABLE = "OVERDUB_PYTEST_TEST"
"""Names the one test of a recorded run, which has the session's arguments and so this plugin."""
_IS_RECORDED = pytest.StashKey[bool]()
_OVERRIDES = {"numprocesses": "--numprocesses=0", "xmlpath": "--junitxml=", "no_cov": "--no-cov"}
"""Each is for a session that has that option."""
_OVERDUB = [sys.executable, "-Pc", "from overdub.tools.main import main; raise SystemExit(main())"]
_LINES_SHOWN = 5


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("overdub", "recording the tests that fail")
    group.addoption(
        "--overdub-runs",
        type=int,
        default=20,
        metavar="N",
        help="Give a test up to N recorded runs to fail again (default: %(default)s).",
    )
    group.addoption(
        "--overdub-tests",
        type=int,
        default=5,
        metavar="N",
        help="Record only the first N tests that failed (default: %(default)s).",
    )
    group.addoption(
        "--overdub-chaos", action="store_true", help="Schedule their threads at random."
    )
    group.addoption("--overdub-dir", metavar="DIR", help="Save here, and not in the store.")


def pytest_configure(config: pytest.Config) -> None:
    if min(config.option.overdub_runs, config.option.overdub_tests) < 1:
        raise pytest.UsageError("--overdub-runs and --overdub-tests take a number, 1 or more")
    if test := os.environ.pop(_VARIABLE, None):
        config.args = [test]
    config.stash[_IS_RECORDED] = bool(test)


def pytest_terminal_summary(
    terminalreporter: "pytest.TerminalReporter", exitstatus: int, config: pytest.Config
) -> None:
    if exitstatus != pytest.ExitCode.TESTS_FAILED or config.stash[_IS_RECORDED]:
        return
    reports = [*terminalreporter.getreports("failed"), *terminalreporter.getreports("error")]
    tests = list(dict.fromkeys(one.nodeid for one in reports if one.when != "collect"))
    limit = config.option.overdub_tests
    if tests:
        terminalreporter.section("overdub")
    for number, test in enumerate(tests[:limit], 1):
        terminalreporter.line(test)
        terminalreporter.flush()
        for line in _record(config, test, number):
            terminalreporter.line(f"  {line}")
    if len(tests) > limit:
        terminalreporter.line(f"{len(tests) - limit} more failed: --overdub-tests records more")


def _record(config: pytest.Config, test: str, number: int) -> Iterator[str]:
    options = config.option
    path = _destination(config, number)
    record = ["record", "-o", path, "--until-failure", str(options.overdub_runs)]
    record += ["--chaos"] * options.overdub_chaos
    with tempfile.TemporaryDirectory() as cache:
        run = subprocess.run(
            [*_OVERDUB, *record, "--", *_command(config, cache)],
            cwd=config.invocation_params.dir,
            env={**os.environ, _VARIABLE: f"{config.rootpath}/{test}"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
    if run.returncode == pytest.ExitCode.OK:
        yield "did not fail again on its own: try --overdub-chaos, or more --overdub-runs"
    elif run.returncode == pytest.ExitCode.TESTS_FAILED or run.returncode > 128:
        yield shlex.join(["overdub", "replay", path])
    else:
        yield f"was not recorded, since its run ended with status {run.returncode}:"
        yield from (f"  {line}" for line in run.stdout.splitlines()[-_LINES_SHOWN:])


def _destination(config: pytest.Config, number: int) -> str:
    folder = config.option.overdub_dir and os.path.join(
        config.invocation_params.dir, config.option.overdub_dir
    )
    return f"{naming.new_path('pytest', folder)}-{number}"


def _command(config: pytest.Config, cache: str) -> list[str]:
    """The session's own, in one process, and leaving its reports and its cache alone."""
    # With -P, as for the `pytest` script, the current directory is not searched for modules.
    python = [sys.executable, *["-P"] * (os.getcwd() not in sys.path), "-m", "pytest"]
    words = [*python, *config.invocation_params.args]
    words += ["-o", f"cache_dir={cache}"] * config.pluginmanager.has_plugin("cacheprovider")
    return words + [word for name, word in _OVERRIDES.items() if hasattr(config.option, name)]

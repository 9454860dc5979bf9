"""Runs cases of one of CPython's regression modules, and prints when each starts and ends.

    python run_cases.py MODULE          list the cases
    python run_cases.py MODULE FILE     run those that FILE names

This is the recorded program, so it needs only the standard library.
"""

import collections
import importlib
import os
import sys
import unittest
from collections.abc import Iterator
from types import ModuleType
from typing import Any

MARK = "@@case"
_PID = os.getpid()


def _announce(state: str, name: str) -> None:
    if os.getpid() == _PID:
        os.write(1, f"\n{MARK} {state} {name}\n".encode())


def _flatten(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from _flatten(test)
        else:
            yield test


def _import(name: str) -> ModuleType:
    """Two modules are only wrappers, which hide their cases or are left out of installations."""
    if name == "test_eintr":
        return importlib.import_module("test._test_eintr")
    if name != "test_multiprocessing":
        return importlib.import_module(f"test.{name}")
    module = sys.modules[name] = ModuleType(name)
    shared = importlib.import_module("test._test_multiprocessing")
    shared.install_tests_in_module_dict(vars(module), "fork", only_type="processes")
    return module


def _load(module: str) -> dict[str, unittest.TestCase]:
    suite = unittest.defaultTestLoader.loadTestsFromModule(_import(module))
    seen: collections.Counter[str] = collections.Counter()
    cases = {}
    for test in _flatten(suite):
        name = test.id().removeprefix("test.")
        seen[name] += 1
        cases[name if seen[name] == 1 else f"{name}#{seen[name]}"] = test
    return cases


class _Result(unittest.TestResult):
    def __init__(self, cases: dict[str, unittest.TestCase]) -> None:
        super().__init__()
        self._names = {id(test): name for name, test in cases.items()}

    def startTest(self, test: unittest.TestCase) -> None:
        super().startTest(test)
        self.errors, self.failures, self.skipped, self.unexpectedSuccesses = [], [], [], []
        _announce("started", self._names[id(test)])

    def stopTest(self, test: unittest.TestCase) -> None:
        super().stopTest(test)
        for _, text in self.errors + self.failures:
            os.write(1, text.encode(errors="replace"))
        skipped = any(skipped is test for skipped, _ in self.skipped)
        state = "failed" if not self.wasSuccessful() else "skipped" if skipped else "passed"
        _announce(state, self._names[id(test)])


def main(module: str, selection: str | None = None) -> None:
    support: Any = importlib.import_module("test.support")
    support.use_resources = []  # the default, None, would allow the network
    support.verbose = 0
    try:
        cases = _load(module)
    except unittest.SkipTest:
        cases = {}
    if selection is None:
        for name in cases:
            _announce("listed", name)
    else:
        with open(selection) as file:
            wanted = file.read().splitlines()
        unittest.TestSuite(cases[name] for name in wanted).run(_Result(cases))
    _announce("ended", module)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Ends each run with a count of the tests that did not run. pytest's -ra gives their reasons."""

import pytest


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_terminal_summary(terminalreporter):
    yield
    stats = terminalreporter.stats
    skipped = len(stats.get("skipped", ()))
    in_guest = sum(bool(item.get_closest_marker("vm")) for item in stats.get("deselected", ()))
    if skipped:
        why = "this machine or user cannot run them, for the reasons above"
        terminalreporter.line(f"NOT RUN: {skipped} of the tests, since {why}.", yellow=True)
    if in_guest:
        why = "they boot the patched kernel. `make kernel-test` runs them"
        terminalreporter.line(f"NOT RUN: {in_guest} of the tests, since {why}.", yellow=True)

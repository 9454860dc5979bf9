"""Changed programs that write to a file which was too large to store."""

import os

import pytest

LARGE = (64 << 20) + 1

pytestmark = pytest.mark.usefixtures("union")


@pytest.fixture
def record(studio, build):
    """Record a case of programs/changes.c, and return what replays it with its change."""
    before, after = (build("changes.c", f"-DCHANGED={changed}") for changed in (0, 1))
    (studio / "large").write_text("first")
    os.truncate(studio / "large", LARGE)

    def run(case):
        take = studio.record(before, case)
        return lambda: studio.mutate(take.path, swap=[f"{before}={after}"])

    return run


def began_as_zeros(replay):
    return any("began as zeros" in warning for warning in replay.report.warnings)


@pytest.mark.parametrize("case", ["large_table", "large_table_made_if_missing"])
def test_writes_land_on_a_copy_of_todays_file(studio, record, case):
    replay_changed = record(case)
    (studio / "large").write_text("today")
    replay = replay_changed()
    assert replay.stdout == "ABday\n"
    assert str(studio / "large") in replay.report.host_files and not began_as_zeros(replay)
    assert (studio / "large").read_text() == "today"


def test_file_that_is_gone_begins_as_zeros(studio, record):
    replay_changed = record("large_table")
    (studio / "large").unlink()
    replay = replay_changed()
    assert replay.stdout == "AB\n" and began_as_zeros(replay)


def test_log_is_compared_without_todays_file(record):
    replay = record("large_log")()
    assert replay.verdict == "same-output"
    assert not replay.report.host_files and not replay.report.guesses

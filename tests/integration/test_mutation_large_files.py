"""Changed programs that use a file which was too large to store."""

import os
import shutil
import time

import pytest
from harness import wait_until

CLOCK_REALTIME_COARSE = 5
LARGE = (64 << 20) + 1
FAR = 50 << 20

pytestmark = pytest.mark.usefixtures("union")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "model"
    path.write_bytes(b"first".ljust(FAR, b".") + b"far".ljust(LARGE - FAR, b"."))
    yield path
    path.unlink()


@pytest.fixture
def large(studio, model):
    path = shutil.copy2(model, studio / "large")
    yield path
    path.unlink(missing_ok=True)


@pytest.fixture
def record(studio, build, large):
    """Record a case of programs/large_files.c, and return what replays it with its change."""
    before, after = (build("large_files.c", f"-DCHANGED={changed}") for changed in (0, 1))

    def run(case):
        take = studio.record(before, case)
        return lambda how=studio.mutate: how(take.path, swap=[f"{before}={after}"])

    return run


def overwrite(path):
    # Files get their times from a clock that is up to a tick behind.
    start = time.time()
    wait_until(lambda: time.clock_gettime(CLOCK_REALTIME_COARSE) > start)
    with path.open("r+b") as file:
        file.write(b"today")
        file.seek(FAR)
        file.write(b"NOW")


def output_for(replay, path):
    return next(output for output in replay.report.outputs if output.name == str(path))


@pytest.mark.parametrize(
    "case", ["unchanged", "other_calls", "log", "same_bytes_written", "mapped_again"]
)
@pytest.mark.parametrize("since", [overwrite, os.unlink])
def test_recorded_bytes_never_come_from_today(record, large, case, since):
    replay_changed = record(case)
    since(large)
    replay = replay_changed()
    assert replay.verdict in ("identical", "same-output")
    assert not replay.report.host_files and not replay.report.guesses


@pytest.mark.parametrize(
    "case", ["far_read", "far_read_of_table", "far_mapping", "far_mapping_of_added_open"]
)
def test_other_bytes_come_from_a_file_that_is_provably_the_same(record, large, case):
    replay = record(case)()
    assert replay.stdout == "far..\n" and replay.report.host_files == (str(large),)


@pytest.mark.parametrize("case", ["far_read", "far_read_of_table", "far_mapping"])
@pytest.mark.parametrize("since", [overwrite, os.unlink])
def test_other_bytes_are_otherwise_a_guess(studio, record, large, case, since):
    replay_changed = record(case)
    since(large)
    replay = replay_changed(studio.replay)
    assert replay.verdict == "inconclusive" and str(large) in replay.report.reason


def test_bytes_that_the_recorded_run_overwrote_unread_are_lost(studio, record):
    assert record("read_before_blind_write")(studio.replay).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("case", "recorded", "replayed"),
    [
        ("other_write", "FAR", "Far"),
        ("dropped_write", "FAR", "far"),
        ("zeros_written", "far", "\0"),
    ],
)
def test_difference_is_found_at_its_offset(record, large, case, recorded, replayed):
    replay = record(case)()
    difference = output_for(replay, large).difference
    skipped = difference.offset - FAR
    assert replay.verdict == "different-output" and skipped == (case == "other_write")
    assert difference.recorded.startswith(recorded[skipped:])
    assert difference.replayed.startswith(replayed[skipped:])


def test_only_what_is_written_takes_room(record, large):
    replay = record("far_read_of_table")()
    assert (replay.export / large.relative_to("/")).stat().st_blocks * 512 < 1 << 20


def test_sparse_file_is_compared_by_its_data(studio, record):
    replay = record("vast")()
    assert output_for(replay, studio / "vast").difference.offset == 1 << 40

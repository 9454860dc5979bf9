"""Independent processes run side by side in an exact replay, and nothing shows it but the time."""

import subprocess
from contextlib import suppress

import psutil
import pytest
from harness import CPU_FLAGS, OVERDUB, wait_until

needs_rdrand = pytest.mark.skipif("rdrand" not in CPU_FLAGS, reason="no rdrand here")


@needs_rdrand
def test_a_busy_process_does_not_hold_up_another(studio, build):
    take = studio.record(build("overlap.c"), "one_never_returns")
    output = studio / "output"
    with (
        output.open("w") as file,
        subprocess.Popen([OVERDUB, "replay", take.path], stdout=file) as replay,
    ):
        try:
            wait_until(lambda: output.read_text() == take.stdout)
        finally:
            replay.terminate()


@needs_rdrand
def test_a_divergence_is_reported_alike_every_time(studio, build):
    take = studio.record(build("overlap.c"), "one_diverges")
    replays = [studio.replay(take.path) for _ in range(6)]
    seen = {(r.report.reason, r.report.stuck_at, r.report.events, r.stdout) for r in replays}
    assert len(seen) == 1
    assert "write" in replays[0].report.reason
    before = replays[0].stdout
    assert take.stdout.startswith(before)
    assert len(take.stdout.removeprefix(before).partition("\n")[0]) == len("~") + 16


@pytest.mark.parametrize(
    ("case", "path", "text"),
    [
        ("opens_through_a_late_link", "real/made", "text"),
        ("share_an_offset", "lines", "abaa"),
        ("overwrite_each_other", "lines", "bcaaaaz"),
        ("names_a_temporary_file", "made", "text, and more"),
    ],
)
def test_files_come_out_as_recorded(studio, build, case, path, text):
    replay = studio.replay_exactly(studio.record(build("overlap.c"), case).path)
    assert replay.file(studio / path) == text
    assert not replay.report.guesses


def test_a_write_that_reaches_no_file_is_reported(studio, build):
    replay = studio.replay_exactly(studio.record(build("overlap.c"), "borrows_a_descriptor").path)
    assert "pidfd_getfd" in str(replay.report.guesses)


def test_workers_that_ran_one_by_one_do_not_hold_their_memory_at_once(studio, build):
    take = studio.record(build("overlap.c"), "workers_one_by_one")
    most = 0
    with subprocess.Popen([OVERDUB, "replay", take.path]) as replay:
        while replay.poll() is None:
            with suppress(psutil.Error):
                family = psutil.Process(replay.pid).children(recursive=True)
                most = max(most, sum(one.memory_info().rss > 48 << 20 for one in family))
    assert replay.returncode == 0
    assert most <= 2


def test_a_pipeline_replays(studio):
    take = studio.record("sh", "-c", "seq 200000 | gzip | gzip -d | cksum")
    studio.replay_exactly(take.path, take.stdout, times=3)

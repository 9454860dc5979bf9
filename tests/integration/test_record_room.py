"""A recording leaves the program room on its disk, and fits into the limits that it is given."""

import pytest
from harness import DYNAMIC_DRAIN, OVERDUB

from overdub import Recording

MIB = 1 << 20
NOISE = "head -c 40000000 /dev/urandom | wc -c"


def record_on_small_disk(studio, options, script, *flags):
    outer = f"""
        mkdir small && mount -t tmpfs -o {options} small small && cd small
        "$0" record -o take "$@" && cp -r take .."""
    run = studio.run("unshare", "-rm", "sh", "-ec", outer, OVERDUB, *flags, "sh", "-ec", script)
    assert run.status == 0, run.stderr
    assert "disk is filling up" in run.stderr
    assert Recording(studio / "take").truncated
    Recording(studio / "take").verify_files()
    assert studio.replay(studio / "take").report.events.matched


@pytest.mark.parametrize("source", [NOISE, "cat ../large | wc -c"], ids=["log", "files"])
def test_half_of_the_disk_stays_free(studio, source):
    studio.run("sh", "-c", "head -c 30000000 /dev/urandom >large")
    record_on_small_disk(studio, "size=32m", f"{source}; head -c {15 * MIB} /dev/zero >result")


def test_max_size_does_not_take_the_reserve(studio):
    script = f"{NOISE}; head -c {7 * MIB} /dev/zero >result"
    record_on_small_disk(studio, "size=32m", script, "--max-size", "1G")


def test_program_that_fills_the_disk_keeps_the_rest(studio):
    logged = "head -c 2000000 /dev/zero | wc -c"  # More than a ring holds, so the log has a mark.
    script = f"{logged}; fallocate -l {44 * MIB} first; {NOISE}; fallocate -l {14 * MIB} second"
    record_on_small_disk(studio, "size=64m", script)


def test_one_recording_after_another_leaves_a_reserve(studio):
    script = f"""
        mkdir small && mount -t tmpfs -o size=20m small small && cd small
        for i in $(seq 15); do "$0" record -o take-$i head -c 9000000 /dev/urandom >/dev/null; done
        fallocate -l {MIB * 3 // 2} result"""
    assert studio.run("unshare", "-rm", "sh", "-ec", script, OVERDUB).status == 0


def test_half_of_a_quota_stays_free(studio, build):
    preload = f"LD_PRELOAD={build('small_quota.c', '-shared', '-fPIC')}"
    command = (DYNAMIC_DRAIN, "record", "-o", "take", "env", "-u", "LD_PRELOAD", "sh", "-c", NOISE)
    run = studio.run("env", preload, *command)
    assert run.status == 0 and "disk is filling up" in run.stderr
    used = int(studio.run("du", "-sb", "take").stdout.split()[0])
    assert 8 * MIB < used < 10 * MIB + 100_000


def test_inodes_stay_free(studio):
    for number in range(200):
        studio.write(f"input-{number}", str(number))
    record_on_small_disk(studio, "nr_inodes=100", "cat ../input-*; touch $(seq 40)")


@pytest.mark.parametrize("limit", [8_000_000_000, 40 * MIB])
def test_limit_on_file_size(studio, limit):
    script = "for i in $(seq 100); do /bin/true; done; ulimit -f"
    run = studio.run(
        "prlimit", f"--fsize={limit}", OVERDUB, "record", "-o", "take", "sh", "-c", script
    )
    assert (run.status, run.stdout) == (0, f"{limit // 512}\n")
    assert not Recording(studio / "take").truncated
    studio.replay_exactly(studio / "take", run.stdout)


@pytest.mark.parametrize(
    "script", [f"{NOISE}; {NOISE}", NOISE.replace("|", "| cat " * 20 + "|")], ids=["log", "tasks"]
)
def test_recording_stops_at_a_limit_on_file_size(studio, script):
    limited = ("prlimit", f"--fsize={40 * MIB}")
    run = studio.run(*limited, OVERDUB, "record", "-o", "take", "sh", "-c", script)
    assert run.status == 0 and run.stdout.endswith("40000000\n")
    assert "ulimit -f" in run.stderr
    assert Recording(studio / "take").truncated


def test_recording_is_not_made_inside_another(studio):
    inner = studio.record("true").path / "files/inner"
    run = studio.run(OVERDUB, "record", "-o", inner, "true")
    assert run.status != 0 and "recording" in run.stderr
    assert not inner.exists()

"""`rm`, the store's limits, and the file that records with no Python."""

import os
import subprocess
import time

import pytest
from harness import OVERDUB, installed
from window_rig import await_window

DAY = 86400


@pytest.fixture
def store(studio):
    """It holds recordings of 21 MB that are 3, 2 and 1 days old."""
    (studio / "store").mkdir()
    for age in (3, 2, 1):
        command = "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=20"
        path = studio.record(*command).path.rename(studio / f"store/{age}")
        os.utime(path / "log", (time.time() - age * DAY,) * 2)
    return studio / "store"


def names(store):
    return sorted(path.name for path in store.glob("[!.]*"))


def test_rm_by_name_and_by_path(studio, store):
    assert studio.run(OVERDUB, "rm", "--store", store, "3", store / "1").status == 0
    assert names(store) == ["2"]
    studio.replay_exactly(store / "2")


@pytest.mark.parametrize(
    ("limit", "left"), [("--store-age=36h", ["1"]), ("--store-size=58M", ["1", "2"])]
)
def test_oldest_go_first(studio, store, limit, left):
    assert studio.run(OVERDUB, "rm", "--store", store, limit).status == 0
    assert names(store) == left


def test_record_keeps_the_limit_and_its_own_recording(studio, store):
    assert studio.run(OVERDUB, "record", "--store", store, "--store-size", "1K", "true").status == 0
    (name,) = names(store)
    studio.replay_exactly(store / name)


def test_rm_takes_nothing_but_recordings(studio):
    take = studio.record("true").path
    (studio / "plain/files").mkdir(parents=True)
    kept = [studio.write(name, "mine") for name in (f"{take.name}/notes", "plain/log", "file")]
    (studio / "link").symlink_to(studio.record("true").path)
    for name in (take, "plain", "file", "link", "link/", "link/log", "absent", ""):
        run = studio.run(OVERDUB, "rm", name)
        assert run.status == 2 and "cannot remove" in run.stderr
    assert all(path.exists() for path in kept)
    studio.replay_exactly(studio / "link")


@pytest.mark.parametrize(
    ("words", "cause"),
    [("rm --store typo --store-age 1d", "no store at typo"), ("standalone -o -", "not stdout")],
)
def test_place_that_cannot_be_meant(studio, words, cause):
    run = studio.run(OVERDUB, *words.split())
    assert run.status == 2 and cause in run.stderr


def test_rm_spares_a_recording_in_progress(studio):
    with studio.serve(
        "sh", "-c", ": > up; exec sleep 60", ready=(studio / "up").exists, status=143
    ) as take:
        assert "it is being recorded" in studio.run(OVERDUB, "rm", take).stderr
    studio.replay_exactly(take)


def test_standalone_file_records_in_an_empty_root(studio, build):
    (studio / "root").mkdir()
    assert studio.run(OVERDUB, "standalone", "-o", "root/overdub").status == 0
    os.link(build("long_lived.c", "-static"), studio / "root/program")
    (studio / "root/stop").touch()
    (studio / "root/proc").mkdir()
    enter = f'mount --rbind /proc root/proc && exec {installed("chroot")} root "$@"'
    command = "/overdub", "record", "--last", "1m", "-o", "/take", "--", "/program", "threads"
    run = studio.run(
        installed("unshare"), "--map-root-user", "--mount", "sh", "-c", enter, "sh", *command
    )
    assert "replay it with" in run.stderr
    studio.replay_exactly(studio / "root/take", run.stdout)


@pytest.mark.parametrize("case", ["threads", "processes", "computing"])
def test_standalone_file_takes_snapshots_in_a_container(studio, build, case):
    studio.run(OVERDUB, "standalone", "-o", "overdub")
    options = "--last", "30ms", "-o", "take", "--", build("long_lived.c"), case
    command = build("like_docker.c"), "./overdub", "record", *options
    with subprocess.Popen(command, cwd=studio.folder, stdout=subprocess.DEVNULL) as recorder:
        try:
            await_window(studio / "take")
        finally:
            (studio / "stop").touch()
    assert recorder.returncode == 0
    assert not studio.replay_exactly(studio / "take").report.truncated

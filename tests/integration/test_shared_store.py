"""Recordings share their copies of programs, and each stays whole whatever befalls the rest."""

import os
import shutil
from pathlib import Path

import pytest


@pytest.fixture
def store(studio, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(studio / "cache"))
    return studio / "cache/overdub/files"


def record(studio):
    return studio.record("sh", "-c", "echo $$")


def largest(take):
    return max((take.path / "files").iterdir(), key=lambda path: path.stat().st_size)


def test_library_is_copied_once(studio, store):
    first, second = record(studio), record(studio)
    assert largest(first).samefile(largest(second))
    assert largest(first).samefile(store / largest(first).name)
    assert store.stat().st_mode & 0o777 == 0o700


def test_recording_outlives_the_others_and_the_store(studio, store):
    first, second = record(studio), record(studio)
    shutil.rmtree(first.path)
    shutil.rmtree(store)
    studio.replay_exactly(second.path.rename(studio / "moved"), second.stdout)


def test_copy_that_was_written_to_is_not_used_again(studio, store):
    copy = largest(record(studio))
    copy.chmod(0o600)
    with copy.open("r+b") as file:
        file.write(b"junk")
    copy.chmod(0o400)
    take = record(studio)
    studio.replay_exactly(take.path, take.stdout)


def test_damaged_list_of_sites_is_made_again(studio, store):
    def sites(take):
        return [event.name for event in take.recording if event.kind == "insn"]

    first = record(studio)
    for path in (lists := list(store.glob("*.sites"))):
        path.write_bytes(path.read_bytes()[8:])
    assert lists and sites(record(studio)) == sites(first) != []


@pytest.mark.parametrize("fault", ["open to others", "a file"])
def test_store_that_cannot_be_trusted_is_left_alone(studio, store, fault):
    store.parent.mkdir(parents=True)
    store.touch() if fault == "a file" else store.mkdir()
    store.chmod(0o777)
    take = record(studio)
    assert largest(take).stat().st_nlink == 1
    studio.replay_exactly(take.path, take.stdout)


@pytest.mark.parametrize(
    "start", [b"", b"\x7fELF" + bytes(12) + b"\4\0"], ids=["data", "core dump"]
)
def test_private_data_is_not_shared(studio, store, start):
    data = studio / "data"
    data.write_bytes(start + os.urandom(300_000))
    studio.record("sh", "-c", "sleep 3.1; cat data | wc -c")
    sizes = {path.stat().st_size for path in Path(store).iterdir()}
    assert sizes and data.stat().st_size not in sizes

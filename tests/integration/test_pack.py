"""A pack is the recording in one file: all of it is checked, and it names no path."""

import gc
import os
import random
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import frames
import pytest
from harness import OVERDUB
from synthetic import Script

from overdub.logfmt import BadInput, DamagedRecording, PathEntry, Recording, pack, unpack

SAMPLE = Path(__file__).parents[1] / "stored/version-1"


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    """Where packs are unpacked."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "tmp"


def packed(*contents):
    with Script("take") as script:
        for number, data in enumerate(contents):
            script.path(PathEntry(f"/file-{number}", stat.S_IFREG, file=script.file(data)))
    pack(Recording("take"), "take.overdub")
    return Path("take.overdub")


def contents_of(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def run(*arguments, status=0, prefix=()):
    result = subprocess.run([*prefix, OVERDUB, *arguments], capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result


def test_unpacking_gives_the_same_bytes():
    large = random.Random(1).randbytes(2**20 + 1)
    path = packed(b"", b"twice", large, bytes(3 * 2**20), b"twice")
    unpack(Recording(path), "again")
    assert contents_of("again") == contents_of("take")
    assert path.stat().st_size < len(large) + 4096
    assert not (path.stat().st_mode | Path("again").stat().st_mode) & 0o077
    pack(Recording(path), "second.overdub")
    assert Path("second.overdub").read_bytes() == path.read_bytes()


def test_files_are_unpacked_on_demand_and_go_with_the_object(temporary):
    recording = Recording(packed(b"stored"))
    recording.verify_files()
    assert recording.size == Recording("take").size and not os.listdir(temporary)
    assert recording.files[1].path.read_bytes() == b"stored"
    del recording
    gc.collect()
    assert not os.listdir(temporary)


def test_every_command_takes_a_pack(temporary):
    assert "secrets" in run("pack", SAMPLE, "-o", "sample").stderr
    for command in ("show", "ps", "replay"):
        assert run(command, "sample").stdout == run(command, SAMPLE).stdout
    assert "2 stored files" in run("info", "sample").stdout
    run("diff", "sample", SAMPLE)
    run("replay", "sample", "-o", "saved")
    run("unpack", "sample", "-o", "unpacked")
    assert contents_of("saved") == contents_of("unpacked") == contents_of(SAMPLE)
    assert sorted(os.listdir()) == ["sample", "saved", "tmp", "unpacked"]
    assert not os.listdir(temporary)


def test_any_flipped_bit_or_lost_byte_is_damage():
    path = packed(b"one", b"two")
    whole = path.read_bytes()
    for at in range(len(whole)):
        flipped = whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :]
        for data in (flipped, whole[:at], whole[:at] + whole[at + 1 :], whole + whole[at:]):
            with path.open("r+b") as file:
                file.write(data)
                file.truncate()
            with pytest.raises(BadInput, match=r"is damaged|neither a directory nor a pack"):
                Recording(path).verify_files()


@pytest.mark.parametrize(
    "chunks, named",
    [
        ([b"one", b"tw0"], "does not match its hash"),
        ([b"onet", b"wo"], "does not end where a frame does"),
        ([b"one"], "3 bytes, not 6"),
        ([b"one", b"two", bytes(2**24)], "bytes, not 6"),
    ],
)
def test_other_contents_with_good_checksums(temporary, chunks, named):
    path = packed(b"one", b"two")
    path.write_bytes(frames.join_pack(Path("take/log").read_bytes(), chunks))
    with pytest.raises(DamagedRecording, match=named):
        unpack(Recording(path), "again")
    with pytest.raises(DamagedRecording, match=named):
        _ = Recording(path).files
    assert not os.path.exists("again") and not os.listdir(temporary)


def test_torn_log_is_packed_as_far_as_it_is_whole():
    packed(b"one")
    os.truncate("take/log", os.path.getsize("take/log") - 1)
    pack(Recording("take"), "torn.overdub")
    recording = Recording("torn.overdub")
    recording.verify_files()
    assert recording.truncated and recording.event_count == 1


def test_failure_writes_and_overwrites_nothing():
    before = packed(b"one").read_bytes()
    os.symlink("elsewhere", "link")
    for output in ("take.overdub", "link", "take"):
        assert "already exists" in run("pack", "take", "-o", output, status=2).stderr
    assert "No such file" in run("pack", "take", "-o", "no/such", status=2).stderr
    assert "only the log" in run("pack", "take/log", "-o", "new", status=2).stderr
    Recording("take").files[1].path.write_bytes(b"two")
    assert "/file-0" in run("pack", "take", "-o", "new", status=2).stderr
    assert "/file-0" in run("show", "take", status=2).stderr
    assert sorted(os.listdir()) == ["link", "take", "take.overdub", "tmp"]
    assert Path("take.overdub").read_bytes() == before


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to become another user")
def test_recordings_move_between_users(studio, monkeypatch):
    # The capability reaches a checkout in a private directory. It is lost inside the sandbox.
    user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    user += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    script = f"id -u; date +%N; cat {studio.write('secret', 'only for root', 0o600)}"
    ours = studio.record("sh", "-c", script)
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        pack(ours.recording, f"{home}/from-root")
        for path in (home, f"{home}/from-root"):
            shutil.chown(path, 65534, 65534)
        monkeypatch.chdir(home)
        user += ["env", f"TMPDIR={home}"]
        assert run("replay", "from-root", prefix=user).stdout == ours.stdout

        theirs = run("record", "-o", "take", "sh", "-c", "id -u; date +%N", prefix=user).stdout
        run("pack", "take", "-o", "from-user", prefix=user)
        assert theirs.startswith("65534") and run("replay", "from-user").stdout == theirs

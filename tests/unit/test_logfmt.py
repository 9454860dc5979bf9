"""What a Writer writes, a Recording reads."""

import signal
import stat
from pathlib import Path

import pytest
import xxhash
from synthetic import AT_FDCWD, THREAD, Script, given, output

from overdub.logfmt import (
    ArgType,
    BadInput,
    DamagedRecording,
    Facts,
    Family,
    Insn,
    ItemType,
    Own,
    PathEntry,
    Recording,
    Seal,
    Slot,
    Task,
    Writer,
)


def test_facts(tmp_path):
    facts = Facts(
        "kernel", True, False, True, False, True, False, *range(1, 13),
        limits=tuple((number, 2 * number) for number in range(16)),
        uname=tuple("abcdef"),
        cwd="/home/\udcff",
        cpuid=((7, 0, 1, 2, 3, 4), (1, 2**32 - 1, 5, 6, 7, 8)),
    )  # fmt: skip
    Writer(tmp_path, facts).seal()
    read = Recording(tmp_path).facts
    assert read == facts
    assert len(read.raw) == 10968


def test_the_first_exec_gives_the_command(tmp_path):
    recording = Script(tmp_path, ("./app", "", "two words"), ("A=1", "B=é")).finish()
    assert recording.executable == "./app"
    assert recording.command == ("./app", "", "two words")
    assert recording.environment == ("A=1", "B=é")


@pytest.mark.parametrize("frame_size", [1, 7, 64, 1 << 18])
def test_events_survive_being_cut_anywhere(tmp_path, frame_size):
    script = Script(tmp_path, frame_size=frame_size)
    items = (given(b"name", 1), output(b"x" * 301, Slot.OTHER))
    script.call(1, "newfstatat", AT_FDCWD, 5, 6, 0, result=-2, items=items, time=1234)
    _, event = script.finish()
    assert (event.number, event.task, event.kind, event.code) == (1, 1, "syscall", 262)
    assert (event.args, event.result, event.time) == ((2**64 - 100, 5, 6, 0), -2, 1234)
    assert event.items == items
    assert (event.item(ItemType.INPUT, 1), event.item(ItemType.INPUT)) == (b"name", None)


def test_names_and_rows(tmp_path):
    script = Script(tmp_path)
    script.call(1, "fcntl", 0, 3)
    script.add(1, "syscall", 9999)
    script.signal(1, signal.SIGCHLD)
    script.signal(1, 40)
    script.add(1, "own", Own.TURN)
    script.add(1, "insn", Insn.RDTSCP)
    _, *events = script.finish()
    names = [event.name for event in events]
    assert names == ["fcntl", "syscall_9999", "SIGCHLD", "SIG40", "turn", "rdtscp"]
    row = events[0].row
    assert (row.variant, row.family, row.arg_types[0]) == ("F_GETFL", Family.FLAGS, ArgType.FD)
    assert events[2].row is None


def test_tasks_and_totals(tmp_path):
    script = Script(tmp_path)
    child = script.spawn(1)
    script.spawn(child, THREAD)
    script.signal(child, signal.SIGFPE, fatal=True)
    script.call(1, "exit_group", 256 + 3)
    script.warning("first")
    script.warning("second")
    script.seal(3)
    recording = Recording(tmp_path)
    assert recording.tasks == (
        Task(1, 0, 101, 101, 3, 10, 70, 3),
        Task(2, 1, 102, 102, 3, 30, 60, -signal.SIGFPE),
        Task(3, 2, 102, 103, 1, 50, 50, None),
    )
    assert (recording.event_count, recording.duration) == (7, 60)
    assert (recording.seal, recording.status, recording.truncated) == (Seal(3, False, 70), 3, False)
    assert recording.warnings == ("first", "second")


def test_a_task_that_nothing_made_is_left_out_with_a_warning(tmp_path):
    script = Script(tmp_path)
    script.add(5, "own", Own.START)
    recording = script.finish()
    assert [event.task for event in recording] == [1]
    assert "left out" in recording.warnings[0]


def test_later_records_of_a_path_only_add_flags(tmp_path):
    with Writer(tmp_path) as writer:
        writer.path(PathEntry("/a", stat.S_IFREG, file=writer.file(b"old"), size=3, mtime=-5))
        writer.path(link := PathEntry("/link", stat.S_IFLNK, target="../a"))
        writer.path(PathEntry("/a", changed=True))
    assert Recording(tmp_path).paths == {
        "/a": PathEntry("/a", stat.S_IFREG, True, 1, 3, -5),
        "/link": link,
    }


def test_a_later_record_can_supply_the_contents_once(tmp_path):
    with Writer(tmp_path) as writer:
        writer.path(PathEntry("/a", stat.S_IFREG, size=1, mtime=1))
        writer.path(PathEntry("/a", stat.S_IFREG, file=writer.file(b"22"), size=2, mtime=2))
        writer.path(PathEntry("/a", stat.S_IFREG, file=writer.file(b"333"), size=3, mtime=3))
    assert Recording(tmp_path).paths == {"/a": PathEntry("/a", stat.S_IFREG, False, 1, 2, 2)}


def test_files_are_stored_once_under_their_hash(tmp_path):
    contents = bytes(range(256)) * 5000
    with Writer(tmp_path) as writer:
        assert [writer.file(contents), writer.file(b""), writer.file(contents)] == [1, 2, 3]
    recording = Recording(tmp_path)
    recording.verify_files()
    assert recording.files[3].path == tmp_path / "files" / xxhash.xxh3_128_hexdigest(contents)
    assert recording.size == (tmp_path / "log").stat().st_size + len(contents)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda path: path.write_bytes(b"cOntents"), "does not match its hash"),
        (lambda path: path.write_bytes(b"content"), "has 7 bytes, not 8"),
        (lambda path: path.unlink(), "is missing"),
        (lambda path: (path.unlink(), path.mkdir()), "is not a regular file"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, harm, message):
    with Writer(tmp_path) as writer:
        writer.path(PathEntry("/etc/app.conf", stat.S_IFREG, file=writer.file(b"contents")))
    recording = Recording(tmp_path)
    harm(recording.files[1].path)
    with pytest.raises(DamagedRecording, match=f"{recording.files[1].hash}.*app.conf.*{message}"):
        recording.verify_files()


@pytest.mark.parametrize("make", [lambda _: None, Path.mkdir, Path.touch])
def test_what_is_no_recording_is_named(tmp_path, make):
    make(tmp_path / "monday")
    with pytest.raises(BadInput, match="monday is not a recording"):
        Recording(tmp_path / "monday")


def test_a_writer_refuses_what_it_cannot_write(tmp_path):
    script = Script(tmp_path)
    with pytest.raises(ValueError, match="back in time"):
        script.call(1, "getpid", time=1)
    script.seal()
    with pytest.raises(ValueError, match="closed"):
        script.warning("late")
    with pytest.raises(FileExistsError):
        Writer(tmp_path)

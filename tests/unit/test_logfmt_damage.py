"""Damage is always noticed, and a log that was only cut short is always read."""

import random
import resource
import struct

import frames
import pytest
import zstandard
from synthetic import Script, descriptor, order, output, program

from overdub.abi import format as abi
from overdub.logfmt import (
    BadInput,
    DamagedRecording,
    Item,
    ItemType,
    PathEntry,
    Recording,
    Resource,
    Writer,
)

HEADER_SIZE, FRAME_SIZE = abi.LogHeader.SIZE, abi.Frame.SIZE


@pytest.fixture
def log(tmp_path):
    """The bytes of a log with a frame of each type."""
    with Script(tmp_path, frame_size=200) as script:
        script.path(PathEntry("/a", file=script.file(b"a")))
        script.warning("careful")
        script.call(script.spawn(1), "exit", 0)
        script.mark(script.now)
        script.call(1, "exit_group", 0)
    return (tmp_path / "log").read_bytes()


@pytest.fixture
def reopen(tmp_path):
    def with_log(data):
        with (tmp_path / "log").open("r+b") as file:
            file.write(data)
            file.truncate()
        return Recording(tmp_path)

    return with_log


def frame_ends(log):
    ends = [HEADER_SIZE]
    while ends[-1] < len(log):
        ends.append(ends[-1] + FRAME_SIZE + abi.Frame.unpack(log, ends[-1]).stored_size)
    return ends


def test_every_flipped_bit_is_damage(log, reopen):
    for bit in range(8 * len(log)):
        data = bytearray(log)
        data[bit // 8] ^= 1 << bit % 8
        with pytest.raises(DamagedRecording, match=r"checksum|does not begin"):
            reopen(data)


def test_every_prefix_is_a_truncated_recording(log, reopen):
    whole = [event.raw for event in reopen(log)]
    first_frame_end = frame_ends(log)[1]
    for size in range(first_frame_end):
        with pytest.raises(DamagedRecording, match=r"need 24 bytes|before its first frame"):
            reopen(log[:size])
    counts = []
    for size in range(first_frame_end, len(log)):
        recording = reopen(log[:size])
        assert recording.truncated and recording.seal is None and recording.status is None
        assert [event.raw for event in recording] == whole[: recording.event_count]
        counts.append(recording.event_count)
    assert counts == sorted(counts) and (counts[0], counts[-1]) == (0, len(whole) - 1)


def test_bytes_missing_from_a_sealed_log_are_damage(log, reopen):
    seal = frame_ends(log)[-2]
    for start in range(seal):
        for end in {start + 1, min(start + 90, seal), seal}:
            with pytest.raises(DamagedRecording):
                reopen(log[:start] + log[end:])


def test_bytes_added_to_a_sealed_log_are_damage(log, reopen):
    for place in range(len(log) + 1):
        with pytest.raises(DamagedRecording):
            reopen(log[:place] + b"\xa5" + log[place:])
    ends = frame_ends(log)
    with pytest.raises(DamagedRecording, match="it is number 1, where number 2 should be"):
        reopen(log[: ends[2]] + log[ends[1] :])


def test_a_newer_version_is_not_called_damage(log, reopen):
    with pytest.raises(BadInput, match=r"newer overdub.*version 3") as caught:
        reopen(frames.packed(abi.LogHeader(abi.MAGIC.encode(), 3)) + log[HEADER_SIZE:])
    assert not isinstance(caught.value, DamagedRecording)


@pytest.mark.parametrize(
    ("frame_type", "task", "body", "excess", "message"),
    [
        (12, 0, b"", 0, "unknown type 12"),
        (9, 0, b"", 0, "no window's second frame"),
        (1, 0, b"", 0, "no other"),
        (2, 0, b"", 0, "task 0 is out of range"),
        (2, 2**31, b"", 0, "out of range"),
        (2, 1, b"abc", 1, "it holds 3 bytes, not 4"),
        (2, 1, b"abc", -1, "cannot decompress"),
        (2, 1, b"", 2**30, "larger than a frame can be"),
        (3, 0, bytes(31), 0, "cut short"),
        (3, 0, abi.File(id=70_000).pack(), 0, "file 70000"),
        (4, 0, abi.Path(path_size=100).pack(), 0, "cut short"),
        (5, 0, b"abc", 0, "need 8 bytes, it holds 3"),
        (7, 0, bytes(24), 0, "sealed at 0 bytes"),
    ],
)
def test_a_malformed_frame_with_good_checksums(
    log, reopen, frame_type, task, body, excess, message
):
    frame = frames.encode(frame_type, task, zstandard.compress(body), len(body) + excess, 1)
    with pytest.raises(DamagedRecording, match=f"frame at byte .*{message}"):
        reopen(log[: frame_ends(log)[1]] + frame)


def event_bytes(size=24, kind=1, arg_count=0, number=39, time=0):
    return abi.Event(size, kind, arg_count, number, time=time).pack()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (event_bytes(size=0), "0 is no size"),
        (event_bytes(size=28) + bytes(4), "28 is no size"),
        (event_bytes(kind=5), "unknown kind 5"),
        (event_bytes(kind=2, number=65), "unknown number 65"),
        (event_bytes(kind=3, number=0), "unknown number 0"),
        (event_bytes(arg_count=1), "1 arguments do not fit"),
        (event_bytes(size=80, arg_count=7) + bytes(56), "7 arguments do not fit"),
        (event_bytes(time=2**64 - 1), "time overflows"),
        (event_bytes(size=40) + abi.Item(3, 0, 16).pack() + bytes(8), "need 16 bytes, 8 remain"),
        (event_bytes(size=32) + abi.Item(99).pack(), "unknown item type 99"),
    ],
)
def test_a_malformed_event(tmp_path, data, message):
    script = Script(tmp_path)
    script.stream(1, data)
    with pytest.raises(DamagedRecording, match=f"task 1, event 1: .*{message}"):
        script.finish()


def packed(item_type, layout, *fields):
    return Item(item_type, 0, struct.pack("<" + layout, *fields))


@pytest.mark.parametrize(
    ("item", "message"),
    [
        (packed(ItemType.ORDER, "8x"), "order item cannot have 8 bytes"),
        (packed(ItemType.SENT, "41x"), "cannot have 41"),
        (packed(ItemType.PEER, "129x"), "cannot have 129"),
        (packed(ItemType.PASSED, "6x"), "cannot have 6"),
        (packed(ItemType.SIGINFO, "48x"), "cannot have 48"),
        (packed(ItemType.REGISTERS, "152x"), "too long"),
        (order(Resource.INODE, 1, 0), "serial 0"),
        (order(0, 1, 1), "unknown class"),
        (descriptor(-1), "negative"),
        (descriptor(3, file=2), "not stored"),
        (packed(ItemType.MAPPED, "I", 2), "not stored"),
        (Item(ItemType.RANGE, 0, abi.Range(0, 0, 0).pack()), "not stored"),
        (Item(ItemType.RANGE, 0, abi.Range(1, 0, 1).pack()), "past the end"),
        (Item(ItemType.RANGE, 0, abi.Range(1, 0, 2**64 - 1).pack()), "past the end"),
        (Item(ItemType.CHILD, 0, abi.Child(2**40, 0).pack()), "out of range"),
        (Item(ItemType.CHILD, 0, abi.Child(1, 0).pack()), "task 1 already exists"),
        (Item(ItemType.PAGES, 1, abi.Pages(0, 2).pack() + bytes(4096)), "pages that it counts"),
    ],
)
def test_a_malformed_item(tmp_path, item, message):
    script = Script(tmp_path)
    script.file(b"12345")
    script.call(1, "read", result=5, items=[item])
    with pytest.raises(DamagedRecording, match=f"task 1, event 1: .*{message}"):
        script.finish()


@pytest.mark.parametrize("item_type", ItemType)
def test_the_reader_knows_every_type_of_item(tmp_path, item_type):
    script = Script(tmp_path)
    script.stream(1, event_bytes(size=32) + abi.Item(item_type, size=1).pack())
    with pytest.raises(DamagedRecording, match=f"{item_type.name.lower()} item: need 1 bytes"):
        script.finish()


@pytest.mark.parametrize(
    "entry",
    [*map(PathEntry, ["", "a", "/a/../../b", "/..", "/a\0b"]), PathEntry("/a", file=1)],
)
def test_a_malformed_path(tmp_path, entry):
    with Writer(tmp_path) as writer:
        writer.path(entry)
    with pytest.raises(DamagedRecording, match="a path"):
        Recording(tmp_path)


@pytest.mark.parametrize("words", [(1, 5, 0), (1, 2**63, 0), (2, 0, 0)])
def test_a_malformed_stack(tmp_path, words):
    with Writer(tmp_path) as writer:
        items = [*program(["app"])[:2], packed(ItemType.STACK, "3Q", *words)]
        writer.event(1, "syscall", 59, items=items)
    with pytest.raises(DamagedRecording, match="new stack"):
        Recording(tmp_path)


def test_a_partial_event_at_the_end_of_a_stream_is_dropped(tmp_path):
    script = Script(tmp_path)
    script.call(1, "getpid")
    script.stream(1, event_bytes(size=1 << 31))
    script.close()
    assert [event.name for event in Recording(tmp_path)] == ["execve", "getpid"]


@pytest.mark.parametrize("finish", [Script.close, lambda script: script.seal(truncated=True)])
def test_several_tasks_are_cut_at_the_last_mark(tmp_path, finish):
    script = Script(tmp_path)
    child = script.spawn(1)
    script.mark(script.now)
    script.call(child, "getpid")
    script.spawn(1)
    finish(script)
    recording = Recording(tmp_path)
    assert [event.name for event in recording] == ["execve", "clone", "start"]
    assert recording.truncated and len(recording.tasks) == 2 and not recording.warnings


def test_a_failed_write_leaves_whole_frames(tmp_path):
    script = Script(tmp_path)
    script.mark(script.now)
    size = (tmp_path / "log").stat().st_size
    script.call(1, "read", items=[output(random.Random(1).randbytes(5000))])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size + 1000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            script.mark(script.now)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (tmp_path / "log").stat().st_size == size
    assert script.finish().event_count == 2

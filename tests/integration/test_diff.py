"""Comparing the events of two recordings."""

import random
import socket
import stat
import struct
import zlib
from itertools import pairwise

import pytest
from harness import OVERDUB
from synthetic import AT_FDCWD, THREAD, Script, descriptor, given, output, program
from test_manual import paste

from overdub.explorer.diff import diff as diff_module
from overdub.explorer.diff._align import align
from overdub.explorer.diff.diff import Edit, diff
from overdub.explorer.diff.rows import ABSENT, Alignment
from overdub.explorer.model.report import EventCounts
from overdub.logfmt import Item, ItemType, Recording, Slot


def write(script, fd, data, task=1, call="write"):
    sent = Item(ItemType.SENT, 0, struct.pack("<II", zlib.crc32(data), len(data)) + data[:32])
    script.call(task, call, fd, 0x1000 + fd, len(data), 0, 0, 0, result=len(data), items=[sent])


def open_file(script, path, fd):
    script.call(1, "openat", AT_FDCWD, 8, 0, result=fd, items=[given(path, 1), descriptor(fd)])


@pytest.fixture
def compare(tmp_path):
    def run(first, second, **options):
        recordings = []
        for name, fill in (("a", first), ("b", second)):
            script = Script(tmp_path / name)
            fill(script)
            recordings.append(script.finish())
        return diff(*recordings, **{"outputs": False, **options})

    return run


def changes(result):
    lines = [line for hunk in result.hunks for line in hunk.lines]
    return [(line.edit, line.count) for line in lines if line.edit is not Edit.MATCHED]


def test_descriptor_numbers_addresses_and_spellings_do_not_matter(compare):
    def first(script):
        open_file(script, b"/data", 3)
        script.call(1, "read", 3, 0x1000, 64, result=2, items=[output(b"hi")])
        write(script, 3, b"text")

    def second(script):
        script.call(1, "mmap", 0, 4096, 3, 0x22, -1, 0, result=0x7000)
        script.call(1, "open", 16, 0, result=9, items=[given(b"/data"), descriptor(9)])
        span = Item(ItemType.RANGE, 0, struct.pack("<IIQ", script.file(b"oh hi"), 0, 3))
        script.call(1, "read", 9, 0x2000, 4096, result=2, items=[span])
        write(script, 9, b"text", call="sendto")

    result = compare(first, second)
    assert result.same and result.events == EventCounts(matched=4)


def test_same_number_for_another_file_is_a_change(compare):
    def writing_to(path):
        return lambda script: (open_file(script, path, 3), write(script, 3, b"text"))

    result = compare(writing_to(b"/one"), writing_to(b"/two"))
    assert result.events == EventCounts(matched=1, added=2, deleted=2)


def test_pipes_and_sockets_do_not_depend_on_how_many_objects_came_before(compare):
    def fill(script, extra=False):
        if extra:
            open_file(script, b"/extra", 3)
        script.call(1, "pipe", 8, items=[output(struct.pack("<ii", 4, 5), Slot.OTHER)])
        write(script, 5, b"text")
        script.call(1, "socket", socket.AF_UNIX, socket.SOCK_STREAM, 0, result=6)
        script.call(1, "bind", 6, 8, 5, items=[given(b"\1\0/at", 1)])
        for _ in range(1 + extra):
            script.call(1, "accept", 6, 0, 0, result=7)
        write(script, 7, b"answer")

    result = compare(fill, lambda script: fill(script, True))
    assert result.events == EventCounts(matched=7, added=2)


def test_same_bytes_to_another_server_are_a_change(compare):
    def asking(server):
        def fill(script):
            script.call(1, "socket", socket.AF_UNIX, socket.SOCK_STREAM, 0, result=3)
            script.call(1, "connect", 3, 8, 6, items=[given(b"\1\0" + server, 1)])
            write(script, 3, b"question")

        return fill

    result = compare(asking(b"/one"), asking(b"/two"))
    assert result.events == EventCounts(matched=2, added=2, deleted=2)


def test_same_name_in_another_directory_is_a_change(compare):
    def reading_in(directory):
        def fill(script):
            script.call(1, "chdir", 8, items=[given(directory)])
            open_file(script, b"data", 3)

        return fill

    result = compare(reading_in(b"/one"), reading_in(b"/two"))
    assert result.events == EventCounts(matched=1, added=2, deleted=2)


def test_a_file_is_named_with_the_directory_that_it_was_opened_from(compare):
    def fill(script):
        opened = [given(b"/etc", 1), descriptor(3, stat.S_IFDIR)]
        script.call(1, "openat", AT_FDCWD, 8, 0, result=3, items=opened)
        script.call(1, "openat", 3, 8, 0, result=4, items=[given(b"hosts", 1), descriptor(4)])
        script.call(1, "close", 4)
        script.call(1, "close", 4, result=-9)

    texts = [line.second_text for line in compare(lambda _: None, fill).hunks[0].lines]
    assert texts[-2:] == ["close(4</etc/hosts>) = 0", "close(4) = -1 EBADF (Bad file descriptor)"]


@pytest.mark.parametrize(
    "case, edits",
    [("stdout_by_its_path", (1, 0)), ("other_clock", (1, 1)), ("other_call_for_the_time", (1, 1))],
)
def test_diff_counts_as_the_replay_did(studio, build, case, edits):
    before, after = (build("respellings.c", f"-DCHANGED={changed}") for changed in (0, 1))
    take = studio.record(before, case)
    replay = studio.replay(take.path, swap=[f"{before}={after}"], output=studio / "changed")
    result = diff(take.recording, Recording(studio / "changed"), outputs=False)
    for counts in (replay.report.events, result.events):
        assert (counts.added, counts.deleted, counts.replaced) == (*edits, 0)


def test_file_that_stdout_goes_to_stays_a_file_in_a_saved_replay(studio):
    script = "$0 record -o take -- sh -c 'echo one >>log; echo two' >>log"
    assert studio.run("sh", "-c", script, OVERDUB).status == 0
    studio.replay(studio / "take", env=["UNUSED=1"], output=studio / "saved")
    assert diff(Recording(studio / "take"), Recording(studio / "saved")).same


def test_other_error_is_a_replacement(compare):
    def failing(error):
        return lambda script: script.call(1, "stat", 8, 16, result=-error, items=[given(b"/x")])

    assert changes(compare(failing(1), failing(2))) == [(Edit.REPLACED, 1)]


def test_change_in_every_request_is_one_line_with_a_count(compare):
    def server(verbose):
        def fill(script):
            for number in range(5000):
                script.call(1, "read", 0, 8, 64, result=3, items=[output(b"GET")])
                if verbose:
                    write(script, 2, b"debug %d" % number)
                write(script, 1, b"%d verbose" % number if verbose else b"200")

        return fill

    result = compare(server(False), server(True))
    assert result.events == EventCounts(matched=5001, added=5000, replaced=5000)
    assert changes(result) == [(Edit.ADDED, 5000), (Edit.REPLACED, 5000)]
    assert sum(len(hunk.lines) for hunk in result.hunks) == 6


def test_distant_changes_get_their_own_context(compare):
    def fill(script, extra=()):
        for number in range(30):
            write(script, 1, b"line %d" % number)
            if number in extra:
                open_file(script, b"/extra%d" % number, 3)

    result = compare(fill, lambda script: fill(script, (5, 8, 20)))
    numbers = [[line.first for line in hunk.lines] for hunk in result.hunks]
    assert numbers == [[5, 6, None, 7, 8, 9, None, 10, 11], [20, 21, None, 22, 23]]
    assert '"/extra20"' in result.hunks[1].lines[2].second_text


def test_tasks_pair_by_what_they_run(compare):
    def shell(*commands):
        def fill(script):
            for command in commands:
                child = script.spawn(1)
                script.call(child, "execve", 0, 0, 0, items=program([command]))
                write(script, 1, command.encode(), task=script.spawn(child, THREAD))

        return fill

    result = compare(shell("/bin/b"), shell("/bin/a", "/bin/b"))
    assert result.events == EventCounts(matched=5, added=4)
    assert {(h.first_task, h.second_task) for h in result.hunks} == {(1, 1), (None, 2), (None, 3)}


def test_changes_beyond_the_limit_are_counted(compare, monkeypatch):
    monkeypatch.setattr(diff_module, "MAX_CHANGES", 3)
    result = compare(lambda _: None, lambda s: [open_file(s, b"/%d" % n, 3) for n in range(10)])
    assert (len(changes(result)), result.unlisted) == (3, 7)


def test_recordings_that_do_not_replay_are_not_called_the_same(compare):
    result = compare(lambda _: None, lambda _: None, outputs=True)
    assert result.same is None and result.outputs_error


def pairs_of(a, b):
    left, right = align((a, b), (a, b))
    assert [i for i in left if i != ABSENT] == list(range(len(a)))
    assert [j for j in right if j != ABSENT] == list(range(len(b)))
    return [pair for pair in zip(left, right, strict=True) if ABSENT not in pair]


def longest_common(a, b):
    row = [0] * (len(b) + 1)
    for x in a:
        above, row = row, [0]
        for j, y in enumerate(b):
            row.append(above[j] + 1 if x == y else max(above[j + 1], row[j]))
    return row[-1]


@pytest.mark.parametrize("length, alphabet, share", [(20, 3, 1), (200, 4, 0.95), (200, 300, 0.95)])
def test_alignment_is_valid_and_near_the_longest(length, alphabet, share):
    chance = random.Random(length + alphabet)
    found = best = 0
    for _ in range(40):
        a = [chance.randrange(alphabet) for _ in range(chance.randrange(length))]
        b = [x if chance.random() < 0.7 else chance.randrange(alphabet) for x in a]
        b = [x for x in b if chance.random() < 0.8]
        a, b = chance.sample([a, b], 2)
        pairs = pairs_of(a, b)
        assert all(a[i] == b[j] for i, j in pairs)
        assert all(p[0] < q[0] and p[1] < q[1] for p, q in pairwise(pairs))
        found, best = found + len(pairs), best + longest_common(a, b)
    assert found >= share * best


def test_alignment_resumes_after_a_long_insertion():
    a = list(range(1000))
    b = a[:500] + [1, 2, 3] * 2000 + a[500:]
    assert len(pairs_of(a, b)) == 1000


def test_rows_interleave_tasks_and_keep_an_added_call_in_its_place(compare):
    def fill(script, verbose=False):
        other = script.spawn(1, THREAD)
        for number in range(3):
            write(script, 1, b"main %d" % number)
            if verbose:
                write(script, 2, b"debug", task=other)
            write(script, 1, b"thread %d" % number, task=other)

    alignment = Alignment()
    compare(fill, lambda script: fill(script, True), alignment=alignment)
    rows = alignment.rows()
    assert list(rows.second) == [0, 1, *range(3, 12)]
    assert [first for first in rows.first if first != ABSENT] == [0, 1, *range(3, 9)]
    assert list(rows.change) == [0, 0, *[0, 1, 0] * 3]


def test_manual_example_reads_as_it_says(studio):
    shown = paste(studio, "diff.md")
    assert '"sum 6\\n", 6) = 6  (3 times)' in shown and "3 added, 1 replaced; 2 of 3" in shown

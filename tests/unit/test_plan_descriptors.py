"""The planner knows what is behind each descriptor."""

import os
import stat
import struct
from fcntl import F_DUPFD_CLOEXEC, F_SETFD, FD_CLOEXEC
from termios import FIOCLEX, FIONCLEX

import pytest
from plan_reader import PlanFile
from synthetic import (
    AT_FDCWD,
    CLONE_FILES,
    CLONE_FS,
    THREAD,
    Script,
    descriptor,
    given,
    output,
    program,
)

from overdub.abi.plan import ObjectFlags, ObjectKind
from overdub.logfmt import Slot

FIRST = 4  # the first object after stdin, stdout and stderr
ROOT, START, NOT_OPEN = 1, 2, 3


@pytest.fixture
def script(tmp_path):
    return Script(tmp_path)


def open_path(script, fd, path, task=1, base=AT_FDCWD, **details):
    items = [given(path, 1), descriptor(fd, **details)]
    script.call(task, "openat", base, 0, details.get("open_flags", 0), result=fd, items=items)


def objects_at(script, *probes):
    """The objects behind some descriptors; each probe is one of task 1, or (task, fd)."""
    for probe in probes:
        task, fd = probe if isinstance(probe, tuple) else (1, probe)
        script.call(task, "fstat", fd, 0)
    return [step.object for step in PlanFile(script.finish()).steps[-len(probes) :]]


def path_identity(base, path):
    state = base ^ 0xFFFFFFFF
    for byte in path:
        state ^= byte
        for _ in range(8):
            state = state >> 1 ^ (0x82F63B78 if state & 1 else 0)
    return state ^ 0xFFFFFFFF


def test_inherited_descriptors(tmp_path):
    inherited = [
        descriptor(1, stat.S_IFCHR, rdev=os.makedev(1, 3)),
        descriptor(2, stat.S_IFSOCK),
        descriptor(7, stat.S_IFREG),
    ]
    plan = PlanFile(Script(tmp_path, inherited=inherited).finish())
    assert plan.steps[0].links == [(2, 1), (3, 2), (4, 7)]
    assert [(entry.name, entry.kind, entry.flags) for entry in plan.objects] == [
        ("", ObjectKind.NONE, 0),
        ("stdin", ObjectKind.STREAM, 0),
        ("stdout", ObjectKind.STREAM, 0),
        ("stderr", ObjectKind.SOCKET, 0),
        ("descriptor 7", ObjectKind.STREAM, 0),
    ]


@pytest.mark.parametrize(
    ("details", "kind", "flags"),
    [
        ({}, ObjectKind.FILE, 0),
        ({"open_flags": os.O_WRONLY}, ObjectKind.FILE, ObjectFlags.WRITTEN),
        ({"flags": 1}, ObjectKind.STREAM, 0),
        ({"mode": stat.S_IFDIR}, ObjectKind.DIRECTORY, 0),
        ({"mode": stat.S_IFIFO}, ObjectKind.STREAM, 0),
        ({"mode": stat.S_IFCHR, "rdev": os.makedev(5, 0)}, ObjectKind.STREAM, 0),
        ({"mode": stat.S_IFCHR, "rdev": os.makedev(1, 9)}, ObjectKind.STREAM, ObjectFlags.DISCARDS),
    ],
)
def test_an_open_makes_an_object_of_its_kind(script, details, kind, flags):
    open_path(script, 3, b"some/name", **details)
    plan = PlanFile(script.finish())
    entry = plan.objects[FIRST]
    assert (entry.kind, entry.flags, entry.name) == (kind, flags, "some/name")
    assert (entry.created, plan.steps[1].links) == (plan.steps[1].position, [(FIRST, 3)])


def test_a_file_is_flagged_when_its_inode_is_written_later(script):
    for inode, open_flags in ((5, os.O_RDONLY), (6, os.O_RDONLY), (5, os.O_RDWR)):
        open_path(script, 3, b"file", inode=inode, open_flags=open_flags)
        script.call(1, "close", 3)
    flags = [entry.flags for entry in PlanFile(script.finish()).objects[FIRST:]]
    assert flags == [ObjectFlags.WRITTEN, 0, ObjectFlags.WRITTEN]


@pytest.mark.parametrize(
    ("name", "args", "kind", "survives_exec"),
    [
        ("socket", (2, 1, 0), ObjectKind.SOCKET, True),
        ("socket", (2, 1 | os.O_CLOEXEC, 0), ObjectKind.SOCKET, False),
        ("eventfd2", (0, os.O_CLOEXEC), ObjectKind.COUNTER, False),
        ("timerfd_create", (1, 0), ObjectKind.TIMER, True),
        ("epoll_create1", (os.O_CLOEXEC,), ObjectKind.EPOLL, False),
        ("memfd_create", (0, os.MFD_CLOEXEC), ObjectKind.FILE, False),
    ],
)
def test_created_objects(script, name, args, kind, survives_exec):
    script.call(1, name, *args, result=-24)
    script.call(1, name, *args, result=3)
    script.call(1, "execve", items=program(["next"]))
    script.call(1, "fstat", 3, 0)
    plan = PlanFile(script.finish())
    assert [entry.kind for entry in plan.objects[FIRST:]] == [kind]
    assert plan.steps[-1].object == (FIRST if survives_exec else 0)


def test_duplicates_share_an_object(script):
    script.call(1, "dup", 1, result=5)
    script.call(1, "dup2", 2, 1, result=1)
    script.call(1, "dup2", 9, 0, result=-9)
    script.call(1, "close", 2, result=-5)
    assert objects_at(script, 0, 1, 2, 5) == [1, 3, 0, 2]


def test_a_call_sees_the_table_as_it_was_before(script):
    script.call(1, "close", 1)
    assert PlanFile(script.finish()).steps[1].object == 2


def test_exec_closes_what_was_marked(script):
    script.call(1, "dup3", 0, 3, os.O_CLOEXEC, result=3)
    script.call(1, "dup2", 3, 3, result=3)
    script.call(1, "fcntl", 0, F_DUPFD_CLOEXEC, 4, result=4)
    for fd in (5, 6, 7, 8):
        script.call(1, "dup", 3, result=fd)
    script.call(1, "fcntl", 5, F_SETFD, FD_CLOEXEC)
    script.call(1, "ioctl", 6, FIOCLEX)
    script.call(1, "close_range", 7, 8, 4)
    script.call(1, "ioctl", 8, FIONCLEX)
    script.call(1, "execve", items=program(["next"]))
    assert objects_at(script, 0, 3, 4, 5, 6, 7, 8) == [1, 0, 0, 0, 0, 0, 1]


def test_a_failed_exec_closes_nothing(script):
    script.call(1, "dup3", 0, 3, os.O_CLOEXEC, result=3)
    script.call(1, "execve", result=-2)
    assert objects_at(script, 3) == [1]


def test_close_range_closes_exactly_its_range(script):
    for fd in range(3, 500):
        script.call(1, "dup", 0, result=fd)
    script.call(1, "close_range", 100, 299, 0)
    script.call(1, "close_range", 400, 2**32 - 1, 0)
    assert objects_at(script, *range(3, 500)) == [1] * 97 + [0] * 200 + [1] * 100 + [0] * 100


def test_tables_are_copied_or_shared_as_clone_says(script):
    process, thread, parted = script.spawn(1), script.spawn(1, THREAD), script.spawn(1, THREAD)
    script.call(parted, "unshare", CLONE_FILES)
    script.call(1, "close", 0)
    script.call(process, "close", 1)
    script.call(thread, "getpid")
    assert objects_at(script, (process, 0), (thread, 0), (parted, 0), 1) == [1, 0, 1, 2]


def test_call_keeps_the_object_that_another_thread_closes_meanwhile(script):
    thread = script.spawn(1, THREAD)
    script.call(1, "close", 0)
    assert objects_at(script, (thread, 0), (thread, 0)) == [1, 0]


def test_exec_leaves_a_shared_table_to_its_other_user(script):
    script.call(1, "fcntl", 0, F_SETFD, FD_CLOEXEC)
    child = script.spawn(1, CLONE_FILES)
    script.call(child, "execve", items=program(["next"]))
    assert objects_at(script, 0, (child, 0)) == [1, 0]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (b"/dev/stdin", 1),
        (b"/dev/stderr", 3),
        (b"/dev/fd/1", 2),
        (b"/proc/self/fd/2", 3),
        (b"/dev/fd/3", FIRST + 1),
        (b"/dev/fd/1x", FIRST + 1),
        (b"/dev/fd/", FIRST + 1),
    ],
)
def test_opening_a_descriptor_by_name(script, path, expected):
    open_path(script, 3, b"regular")
    open_path(script, 4, path)
    assert objects_at(script, 4) == [expected]


def test_a_path_takes_its_identity_from_its_base(script):
    open_path(script, 3, b"a", mode=stat.S_IFDIR)
    open_path(script, 4, b"b", base=3)
    open_path(script, 5, b"/c", base=3)
    open_path(script, 6, b"d", base=99)
    script.call(1, "chdir", 0, result=-2, items=[given(b"missing")])
    script.call(1, "chdir", 0, items=[given(b"e")])
    open_path(script, 7, b"f")
    script.call(1, "fchdir", 3)
    open_path(script, 8, b"b")
    assert [entry.identity for entry in PlanFile(script.finish()).objects[FIRST:]] == [
        path_identity(START, b"a"),
        path_identity(START, b"ab"),
        path_identity(ROOT, b"/c"),
        path_identity(NOT_OPEN, b"d"),
        path_identity(START, b"ef"),
        path_identity(START, b"ab"),
    ]


def test_the_working_directory_is_shared_only_with_clone_fs(script):
    sharing, separate = script.spawn(1, CLONE_FS), script.spawn(1)
    script.call(1, "chdir", 0, items=[given(b"/x")])
    open_path(script, 3, b"y", task=sharing)
    open_path(script, 3, b"y", task=separate)
    identities = [entry.identity for entry in PlanFile(script.finish()).objects[FIRST:]]
    assert identities == [path_identity(ROOT, b"/xy"), path_identity(START, b"y")]


def test_the_same_call_on_the_same_object_has_the_same_key(script):
    open_path(script, 3, b"/etc/hosts")
    script.call(1, "stat", 0, 0, items=[given(b"/etc/hosts")])
    script.call(1, "newfstatat", AT_FDCWD, 0, 0, 0, items=[given(b"/etc/hosts", 1)])
    script.call(1, "newfstatat", 3, 0, 0, 0x1000, items=[given(b"", 1)])
    script.call(1, "fstat", 3, 0)
    script.call(1, "stat", 0, 0, items=[given(b"/etc/passwd")])
    *same, other = [step.key for step in PlanFile(script.finish()).steps[2:]]
    assert len(set(same)) == 1
    assert other not in same


def test_other_calls_or_other_objects_have_other_keys(script):
    for fd in range(3, 60):
        script.call(1, "socket", 2, 1, 0, result=fd)
    for fd in range(60):
        for name in ("read", "write", "close"):
            script.call(1, name, fd)
    for number in range(1, 65):
        script.signal(1, number)
    keys = [step.key for step in PlanFile(script.finish()).steps[58:]]
    assert len(set(keys)) == len(keys)


def epoll_events(*pairs):
    return b"".join(struct.pack("<IQ", *pair) for pair in pairs)


def watch(script, operation, fd, data=0, epoll=3):
    script.call(1, "epoll_ctl", epoll, operation, fd, 0, items=[given(epoll_events((1, data)), 3)])


def epoll_links(script, *pairs):
    items = [output(epoll_events(*pairs))]
    script.call(1, "epoll_wait", 3, 0, 64, -1, result=len(pairs), items=items)
    return PlanFile(script.finish()).steps[-1].links


ADD, DELETE, MODIFY = 1, 2, 3


def test_epoll_data_leads_back_to_the_object(script):
    script.call(1, "epoll_create1", 0, result=3)
    script.call(1, "epoll_create1", 0, result=4)
    watch(script, ADD, 0, 0xA)
    watch(script, ADD, 1, 0xB)
    watch(script, MODIFY, 1, 0xC)
    watch(script, ADD, 2, 0xA, epoll=4)
    assert epoll_links(script, (4, 0xC), (1, 0xA), (1, 0xB)) == [(2, 4), (1, 1), (0, 1)]


def test_epoll_data_that_was_used_twice_goes_back_to_its_remaining_user(script):
    script.call(1, "epoll_create1", 0, result=3)
    script.call(1, "socket", 2, 1, 0, result=4)
    for fd in (0, 1, 4):
        watch(script, ADD, fd, 7)
    watch(script, DELETE, 1)
    script.call(1, "close", 4)
    assert epoll_links(script, (1, 7)) == [(1, 1)]


def test_poll_and_select_link_what_was_ready(script):
    pollfds = b"".join(struct.pack("<ihh", *f) for f in ((2, 4, 4), (0, 1, 0), (9, 1, 32)))
    script.call(1, "poll", 0, 3, -1, result=2, items=[output(pollfds, Slot.OTHER)])
    sets = [output(b"\x85", Slot.OTHER), output(b"\x04", Slot.OTHER + 2)]
    script.call(1, "select", 3, 1, 0, 1, 0, result=3, items=sets)
    script.call(1, "select", 3, 1, 0, 1, 0, result=-4, items=sets)
    links = [step.links for step in PlanFile(script.finish()).steps[1:]]
    assert links == [[(3, 4), (0, 32)], [(1, 1), (3, 3)], []]

"""The system call table, checked against the kernel's headers and the running kernel."""

import ctypes
import errno
import fcntl
import mmap
import os
import re
import select
import signal
import socket
import struct
import termios
from contextlib import ExitStack
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import product

import pytest
from table_rows import CORE, FILLER, NUMBERS, ROOT, compile_table, select_all

from overdub.abi.table import NO_COUNT, Family, RowFlags
from overdub.abi.table import ArgType as Type

AT_FDCWD, NOFOLLOW, REMOVEDIR, EMPTY_PATH = -100, 0x100, 0x200, 0x1000
IPC_RMID = 0
FUTEX_WAIT, FUTEX_WAKE, FUTEX_WAIT_BITSET, FUTEX_WAKE_BITSET, FUTEX_PRIVATE = 0, 1, 9, 10, 128

libc = ctypes.CDLL(None, use_errno=True)
libc.syscall.restype = ctypes.c_long


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return compile_table(tmp_path_factory.mktemp("table"))


@pytest.fixture(scope="module")
def selections(table):
    return select_all(table)


@pytest.fixture(scope="module")
def variants(selections):
    """The number behind each variant's name."""
    return {
        row.variant.decode(): next((arg for arg in args if arg != FILLER), FILLER)
        for _, args, row in selections
        if row.variant
    }


# Structure


def test_the_sweep_reaches_every_variant(variants):
    source = "".join(path.read_text() for path in CORE.glob("variants*.c"))
    written = set(re.findall(r"^\t\t[A-Z_]+\((?:\wetsockopt, )?([A-Z]\w+),", source, re.M))
    assert len(written) > 250
    assert written <= variants.keys()


def test_every_call_and_variant_has_its_name(selections):
    assert {call for call, _, _ in selections} == NUMBERS.keys()
    assert len(NUMBERS) > 380
    for call, _, row in selections:
        assert row.name.decode() == call
        assert not row.select


@pytest.mark.parametrize("number", [400, 1000, 0x40000001, 2**64 - 1])
def test_an_unnamed_number_is_unknown(table, number):
    row = table.row(number)
    assert (row.name, row.family, row.arg_count) == (b"unknown", Family.UNKNOWN, 6)


def test_only_refused_and_unknown_calls_give_a_reason(selections):
    for _, _, row in selections:
        assert bool(row.reason) == (row.family in (Family.UNKNOWN, Family.REFUSED)), row


def test_the_manual_names_what_is_refused_or_unknown(selections):
    patterns = re.findall(r"`([\w*]+)`", (ROOT / "docs/limits.md").read_text())
    for _, _, row in selections:
        if row.reason and b"does not implement" not in row.reason:
            names = [name.decode() for name in (row.name, row.variant) if name]
            needed = names if row.family == Family.UNKNOWN else names[-1:]
            assert any(fnmatchcase(*pair) for pair in product(needed, patterns)), row


def test_flags_agree_with_each_other(selections):
    for _, _, row in selections:
        if row.flags & RowFlags.PRIVATE:
            assert not row.flags & (RowFlags.BLOCKS | RowFlags.RELEASES), row
        if row.flags & RowFlags.HARMLESS:
            assert row.family == Family.QUERY, row
            assert Type.FD not in [arg.type for arg in row.args], row


def test_arguments_refer_to_each_other_correctly(selections):
    numbers = {Type.INT, Type.LONG, Type.HEX, Type.SIGNAL}
    counted = {Type.SOCKADDR, Type.OUT_RESULT, Type.OUT_SOCKLEN, Type.OUT_PAGES, Type.SEND}
    counted |= {Type.SEND_IOVEC, Type.RECEIVE_IOVEC}
    sized = {Type.IN, Type.OUT, Type.IN_OUT, Type.OUT_RESULT}
    for _, _, row in selections:
        types = [arg.type for arg in row.all_args]
        assert [kind != Type.NONE for kind in types] == [i < row.arg_count for i in range(6)], row
        for index, arg in enumerate(row.args):
            if arg.type == Type.DIRFD:
                assert types[index + 1] in (Type.PATH, Type.CHANGED_PATH), row
            if arg.count == NO_COUNT:
                assert arg.type not in counted, row
            elif arg.type == Type.OUT_SOCKLEN:
                assert types[arg.count] == Type.ADDRESS, row
            else:
                assert arg.type in counted | sized, row
                assert types[arg.count] in (Type.INT, Type.LONG), row
            assert arg.size or arg.type not in sized, row
            assert not arg.key_mask or arg.type in numbers, row


def test_logged_arguments_select_the_same_row(table, selections):
    for call, args, row in selections:
        logged = [0 if arg.type == Type.UNUSED else args[i] for i, arg in enumerate(row.args)]
        assert ctypes.addressof(table.row(call, *logged)) == ctypes.addressof(row), row


def test_a_stand_in_has_the_same_family_and_outputs(table, selections):
    def outputs(row):
        stored = (Type.OUT, Type.IN_OUT, Type.OUT_PAGES, Type.FD_SET, Type.IOCTL)
        return [(arg.type, arg.size) for arg in row.args if arg.type in stored]

    for _, args, row in selections:
        if row.matches:
            stand_in = table.row(row.matches - 1, *args)
            assert not stand_in.matches, row
            assert stand_in.family == row.family, row
            assert all(a == b for a, b in zip(outputs(row), outputs(stand_in), strict=False)), row


def test_a_request_is_read_as_32_bits(table):
    assert table.row("ioctl", 0, 0xFFFFFFFF80045430).variant == b"TIOCGPTN"


def test_a_request_without_a_row_needs_an_encoded_size(table):
    assert table.row("ioctl", 0, 0x8010EE01).args[2].type == Type.IOCTL
    assert table.row("ioctl", 0, 0xEE01).family == Family.UNKNOWN


@pytest.mark.parametrize(
    ("flags", "kind"),
    [
        (os.O_RDONLY, Type.PATH),
        (os.O_PATH | os.O_RDWR, Type.PATH),
        (os.O_WRONLY, Type.CHANGED_PATH),
        (os.O_RDONLY | os.O_CREAT, Type.CHANGED_PATH),
        (os.O_RDONLY | os.O_TRUNC, Type.CHANGED_PATH),
    ],
)
def test_open_says_whether_it_changes_the_file(table, flags, kind):
    assert table.row("open", "a", flags).args[0].type == kind
    assert table.row("openat", AT_FDCWD, "a", flags).args[1].type == kind


# Keys

P = object()  # some pointer

# The calls on one line mean the same, and no two lines do.
MEANINGS = [
    [
        ("write", "a", P, 1),
        ("writev", "a", P, 2),
        ("pwrite64", "a", P, 3, 4),
        ("pwritev", "a", P, 5, 6),
        ("pwritev2", "a", P, 5, 6, 0, 1),
        ("sendto", "a", P, 7, socket.MSG_NOSIGNAL, "peer", 16),
        ("sendmsg", "a", P, socket.MSG_MORE),
    ],
    [("write", "b", P, 1)],
    [
        ("read", "a", P, 1),
        ("readv", "a", P, 2),
        ("pread64", "a", P, 3, 4),
        ("preadv", "a", P, 5, 6),
        ("preadv2", "a", P, 5, 6, 0, 1),
        ("recvfrom", "a", P, 7, socket.MSG_DONTWAIT, P, P),
        ("recvmsg", "a", P, socket.MSG_CMSG_CLOEXEC),
    ],
    [("recvfrom", "a", P, 1, socket.MSG_PEEK), ("recvmsg", "a", P, socket.MSG_PEEK)],
    [("open", "a", os.O_RDONLY), ("openat", AT_FDCWD, "a", os.O_CLOEXEC)],
    [("open", "a", os.O_DIRECTORY)],
    [("creat", "a", 0o600), ("open", "a", os.O_WRONLY), ("openat", 5, "a", os.O_WRONLY, 0o644)],
    [("stat", "a"), ("fstat", "a"), ("newfstatat", 5, "a", P, EMPTY_PATH)],
    [("lstat", "a"), ("newfstatat", AT_FDCWD, "a", P, NOFOLLOW)],
    [("statx", AT_FDCWD, "a", 0, 0x7FF), ("statx", AT_FDCWD, "a", EMPTY_PATH, 1)],
    [("access", "a", 4), ("faccessat", 5, "a", 4), ("faccessat2", 5, "a", 4, 0x200)],
    [("access", "a", 2)],
    [("readlink", "a", P, 10), ("readlinkat", 5, "a", P, 20)],
    [("mkdir", "a", 0o700), ("mkdirat", 5, "a", 0o755)],
    [("unlink", "a"), ("unlinkat", 5, "a", 0)],
    [("rmdir", "a"), ("unlinkat", 5, "a", REMOVEDIR)],
    [("rename", "a", "b"), ("renameat", 5, "a", 6, "b"), ("renameat2", 5, "a", 6, "b", 1)],
    [("rename", "b", "a")],
    [("symlink", "a", "b"), ("symlinkat", "a", 5, "b")],
    [("chmod", "a", 1), ("fchmod", "a", 2), ("fchmodat", 5, "a", 3), ("fchmodat2", 5, "a", 4, 0)],
    [("lchown", "a", 1, 1), ("fchownat", 5, "a", 2, 2, NOFOLLOW)],
    [("lseek", "a", 1, os.SEEK_SET), ("lseek", "a", 2, os.SEEK_SET)],
    [("lseek", "a", 1, os.SEEK_END)],
    [("pipe", P), ("pipe2", P, os.O_CLOEXEC)],
    [("eventfd", 0), ("eventfd2", 1, os.O_CLOEXEC)],
    [
        ("dup", "a"),
        ("dup2", "a", 5),
        ("dup3", "a", 6, os.O_CLOEXEC),
        ("fcntl", "a", fcntl.F_DUPFD, 7),
        ("fcntl", "a", fcntl.F_DUPFD_CLOEXEC, 8),
    ],
    [("fcntl", "a", fcntl.F_GETFL), ("fcntl", "a", fcntl.F_GETFL, 99)],
    [("fcntl", "a", fcntl.F_GETFD)],
    [("ioctl", "a", termios.TCGETS)],
    [("ioctl", "a", termios.TIOCGWINSZ)],
    [("flock", "a", fcntl.LOCK_EX), ("flock", "a", fcntl.LOCK_EX | fcntl.LOCK_NB)],
    [("flock", "a", fcntl.LOCK_UN)],
    [("socket", 2, 1, 0), ("socket", 2, 1 | socket.SOCK_CLOEXEC | socket.SOCK_NONBLOCK, 6)],
    [("socket", 1, 2, 0)],
    [("connect", "a", "peer", 16), ("connect", "b", "peer", 128)],
    [("connect", "a", "other", 16)],
    [("accept", "a", 0, 0), ("accept4", "a", P, P, socket.SOCK_CLOEXEC)],
    [("setsockopt", "a", 1, 2, P, 4), ("setsockopt", "a", 1, 2, P, 8)],
    [("setsockopt", "a", 1, 9, P, 4)],
    [("poll", P, 1, -1), ("ppoll", P, 2, P, P, 8)],
    [("select", 4, P), ("pselect6", 9, P, P)],
    [("epoll_create", 1024), ("epoll_create1", os.O_CLOEXEC)],
    [("epoll_wait", "a", P, 1, 0), ("epoll_pwait", "b", P, 2, 5), ("epoll_pwait2", "a", P, 3)],
    [("epoll_ctl", "a", 1, "b", P)],
    [("epoll_ctl", "a", 2, "b", P)],
    [("epoll_ctl", "a", 1, "c", P)],
    [("fork",), ("vfork",), ("clone", 0x1200011), ("clone3", P, 88)],
    [("execve", "a"), ("execveat", 5, "b")],
    [("wait4", -1), ("wait4", 1234, P, os.WNOHANG)],
    [("kill", 10, signal.SIGTERM), ("kill", 11, signal.SIGTERM)],
    [("kill", 10, signal.SIGHUP)],
    [("futex", P, FUTEX_WAIT, 1), ("futex", P, FUTEX_WAIT_BITSET | FUTEX_PRIVATE | 256, 2)],
    [("futex", P, FUTEX_WAKE | FUTEX_PRIVATE, 1), ("futex", P, FUTEX_WAKE_BITSET, 9)],
    [("nanosleep", P, P), ("clock_nanosleep", 0, 0, P), ("clock_nanosleep", 1, 1, P)],
    [("clock_gettime", 0, P)],
    [("clock_gettime", 1, P)],
    [("getrandom", P, 8, 1)],
    [("getrandom", P, 8, 0)],
    [("getrandom", P, 16, 1)],
    [("getrlimit", 7, P), ("prlimit64", 0, 7, 0, P)],
    [("setrlimit", 7, P), ("prlimit64", 12, 7, P, 0)],
    [("getrlimit", 3, P)],
]


@pytest.mark.parametrize("calls", [m for m in MEANINGS if len(m) > 1], ids=lambda m: m[0][0])
def test_calls_that_mean_the_same_share_a_key(table, calls):
    assert len({table.key(*call) for call in calls}) == 1


def test_calls_that_differ_have_different_keys(table):
    assert len({table.key(*calls[0]) for calls in MEANINGS}) == len(MEANINGS)


# Sizes


@dataclass(frozen=True)
class Memory:
    """A pointer to as many bytes as the row declares, which start with these."""

    start: bytes = b""


OUT = Memory()
ZEROS = Memory(bytes(256))
LOOPBACK = Memory(b"lo".ljust(40, b"\0"))
WRITE_LOCK = Memory(struct.pack("hhqqq", fcntl.F_WRLCK, 0, 0, 0, 0))


class World:
    """Kernel objects for one call to act on, made on first use."""

    def __init__(self, directory, stack):
        self.path = directory
        self.stack = stack

    def own(self, fd):
        self.stack.callback(os.close, fd)
        return fd

    def system_v(self, get, control, *args):
        number = getattr(libc, get)(0, *args, 0o600)
        if number < 0:
            pytest.skip("no System V objects")
        self.stack.callback(getattr(libc, control), number, IPC_RMID, IPC_RMID)
        return number

    @cached_property
    def name(self):
        (self.path / "file").write_bytes(b"some bytes")
        return bytes(self.path / "file")

    @cached_property
    def link(self):
        (self.path / "link").symlink_to("target")
        return bytes(self.path / "link")

    @cached_property
    def file(self):
        return self.own(os.open(self.name, os.O_RDWR))

    @cached_property
    def directory(self):
        return self.own(os.open(self.path, os.O_DIRECTORY))

    @cached_property
    def terminal(self):
        master, _ = map(self.own, os.openpty())
        return master

    @cached_property
    def readable(self):
        ours, theirs = map(self.stack.enter_context, socket.socketpair())
        theirs.bind("")
        theirs.send(b"hello")
        return ours.fileno()

    @cached_property
    def listener(self):
        listener = self.stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.stack.enter_context(socket.create_connection(listener.getsockname()))
        return listener.fileno()

    @cached_property
    def epoll(self):
        epoll = self.stack.enter_context(select.epoll())
        epoll.register(self.readable)
        return epoll.fileno()

    @cached_property
    def timerfd(self):
        return self.own(libc.timerfd_create(1, 0))

    @cached_property
    def child(self):
        return os.posix_spawnp("true", ["true"], {})

    @cached_property
    def pages(self):
        pages = self.stack.enter_context(mmap.mmap(-1, 3 * mmap.PAGESIZE))
        return ctypes.addressof(ctypes.c_char.from_buffer(pages))

    @cached_property
    def semaphores(self):
        return self.system_v("semget", "semctl", 2)

    @cached_property
    def segment(self):
        return self.system_v("shmget", "shmctl", 4096)

    @cached_property
    def queue(self):
        return self.system_v("msgget", "msgctl")

    @property
    def pollfds(self):
        return Memory(struct.pack("ihh", self.readable, select.POLLIN, 0) * 2)

    @property
    def fd_set(self):
        return Memory((1 << self.readable).to_bytes(128, "little"))


def each(*call):
    return product(*(arg if isinstance(arg, list) else [arg] for arg in call))


SHORT_SOCKLEN = 6

# After the call's name, a string names a variant or something in the World.
REAL_CALLS = [
    ("read", "file", OUT, 64),
    ("pread64", "file", OUT, 4, 2),
    ("recvfrom", "readable", OUT, 64, 0, OUT, "socklen"),
    ("sendfile", "readable", "file", ZEROS, 4),
    ("copy_file_range", "file", ZEROS, "file", Memory(struct.pack("q", 100)), 4, 0),
    ("getdents", "directory", OUT, 512),
    ("getdents64", "directory", OUT, 512),
    ("getcwd", OUT, 2048),
    ("readlink", "link", OUT, 64),
    ("readlinkat", AT_FDCWD, "link", OUT, 3),
    ("stat", "name", OUT),
    ("lstat", "link", OUT),
    ("fstat", "file", OUT),
    ("newfstatat", AT_FDCWD, "name", OUT, 0),
    ("statx", AT_FDCWD, "name", 0, 0xFFF, OUT),
    ("statfs", "name", OUT),
    ("fstatfs", "file", OUT),
    ("cachestat", "file", ZEROS, OUT, 0),
    ("utime", "name", ZEROS),
    ("utimes", "name", ZEROS),
    ("utimensat", AT_FDCWD, "name", ZEROS, 0),
    ("pipe", OUT),
    ("pipe2", OUT, 0),
    ("socketpair", socket.AF_UNIX, socket.SOCK_STREAM, 0, OUT),
    ("accept", "listener", OUT, "socklen"),
    ("getsockname", "listener", OUT, "socklen"),
    ("getpeername", "readable", OUT, "socklen"),
    ("getsockopt", "listener", socket.SOL_SOCKET, socket.SO_TYPE, OUT, "socklen"),
    ("setsockopt", "listener", socket.SOL_SOCKET, socket.SO_LINGER, ZEROS, 8),
    ("poll", "pollfds", 2, 0),
    ("ppoll", "pollfds", 2, Memory(struct.pack("qq", 9, 0)), ZEROS, 8),
    ("select", 1000, "fd_set", 0, 0, Memory(struct.pack("qq", 9, 0))),
    ("pselect6", 1000, "fd_set", 0, 0, Memory(struct.pack("qq", 9, 0)), 0),
    ("epoll_ctl", "epoll", "EPOLL_CTL_MOD", "readable", ZEROS),
    ("epoll_wait", "epoll", OUT, 4, 0),
    ("epoll_pwait2", "epoll", OUT, 1, ZEROS, ZEROS, 8),
    ("wait4", "child", OUT, 0, OUT),
    ("waitid", os.P_PID, "child", OUT, os.WEXITED, OUT),
    ("mincore", "pages", 2 * mmap.PAGESIZE + 1, OUT),
    ("getresuid", OUT, OUT, OUT),
    ("getresgid", OUT, OUT, OUT),
    ("getgroups", 256, OUT),
    ("getrlimit", 7, OUT),
    ("prlimit64", 0, 7, 0, OUT),
    ("capget", Memory(struct.pack("Ii", 0x20080522, 0)), OUT),
    ("rt_sigpending", OUT, 8),
    ("clock_gettime", 1, OUT),
    ("clock_getres", 1, OUT),
    ("gettimeofday", OUT, OUT),
    ("time", OUT),
    ("adjtimex", ZEROS),
    ("nanosleep", ZEROS, OUT),
    ("clock_nanosleep", 1, 0, ZEROS, OUT),
    ("getitimer", signal.ITIMER_VIRTUAL, OUT),
    ("setitimer", signal.ITIMER_VIRTUAL, ZEROS, OUT),
    ("timerfd_gettime", "timerfd", OUT),
    ("timerfd_settime", "timerfd", 0, ZEROS, OUT),
    ("getcpu", OUT, OUT),
    ("sched_getaffinity", 0, 1024, OUT),
    ("sched_getparam", 0, OUT),
    ("sched_getattr", 0, OUT, 128, 0),
    ("sched_rr_get_interval", 0, OUT),
    ("getrandom", OUT, 33, 0),
    ("uname", OUT),
    ("sysinfo", OUT),
    ("getrusage", 0, OUT),
    ("times", OUT),
    ("semop", "semaphores", ZEROS, 2),
    *each("semctl", "semaphores", 0, ["IPC_STAT", "IPC_INFO", "SEM_INFO"], OUT),
    *each("shmctl", "segment", ["IPC_STAT", "IPC_INFO", "SHM_INFO"], OUT),
    *each("msgctl", "queue", ["IPC_STAT", "IPC_INFO", "MSG_INFO"], OUT),
    *each("prctl", ["PR_GET_NAME", "PR_GET_PDEATHSIG", "PR_GET_CHILD_SUBREAPER"], OUT),
    *each("arch_prctl", ["ARCH_GET_XCOMP_SUPP", "ARCH_GET_XCOMP_PERM"], OUT),
    *each("fcntl", "file", ["F_GETLK", "F_SETLK", "F_OFD_GETLK", "F_OFD_SETLKW"], WRITE_LOCK),
    *each("fcntl", "file", ["F_GETOWN_EX", "F_GET_RW_HINT"], OUT),
    *each("ioctl", "file", ["FIONREAD", "FIGETBSZ", "FIOQSIZE"], OUT),
    *each("ioctl", "file", ["FS_IOC_GETFLAGS", "FS_IOC_FSGETXATTR"], OUT),
    *each("ioctl", "file", ["FIONBIO", "FIOASYNC"], ZEROS),
    *each("ioctl", "terminal", ["TCGETS", "TCGETS2", "TCGETA", "TIOCGLCKTRMIOS"], OUT),
    *each("ioctl", "terminal", ["TIOCGWINSZ", "TIOCGPGRP", "TIOCOUTQ", "TIOCGETD"], OUT),
    *each("ioctl", "terminal", ["TIOCGPTN", "TIOCGDEV", "TIOCGPKT", "TIOCGPTLCK"], OUT),
    *each("ioctl", "terminal", ["TCSETS", "TCSETS2", "TCSETA", "TIOCSWINSZ"], ZEROS),
    *each("ioctl", "readable", ["FIOGETOWN", "SIOCGPGRP", "TIOCOUTQ"], OUT),
    *each("ioctl", "listener", ["SIOCGIFFLAGS", "SIOCGIFADDR", "SIOCGIFNETMASK"], LOOPBACK),
    *each("ioctl", "listener", ["SIOCGIFMTU", "SIOCGIFHWADDR", "SIOCGIFINDEX"], LOOPBACK),
]


def declared_size(arg, args, result=None):
    """The bytes that a row allows an argument: before the call, or given its result."""
    count = 1 if arg.count == NO_COUNT else args[arg.count]
    match arg.type:
        case Type.IN | Type.OUT | Type.IN_OUT:
            return arg.size * count
        case Type.OUT_RESULT:
            return arg.size * (count if result is None else result)
        case Type.OUT_SOCKLEN:
            return SHORT_SOCKLEN
        case Type.OUT_PAGES:
            return -(-count // mmap.PAGESIZE)
        case Type.FD_SET:
            return -(-args[0] // 64) * 8
        case Type.SIGMASK:
            return 8
    pytest.fail(f"a pointer is declared as {Type(arg.type).name}")


class Canary:
    """`size` bytes and then `slack` more, up against a page that cannot be touched."""

    def __init__(self, start, size, slack, fill):
        self.pages = mmap.mmap(-1, 2 * mmap.PAGESIZE)
        base = ctypes.addressof(ctypes.c_char.from_buffer(self.pages))
        assert libc.mprotect(ctypes.c_void_p(base + mmap.PAGESIZE), mmap.PAGESIZE, 0) == 0
        self.span = slice(mmap.PAGESIZE - size - slack, mmap.PAGESIZE)
        self.before = self.pages[self.span] = start[:size].ljust(size + slack, bytes([fill]))
        self.pointer = ctypes.c_void_p(base + self.span.start)

    def changed(self):
        return {i for i, byte in enumerate(self.pages[self.span]) if byte != self.before[i]}


def make_call(table, world, call, slack, fill):
    """Yields each pointer's index, type and declared size, and the offsets that changed."""
    world.socklen = ctypes.pointer(ctypes.c_int(SHORT_SOCKLEN))
    name, *args = call
    args = [getattr(world, arg) if isinstance(arg, str) else arg for arg in args]
    row = table.row(name, *args)
    assert row.arg_count == len(args)
    canaries = {
        index: Canary(arg.start, declared_size(row.args[index], args), slack, fill)
        for index, arg in enumerate(args)
        if isinstance(arg, Memory)
    }
    passed = [ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args]
    for index, canary in canaries.items():
        passed[index] = canary.pointer
    result = libc.syscall(ctypes.c_long(NUMBERS[name]), *passed, *[ctypes.c_long()] * 4)
    if result < 0:
        error = ctypes.get_errno()
        if error in (errno.ENOSYS, errno.ENOTTY, errno.EOPNOTSUPP, errno.EPERM):
            pytest.skip(f"this machine answers {errno.errorcode[error]}")
        pytest.fail(f"{row} failed with {errno.errorcode[error]}")
    if row.family == Family.ACCEPT:
        world.own(result)
    if row.family == Family.PAIR:
        (canary,) = canaries.values()
        for fd in struct.unpack_from("ii", canary.pages, canary.span.start):
            world.own(fd)
    for index, canary in canaries.items():
        arg = row.args[index]
        yield index, arg.type, declared_size(arg, args, result), canary.changed()


def call_id(call):
    return "-".join([call[0], *(arg for arg in call if isinstance(arg, str) and arg.isupper())])


@pytest.mark.parametrize("call", REAL_CALLS, ids=call_id)
def test_the_kernel_touches_what_the_row_declares(table, variants, tmp_path, call):
    """With slack, a stray store changes a canary. With none, a stray load fails with EFAULT."""
    call = [variants.get(arg, arg) for arg in call]
    unstored = {}
    for slack, fill in ((512, 0xA5), (512, 0x5A), (512, 0xC3), (0, 0x3C)):
        directory = tmp_path / str(fill)
        directory.mkdir()
        with ExitStack() as stack:
            world = World(directory, stack)
            for index, kind, size, changed in make_call(table, world, call, slack, fill):
                assert changed <= set(range(0 if kind in (Type.IN, Type.SIGMASK) else size))
                if kind == Type.OUT:
                    unstored[index] = unstored.get(index, set(range(size))) - changed
    assert not any(unstored.values())

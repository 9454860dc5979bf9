"""Recordings written by hand, one event at a time."""

import stat
import struct

from overdub.abi.format import Child, Descriptor, Image, Order
from overdub.logfmt import Facts, Item, ItemType, Own, Recording, Slot, Writer

CALLS = {
    "read": 0, "write": 1, "open": 2, "close": 3, "stat": 4, "fstat": 5, "poll": 7, "mmap": 9,
    "ioctl": 16, "pipe": 22, "select": 23, "dup": 32, "dup2": 33, "getpid": 39, "sendfile": 40,
    "socket": 41, "connect": 42, "accept": 43, "sendto": 44, "recvfrom": 45, "sendmsg": 46,
    "recvmsg": 47, "bind": 49, "socketpair": 53, "clone": 56, "execve": 59, "exit": 60,
    "wait4": 61, "fcntl": 72, "chdir": 80, "fchdir": 81, "getdents64": 217, "exit_group": 231,
    "epoll_wait": 232, "epoll_ctl": 233, "waitid": 247, "openat": 257, "newfstatat": 262,
    "unshare": 272, "splice": 275, "timerfd_create": 283, "accept4": 288, "eventfd2": 290,
    "epoll_create1": 291, "dup3": 292, "pipe2": 293, "memfd_create": 319, "close_range": 436,
}  # fmt: skip

AT_FDCWD = -100
CLONE_FS, CLONE_FILES = 0x200, 0x400
THREAD = 0x10900 | CLONE_FS | CLONE_FILES
STACK_TOP = 0x7FFF_0000_0000
FIRST_PID = 101


def given(data, slot=0):
    return Item(ItemType.INPUT, slot, data)


def output(data, slot=Slot.DATA):
    return Item(ItemType.OUTPUT, slot, data)


def order(resource_class, number, serial):
    return Item(ItemType.ORDER, 0, Order(resource_class << 56 | number, serial).pack())


def descriptor(fd, mode=stat.S_IFREG, open_flags=0, flags=0, file=0, rdev=0, inode=0):
    fields = Descriptor(fd, open_flags, mode, flags, file, rdev, 1, inode).pack()
    return Item(ItemType.DESCRIPTOR, 0, fields)


def siginfo(number, code, pid):
    return struct.pack("<iiiii", number, 0, code, 0, pid).ljust(128, b"\0")


def program(command, environment=()):
    """The items of a successful exec."""
    texts = [text.encode() + b"\0" for text in (*command, *environment)]
    address = STACK_TOP - sum(map(len, texts))
    pointers = []
    for text in texts:
        pointers.append(address)
        address += len(text)
    count = len(command)
    words = [count, *pointers[:count], 0, *pointers[count:], 0, 0, 0]
    return [
        given(command[0].encode()),
        Item(ItemType.IMAGE, 0, Image(stack_top=STACK_TOP, stack_limit=1 << 23).pack()),
        Item(ItemType.STACK, 0, struct.pack(f"<{len(words)}Q", *words) + b"".join(texts)),
    ]


class Script(Writer):
    """Begins with an execve, and is sealed at the end of a `with` unless it is closed before.

    Each event comes 10 ns after the latest so far, unless it is given a time. Task N has
    thread id 100 + N.
    """

    def __init__(self, path, command=("/bin/app",), environment=(), inherited=None, **options):
        options.setdefault("facts", Facts(pid=FIRST_PID))
        super().__init__(path, **options)
        self.now = 0
        self.last_task = 1
        if inherited is None:
            inherited = [descriptor(fd, stat.S_IFIFO) for fd in range(3)]
        self.call(1, "execve", 0, 0, 0, items=[*program(command, environment), *inherited])

    def __exit__(self, *_):
        if not self.closed:
            self.seal()

    def finish(self):
        self.__exit__()
        return Recording(self.directory)

    def add(self, task, kind, code, args=(), result=0, items=(), time=None):
        time = self.now + 10 if time is None else time
        self.now = max(self.now, time)
        self.event(task, kind, code, args, result, time, items)

    def call(self, task, name, *args, **details):
        self.add(task, "syscall", CALLS[name], args, **details)

    def signal(self, task, number, code=0, pid=0, fatal=False, time=None):
        item = Item(ItemType.SIGINFO, 0, siginfo(number, code, pid))
        self.add(task, "signal", number, (0, fatal, 0), items=[item], time=time)

    def clone(self, parent, flags=0, time=None):
        """Log the making of a task, but not its start. Returns its number."""
        self.last_task += 1
        child = Item(ItemType.CHILD, 0, Child(self.last_task, flags).pack())
        self.call(parent, "clone", flags, result=100 + self.last_task, items=[child], time=time)
        return self.last_task

    def spawn(self, parent, flags=0):
        child = self.clone(parent, flags)
        self.add(child, "own", Own.START)
        return child

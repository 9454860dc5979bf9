"""Names for the numbers of format.h and table.h, which explain them. A test compares the two."""

from enum import IntEnum


class Own(IntEnum):
    """enum od_own"""

    START = 1
    TURN = 2
    SHARED = 3
    PAGES = 4
    STOP = 5
    ACCESS = 6
    CALL = 7


class Insn(IntEnum):
    """enum od_insn"""

    RDTSC = 1
    RDTSCP = 2


class ItemType(IntEnum):
    """enum od_item_type"""

    ORDER = 1
    INPUT = 2
    OUTPUT = 3
    RANGE = 4
    SENT = 5
    DESCRIPTOR = 6
    PEER = 7
    LOCAL = 8
    PASSED = 9
    MAPPED = 10
    SITES = 11
    IMAGE = 12
    STACK = 13
    CHILD = 14
    SIGINFO = 15
    REGISTERS = 16
    PAGES = 17
    WAITS = 18
    FRAME = 19
    MEMORY = 20
    DISCARDED = 21
    FILTERED = 22


class Slot(IntEnum):
    """enum od_slot_id"""

    DATA = 0
    ADDRESS = 1
    ADDRESS_SIZE = 2
    CONTROL = 3
    CONTROL_SIZE = 4
    MESSAGE_FLAGS = 5
    OTHER = 8


class Resource(IntEnum):
    """enum od_resource_class"""

    SPACE = 1
    SHARED = 2
    INODE = 3
    NAME = 4
    PROCESS = 5
    SCHEDULE = 6


class Family(IntEnum):
    """enum od_family"""

    UNKNOWN = 0
    REFUSED = 1
    QUERY = 2
    SETTING = 3
    IDENTITY = 4
    THREAD = 5
    CLOCK = 6
    RANDOM = 7
    MEMORY = 8
    OPEN = 9
    CREATE = 10
    PAIR = 11
    DUPLICATE = 12
    CLOSE = 13
    FLAGS = 14
    READ = 15
    WRITE = 16
    BATCH = 17
    TRANSFER = 18
    SEEK = 19
    LIST = 20
    INSPECT = 21
    MODIFY = 22
    DIRECTORY = 23
    BIND = 24
    CONNECT = 25
    ACCEPT = 26
    SHUTDOWN = 27
    WATCH = 28
    POLL = 29
    CLONE = 30
    EXEC = 31
    EXIT = 32
    WAIT = 33
    FUTEX = 34
    SLEEP = 35
    KILL = 36
    HANDLING = 37
    SIGWAIT = 38
    TIMER = 39
    SYSV = 40


class ArgType(IntEnum):
    """enum od_arg_type"""

    NONE = 0
    INT = 1
    LONG = 2
    HEX = 3
    MODE = 4
    SIGNAL = 5
    ADDRESS = 6
    UNUSED = 7
    FD = 8
    DIRFD = 9
    PATH = 10
    CHANGED_PATH = 11
    STRING = 12
    SOCKADDR = 13
    SIGMASK = 14
    IN = 15
    OUT = 16
    IN_OUT = 17
    OUT_RESULT = 18
    OUT_SOCKLEN = 19
    OUT_PAGES = 20
    IOCTL = 21
    FD_SET = 22
    SEND = 23
    SEND_IOVEC = 24
    SEND_MESSAGE = 25
    RECEIVE_IOVEC = 26
    RECEIVE_MESSAGE = 27
    IRREGULAR = 28

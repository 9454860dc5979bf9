"""Breaks the source of a C program: drops, doubles, swaps or alters one of its calls.

It relies on the layout that clang-format gives, and on the names that breakable.h describes.
"""

import re
from dataclasses import dataclass

KINDS = {"drop": 3, "double": 2, "swap": 2, "alter": 8}
"""How often each is picked. There are far more ways to alter a call than to drop it."""

_NOT_CALLS = "if while for sizeof must strlen strcmp strncmp snprintf toupper atoi htons htonl"
_NEVER_DROPPED = "open socket accept accept4 dup fork mmap eventfd epoll_create1 address"
"""A program that lacked one of these would have nothing to put in its place."""

_FLAGS = [
    "O_CREAT O_EXCL O_TRUNC O_APPEND O_CLOEXEC O_NONBLOCK O_DIRECTORY O_NOFOLLOW O_PATH",
    "SOCK_NONBLOCK SOCK_CLOEXEC",
    "MSG_NOSIGNAL MSG_DONTWAIT MSG_PEEK MSG_OOB MSG_WAITALL MSG_TRUNC",
    "EPOLLIN EPOLLOUT EPOLLRDHUP EPOLLET EPOLLONESHOT",
    "POLLIN POLLOUT POLLPRI",
    "EFD_NONBLOCK EFD_SEMAPHORE",
    "SA_RESTART SA_RESETHAND SA_NODEFER",
    "PROT_READ PROT_WRITE PROT_EXEC",
    "MAP_ANONYMOUS MAP_POPULATE",
    "LOCK_NB",
    "AT_REMOVEDIR",
    "EPOLL_CLOEXEC",
    "WNOHANG",
]
"""Each may be left out, joined by another of its row, or replaced with it."""

_CHOICES = [
    "O_RDONLY O_WRONLY O_RDWR",
    "SEEK_SET SEEK_CUR SEEK_END",
    "AF_INET AF_INET6 AF_UNIX",
    "SOCK_STREAM SOCK_DGRAM SOCK_SEQPACKET",
    "SOL_SOCKET IPPROTO_TCP",
    "SO_REUSEADDR SO_REUSEPORT SO_KEEPALIVE SO_ERROR SO_TYPE SO_LINGER SO_OOBINLINE",
    "SHUT_RD SHUT_WR SHUT_RDWR",
    "INADDR_LOOPBACK INADDR_ANY INADDR_LOOPBACK+1",
    "SERVICE_PORT UPSTREAM_PORT METRICS_PORT SPARE_PORT",
    "EPOLL_CTL_ADD EPOLL_CTL_MOD EPOLL_CTL_DEL",
    "SIGHUP SIGTERM SIGPIPE SIGUSR1 SIGKILL",
    "SIG_IGN SIG_DFL",
    "SIG_BLOCK SIG_UNBLOCK SIG_SETMASK",
    "MAP_SHARED MAP_PRIVATE",
    "MS_SYNC MS_ASYNC",
    "LOCK_SH LOCK_EX LOCK_UN",
    "F_RDLCK F_WRLCK F_UNLCK",
    "F_SETLK F_SETLKW F_GETLK F_OFD_SETLK",
    "F_SETFL F_SETFD F_GETFL",
    "F_OK W_OK X_OK",
    "RLIMIT_NOFILE RLIMIT_FSIZE RLIMIT_CORE",
]
"""Each may be replaced with another of its row."""

_ZERO_FLAGS = {
    "send": (3, "MSG_NOSIGNAL"),
    "sendto": (3, "MSG_NOSIGNAL"),
    "recv": (3, "MSG_NOSIGNAL"),
    "recvfrom": (3, "MSG_NOSIGNAL"),
    "waitpid": (2, "WNOHANG"),
}
"""Where a 0 is a set of flags: the argument's position, and a flag of its row."""

_ARRAY_LENGTHS = {("poll", 1), ("writev", 2)}
"""These only shrink. What lies past the array is chance, in a native run too."""

_DESCRIPTOR = r"\b(?:\w+_fd\b|\w+_pipe\[[01]\]|STD[A-Z]+_FILENO)"
_PID = r"\b\w+_pid\b"
_PATH = r'"[\w./]+"'
_SIZE = r"\b(?:sizeof|strlen)\(\w+\)|(?<![&\w])(?:size|length|status\.st_size)\b"
_TOKEN = re.compile(
    rf'(?P<descriptor>{_DESCRIPTOR})|(?P<pid>{_PID})|(?P<path>{_PATH})|"[^"]*"|(?P<size>{_SIZE})'
    r"|(?P<name>\b[A-Z][A-Z_0-9]+\b)|(?P<number>(?<![\w\[])(?<!- )\d+\b|-1\b)"
)
_FUNCTION = re.compile(r"^\w[^\n]*\)\n\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_STATEMENT = r"(?:\1(?:if|while) [^\n]*\)\n\t)?\1\w[^\n]*\);\n"


@dataclass(frozen=True)
class Mutation:
    kind: str
    start: int
    end: int
    text: str
    """What takes the place of the source from `start` to `end`."""

    def describe(self, source):
        first = source.rfind("\n", 0, self.start) + 1
        last = source.index("\n", self.end - 1)
        old = source[first:last]
        new = source[first : self.start] + self.text + source[self.end : last]
        line = source.count("\n", 0, first) + 1
        return f"{self.kind} at line {line}: {' '.join(old.split())}  =>  {' '.join(new.split())}"


def pick(mutations, random):
    """Return one mutation, or now and then two that do not overlap."""

    def one():
        [kind] = random.choices(list(KINDS), list(KINDS.values()))
        fitting = [each for each in mutations if each.kind == kind]
        # First a place, so that one with many variants is picked no more often than the others.
        start = random.choice(sorted({each.start for each in fitting}))
        return random.choice([each for each in fitting if each.start == start])

    first, second = one(), one()
    apart = first.end <= second.start or second.end <= first.start
    return [first, second] if apart and random.random() < 0.15 else [first]


def apply(source, mutations):
    for each in sorted(mutations, key=lambda each: -each.start):
        source = source[: each.start] + each.text + source[each.end :]
    return source


def mutations_of(source):
    """Return every mutation of a source, in a fixed order."""
    shared = re.findall(r"^static [^(\n]*;$", source, re.MULTILINE)
    shared = " ".join(shared).replace("[2]", "[0]") + " STDOUT_FILENO"
    found = []
    for function in _FUNCTION.finditer(source):
        scope = f"{function[0]} {shared}"
        found += _swaps(source, *function.span(1))
        for name, start, arguments in _calls(source, *function.span(1)):
            end = arguments[-1][1] + 1
            call = source[start:end]
            if name not in _NEVER_DROPPED.split():
                found.append(Mutation("drop", start, end, "0"))
            if name != "address":
                found.append(Mutation("double", start, end, f"({call}, {call})"))
            for position, span in enumerate(arguments):
                found += _alterations(source, scope, name, position, span)
    return list(dict.fromkeys(found))


def _calls(source, start, end):
    """Yield each call's name, its start, and the spans of its arguments."""
    for call in re.compile(r"\b(\w+)\(").finditer(source, start, end):
        if call[1] in _NOT_CALLS.split():
            continue
        depth, begun, arguments = 0, call.end(), []
        for mark in re.compile(r'"[^"]*"|[(){},]').finditer(source, call.end()):
            if not depth and mark[0] in ",)":
                arguments.append((begun, mark.start()))
                begun = mark.end()
            depth += (mark[0] in "({") - (mark[0] in ")}")
            if depth < 0:
                break
        yield call[1], call.start(), arguments


def _swaps(source, start, end):
    pair = re.compile(rf"^(?=(\t+))(?=({_STATEMENT})\n?({_STATEMENT}))", re.MULTILINE)
    for found in pair.finditer(source, start, end):
        if not re.search(r"^\t+(int|char|struct|socklen_t) ", found[2], re.MULTILINE):
            yield Mutation("swap", found.start(2), found.end(3), found[3] + found[2])


def _alterations(source, scope, call, position, span):
    for token in _TOKEN.finditer(source, *span):
        old, zero_flags = token[0], _ZERO_FLAGS.get(call, (None, None))
        if old == "0" and position == zero_flags[0]:
            others = _row(_FLAGS, zero_flags[1])
        elif (call, position) in _ARRAY_LENGTHS:
            others = map(str, range(int(old)))
        else:
            others = _variants(token.lastgroup, old, scope)
        for new in others:
            if new != old:
                yield Mutation("alter", *token.span(), new)


def _variants(kind, old, scope):
    match kind:
        case "descriptor":
            return re.findall(_DESCRIPTOR, scope)
        case "pid":
            return [*re.findall(_PID, scope), f"{old} + 1"]
        case "path":
            return [*re.findall(_PATH, scope), old[:-1] + '2"', old[:-1] + '/"']
        case "size":
            return ["0", "1", f"({old} - 1)", f"({old} / 2)"]
        case "name" if flags := _row(_FLAGS, old):
            return ["0", *flags, *(f"{old} | {flag}" for flag in flags if flag != old)]
        case "name" if old in ("O_RDONLY", "O_WRONLY", "O_RDWR"):
            return [*_row(_CHOICES, old), *(f"{old} | {flag}" for flag in _row(_FLAGS, "O_EXCL"))]
        case "name":
            return _row(_CHOICES, old)
        case "number" if old == "-1":
            return ["0"]
        case "number" if re.fullmatch(r"0\d+", old):
            return [f"0{int(old, 8) ^ bit:o}" for bit in (0o400, 0o200, 0o100, 0o40, 0o20, 0o4)]
        case "number":
            number = int(old)
            return [str(each) for each in (0, number // 2, max(number - 1, 0), number + 1)]
    return []


def _row(table, name):
    return next((row.split() for row in table if name in row.split()), [])

"""Each row of the table, as a call that a change adds, gets Linux's answer or a listed one."""

import ctypes
import re

import pytest
from harness import Studio
from table_rows import FILLER, NUMBERS, compile_table, select_all

from overdub.abi.table import NO_COUNT
from overdub.abi.table import ArgType as Type

UNPRIVILEGED = ["unshare", "--map-user=65534", "--map-group=65534", "--ipc", "--net", "--uts"]
"""No call can then harm the machine, or anything of the user's."""
AT_FDCWD = -100
ROOM = 64

LEFT_OUT = {
    "vfork": "it cannot return through a function",
    "rt_sigreturn": "it needs a frame",
    "arch_prctl:ARCH_SET_FS": "the C library could not go on",
    "sync": "it would wait for the whole machine's writes",
    "syncfs": "it would wait for the whole file system's",
}
VARYING = {"getcpu", "times"}
"""These may store zeros in one native run, and not in the next."""
REFUSED_WHILE_RECORDED = {"rseq"}
"""The C library makes these at its start, so the recording has their answer."""

LETTERS = {
    "f": [Type.FD],
    "p": [Type.PATH, Type.CHANGED_PATH],
    "s": [Type.STRING],
    "o": [Type.OUT, Type.OUT_RESULT, Type.OUT_SOCKLEN, Type.OUT_PAGES],
    str(AT_FDCWD): [Type.DIRFD],
    "0": [Type.INT, Type.LONG, Type.HEX, Type.MODE, Type.SIGNAL, Type.UNUSED],
}
BETTER_ARGUMENTS = {
    "rt_sigaction": "10 0 o 8",
    "rt_sigprocmask": "0 0 o 8",
    "rt_sigpending": "o 8",
    "rt_sigsuspend": "i 8",
    "rt_sigtimedwait": "i o i 8",
    "sigaltstack": "0 o",
    "get_robust_list": "0 o o",
    "getrandom": "o 64 0",
    "ioprio_get": "1 0",
    "sched_getattr": "0 o 48 0",
    "sched_getaffinity": "0 1024 o",
    "sched_get_priority_max": "1",
    "personality": "0xffffffff",
    "mincore": "i 4096 o",
    "get_mempolicy": "o 0 0 0 0",
    "flock:-1": "f 8",
    "poll": "i 0 0",
    "ppoll": "i 0 i i 8",
    "recvmmsg": "f i 1 0 0",
    "sendmmsg": "f i 1 0",
    "setrlimit": "4 i",
    "prlimit64:1": "0 4 i o",
    "clone": "17 0 0 0 0",
    "mmap": "0 4096 1 2 f 0",
    "fallocate": "f 0 0 64",
    "arch_prctl:ARCH_GET_FS": "0x1003 o",
}
"""Where zeros would only be refused, or the row does not say that a pointer is stored to."""


def label_of(call, args, row):
    chosen = row.variant.decode() if row.variant else "-".join(str(a) for a in args if a != FILLER)
    return f"{call}:{chosen}" if row.variant or chosen not in ("", "0") else call


def selects(table, call, args, row):
    return ctypes.addressof(table.row(call, *args)) == ctypes.addressof(row)


def words_for(table, call, args, row):
    """Yield the arguments that select the row, and plain ones for the rest."""
    counts = {arg.count: arg.type for arg in row.args if arg.count != NO_COUNT}
    for index, value in enumerate(args):
        kind = row.args[index].type if index < len(row.args) else Type.UNUSED
        word = next((word for word, kinds in LETTERS.items() if kind in kinds), "i")
        if index in counts:
            yield "l" if counts[index] == Type.OUT_SOCKLEN else str(ROOM)
        elif word == "0" and not selects(table, call, [*args[:index], 0, *args[index + 1 :]], row):
            yield str(value)
        else:
            as_pointer = [*args[:index], word, *args[index + 1 :]]
            yield word if word in "0f" or selects(table, call, as_pointer, row) else str(value)


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """The file that lists them, and their labels."""
    folder = tmp_path_factory.mktemp("calls")
    lines, table = {}, compile_table(folder)
    for call, args, row in select_all(table):
        label = label_of(call, args, row)
        words = BETTER_ARGUMENTS.get(label, "").split() or list(words_for(table, call, args, row))
        lines[label] = f"{label} {NUMBERS[call]} {' '.join([*words, *'000000'][:6])}\n"
    assert LEFT_OUT.keys() | BETTER_ARGUMENTS.keys() <= lines.keys()
    labels = sorted(lines.keys() - LEFT_OUT.keys())
    (folder / "calls").write_text("".join(map(lines.get, labels)))
    return folder / "calls", labels


class Unprivileged(Studio):
    def run(self, *command, stdin=""):
        return super().run(*UNPRIVILEGED, *command, stdin=stdin)


def outcomes(text):
    return {label: rest for label, *rest in map(str.split, text.splitlines())}


def is_listed(label, guesses):
    call, _, variant = label.partition(":")
    name = f"{call} {variant}" if variant[:1].isalpha() else call
    return any(re.search(rf"\b{name}\b", guess) for guess in guesses)


def agrees(label, native, replayed):
    """Plain arguments are often wrong in two ways, and kernels differ in which they find first."""
    if native[0].startswith("E") and replayed[0].startswith("E"):
        return replayed[0] != "ENOSYS" or native[0] == "ENOSYS" or label in REFUSED_WHILE_RECORDED
    return native[0] == replayed[0] and (label in VARYING or native == replayed)


def is_made_up(label, native, replayed):
    """Say whether the replay claims success, and has not stored what Linux does."""
    pairs = zip(native[1:], replayed[1:], strict=False)
    blank = {"untouched"} if label in VARYING else {"untouched", "zeros"}
    return any(real == "written" and given in blank for real, given in pairs)


@pytest.mark.parametrize("descriptor", ["file", "pipe"])
def test_every_added_call_is_right_or_listed(build, calls, tmp_path_factory, descriptor):
    (path, labels), program = calls, build("every_call.c")
    real, studio = (Unprivileged(tmp_path_factory.mktemp(name)) for name in ("real", "replay"))
    if real.run("true").status:
        pytest.skip("unshare cannot map a user here")
    native = outcomes(real.run("env", "CHANGED=1", program, path, descriptor).stdout)
    assert len(native) > len(labels) - 10 > 600

    replay = studio.replay(studio.record(program, path, descriptor).path, env=["CHANGED=1"])
    replayed, guesses = outcomes(replay.stdout), replay.report.guesses
    wrong = []
    for label in labels:
        linux, given = native.get(label, ["nothing"]), replayed.get(label, ["nothing"])
        is_right = agrees(label, linux, given) or is_listed(label, guesses)
        if is_made_up(label, linux, given) or not is_right:
            wrong.append(f"{label}: Linux gives {linux}, the replay {given}")
    assert not wrong, "\n".join([*wrong, replay.report.reason or ""])
    assert replay.report.exit.replayed == 0

# mypy: ignore-errors
"""The commands that `overdub debug` adds to gdb. It runs in gdb's Python, with no overdub."""

import os
import re
import runpy
from contextlib import contextmanager

import gdb

_takers = []
"""Disabled breakpoints, which gdb keeps resolving as libraries come."""


def _run(command):
    return gdb.execute(command, to_string=True)


def _ask(*words):
    reply = _run("maintenance packet qOverdub:" + " ".join(map(str, words)))
    found = re.search(r'received: "((?:[0-9a-f]{2})+)"', reply)
    if not found:
        raise gdb.GdbError("This needs a connection to `overdub debug`.")
    text = bytes.fromhex(found[1]).decode()
    if text.startswith("-"):
        raise gdb.GdbError(text[1:])
    return text[1:]


def _move(*words):
    """Nothing has run as gdb sees it, so it must be told to forget what it knows."""
    wanted = int(_ask(*words))
    _run("maintenance flush dcache")
    _run("maintenance flush register-cache")
    threads = gdb.selected_inferior().threads()
    if len(threads) > 1 or threads[0].ptid[1] != wanted:
        _run("info threads")
    for thread in gdb.selected_inferior().threads():
        if thread.ptid[1] == wanted:
            thread.switch()


def _settle():
    """Bring the libraries and the watchpoints' old values up to date, and show the place."""
    _run("info threads")
    _run("sharedlibrary")
    for point in gdb.breakpoints():
        if point.expression and point.enabled:
            point.enabled = False
            point.enabled = True
    gdb.execute("frame")


def _addresses(point):
    table = _run(f"maintenance info breakpoints {point.number}")
    return [int(address, 16) for address in re.findall(r"\s[yn]-?\s+(0x[0-9a-f]+)", table)]


def _retake(point):
    if point in _takers and gdb.selected_inferior().pid:
        _ask("take", *{address for taker in _takers for address in _addresses(taker)})


def _count():
    count = int(_ask("count"))
    if not count:
        raise gdb.GdbError("There are no checkpoints: `history take LOCATION`, then run.")
    return count


def _number(text, usage):
    if not text:
        raise gdb.GdbError(f"Usage: {usage}")
    return int(gdb.parse_and_eval(text))


@contextmanager
def _excursion():
    """Come back to the same place, whatever happens."""
    moment = _ask("moment").split()
    thread = gdb.selected_thread()
    try:
        yield
    finally:
        _move("return", *moment)
        if thread.is_valid():
            thread.switch()


def _command(name, completer=gdb.COMPLETE_NONE, prefix=False):
    def define(function):
        class Command(gdb.Command):
            __doc__ = function.__doc__.replace("\n    ", "\n")

            def invoke(self, argument, _):
                self.dont_repeat()
                try:
                    function(argument.strip())
                except gdb.error as error:
                    raise gdb.GdbError(str(error)) from None

        Command(name, gdb.COMMAND_RUNNING, completer, prefix)

    return define


@_command("history", gdb.COMPLETE_COMMAND, prefix=True)
def _history(argument):
    """Keep a checkpoint at each hit of a location, and search them.
    With no subcommand, say how many there are."""
    if argument:
        raise gdb.GdbError(f'Undefined history command: "{argument}".  Try "help history".')
    print(f"{_ask('count')} checkpoints, reached from {_ask('memory')}.")


@_command("history take", gdb.COMPLETE_LOCATION)
def _take(location):
    """Keep a checkpoint at every later hit of LOCATION, without stopping.
    Usage: history take LOCATION"""
    if not location:
        raise gdb.GdbError("Usage: history take LOCATION")
    point = gdb.Breakpoint(location, internal=True)
    point.enabled = False
    _takers.append(point)
    _retake(point)
    later = "" if _addresses(point) else ", once a library defines it"
    print(f"Taking a checkpoint at each hit of {location}{later}.")


@_command("history clear")
def _clear(_):
    """Forget all checkpoints, and take no more."""
    _ask("clear")
    while _takers:
        _takers.pop().delete()


@_command("history goto", gdb.COMPLETE_EXPRESSION)
def _goto(argument):
    """Go to checkpoint N. The first is 0.
    Usage: history goto N"""
    index = _number(argument, "history goto N")
    _count()
    _move("goto", index)
    _settle()


@_command("history event", gdb.COMPLETE_EXPRESSION)
def _event(argument):
    """Go to just after event N, as `overdub show` numbers them.
    Usage: history event N"""
    _move("event", _number(argument, "history event N"))
    print(_ask("when"))
    _settle()


@_command("history present")
def _present(_):
    """Return to where the program last stopped."""
    _move("present")
    _settle()


@_command("history search", gdb.COMPLETE_EXPRESSION)
def _search(expression):
    """Go to the first checkpoint at which EXPR holds, and set $checkpoint to its number.
    Usage: history search EXPR
    It bisects, so EXPR should go on holding once it does."""

    def holds(index):
        _move("goto", index)
        return int(gdb.parse_and_eval(f"!!({expression})"))

    if not expression:
        raise gdb.GdbError("Usage: history search EXPR")
    count = _count()
    low, high = 0, count - 1
    with _excursion():
        if holds(low):
            high = low
        elif not holds(high):
            print(f"{expression} never holds, to judge by the first and the last checkpoint.")
            return
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if holds(middle) else (middle, high)
    _move("goto", high)
    gdb.set_convenience_variable("checkpoint", high)
    how = "first holds" if high else "holds from the start,"
    print(f"{expression} {how} at checkpoint {high} of {count}.")
    _settle()


@_command("history for", gdb.COMPLETE_COMMAND)
def _for(argument):
    """Run COMMAND at each checkpoint, or at those from FIRST to LAST, and come back.
    Usage: history for [FIRST LAST] COMMAND
    $checkpoint is the number of each in turn."""
    first, last, command = re.fullmatch(r"(?:(\d+)\s+(\d+)\s+)?(.*)", argument).groups()
    if not command or command[0].isdigit():
        raise gdb.GdbError("Usage: history for [FIRST LAST] COMMAND")
    count = _count()
    indexes = range(int(first), int(last) + 1) if first else range(count)
    if not indexes or indexes[-1] >= count:
        raise gdb.GdbError(f"The checkpoints are 0 to {count - 1}.")
    with _excursion():
        for index in indexes:
            _move("goto", index)
            gdb.set_convenience_variable("checkpoint", index)
            gdb.execute(command)


@_command("when")
def _when(_):
    """Say which event of the recording came last."""
    print(_ask("when"))


class _Installed:
    """A recorded library, under the name that it has on this machine."""

    def __init__(self, objfile, filename):
        self._objfile, self.filename = objfile, filename

    def __getattr__(self, name):
        return getattr(self._objfile, name)


def _load_script(event):
    """Run the script, such as libstdc++'s printers, that gdb has for the installed library.

    gdb finds none for a copy. Scripts also look for modules beside their library, and no code
    may come from the recording's tree.
    """
    objfile, root = event.new_objfile, gdb.parameter("sysroot")
    if not root or not objfile.filename.startswith(root):
        return
    library = os.path.realpath(objfile.filename[len(root) :])
    script = f"{gdb.parameter('data-directory')}/auto-load{library}-gdb.py"
    if gdb.parameter("auto-load python-scripts") and os.path.isfile(script):
        from unittest import mock  # It is slow to load.

        with mock.patch("gdb.current_objfile", lambda: _Installed(objfile, library)):
            runpy.run_path(script, {"gdb": gdb}, "__main__")


gdb.events.breakpoint_modified.connect(_retake)
gdb.events.new_objfile.connect(_load_script)

"""Makes one log of a program's start-up and a later window, for a changed program to start from.

The start-up is moved in time, to end where the window begins. There its other processes end, and
its first makes the exec with which the window's snapshot begins. So the result replays exactly.
"""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from overdub.abi.format import Child, Descriptor, ItemType, Order, Own, Range, Resource
from overdub.abi.table import Family
from overdub.logfmt._native import Event
from overdub.logfmt.errors import DamagedRecording
from overdub.logfmt.model import Item
from overdub.logfmt.recording import FILES_NAME, LOG_NAME, Recording, Sibling
from overdub.logfmt.writing import Writer

_EXIT_GROUP = 231
_SCHEDULE = Resource.SCHEDULE << 56


def join(startup: Recording, window: Recording, folder: Path) -> Recording:
    """Write the log into the new directory `folder`. The window's numbers stay as they are."""
    end = max((event.time for event in _opening(startup)), default=0)
    shift = window.start - 1 - end
    if not end or shift < 0:
        raise DamagedRecording(f"{window.path} is damaged: its start-up does not come before it")
    monotonic, realtime = startup.facts.monotonic + shift, startup.facts.realtime + shift
    facts = replace(startup.facts, snapshot=True, monotonic=monotonic, realtime=realtime)
    with Writer(folder, facts) as writer:
        ids = {file.hash: writer.adopt(file, file.id) for file in window.files.values()}
        files = {0: 0, **{file.id: ids[file.hash] for file in startup.files.values()}}
        for entry in startup.paths.values():
            writer.path(replace(entry, file=files[entry.file]))
        for entry in window.paths.values():
            writer.path(entry)
        _finish(writer, window, _copy_startup(writer, startup, window, files, shift))
    return Sibling(window, folder / LOG_NAME)


def with_startup(window: Recording, startup: Recording, folder: Path) -> Recording:
    """Copy a window that lacks its start-up into the new directory `folder`, and add that."""
    with Writer(folder, window.facts) as writer:
        stored = [*window.files.values(), *startup.files.values()]
        for file in {file.hash: file for file in stored}.values():
            os.link(file.path, folder / FILES_NAME / file.hash)
        for file in window.files.values():
            writer.adopt(file, file.id)
        for file in startup.files.values():
            writer.adopt(file)
        writer.startup(writer.file((startup.path / LOG_NAME).read_bytes()))
        for entry in window.paths.values():
            writer.path(entry)
        _finish(writer, window, 0)
    return Recording(folder)


def has_listened(startup: Recording) -> bool:
    return any(event.name in ("listen", "accept", "accept4") for event in startup)


def _finish(writer: Writer, window: Recording, turns: int) -> None:
    """Add the window's events, after that many of a schedule."""
    for warning in window.warnings:
        writer.warning(warning)
    for event in window:
        writer.copy(event, [_later(item, turns) for item in event.items] if turns else None)
    writer.mark(window.start + window.duration)
    writer.seal(window.status, window.truncated)


def _opening(startup: Recording) -> Iterator[Event]:
    """Its events before the first client."""

    def is_no_accept(event: Event) -> bool:
        return not event.row or event.row.family is not Family.ACCEPT or event.result < 0

    return takewhile(is_no_accept, startup)


def _copy_startup(
    writer: Writer, startup: Recording, window: Recording, files: Mapping[int, int], shift: int
) -> int:
    """Returns the last serial of its schedule, which only a saved replay has."""
    base = max(task.number for task in window.tasks) - 1
    tasks = {task.number: task.number + base for task in startup.tasks} | {1: 1}
    pids = {task.number: task.pid for task in startup.tasks}
    living: dict[int, None] = {}
    goes_on: dict[int, bool] = {}
    turns = 0
    for event in _opening(startup):
        items = [_renumbered(item, tasks, files) for item in event.items]
        turns = max([turns, *map(_turn_in, items)])
        living[event.task] = None
        if child := event.item(ItemType.CHILD):
            living[Child.unpack(child).task] = None
        if _ends_process(event):
            living = {task: None for task in living if pids[task] != pids[event.task]}
        elif event.name == "exit":
            del living[event.task]
        if event.task != 1 or 1 in living:
            writer.copy(event, items, tasks[event.task], shift)
            goes_on[event.task] = event.item(ItemType.WAITS) is None
    enders = {pids[task]: task for task in reversed(living)} | {pids[1]: 1}
    for pid, task in enders.items():
        if goes_on.get(task):  # Other threads have seen what its code did after its last event.
            writer.event(tasks[task], "own", Own.CALL)
        if pid != pids[1]:
            items = [Item(ItemType.RESTORES, 0, b"")]
            if turns:
                items.append(Item(ItemType.ORDER, 0, Order(_SCHEDULE, turns := turns + 1).pack()))
            writer.event(tasks[task], "syscall", _EXIT_GROUP, [0], 0, window.start - 1, items)
    return turns


def _ends_process(event: Event) -> bool:
    return event.name == "exit_group" or (event.kind == "signal" and any(event.args[1:2]))


def _renumbered(item: Item, tasks: Mapping[int, int], files: Mapping[int, int]) -> Item:
    match item.type:
        case ItemType.CHILD:
            child = Child.unpack(item.data)
            data = child.replace(task=tasks[child.task]).pack()
        case ItemType.DESCRIPTOR:
            descriptor = Descriptor.unpack(item.data)
            data = descriptor.replace(file=files[descriptor.file]).pack()
        case ItemType.RANGE:
            part = Range.unpack(item.data)
            data = part.replace(file=files[part.file]).pack()
        case ItemType.MAPPED:
            data = files[int.from_bytes(item.data, "little")].to_bytes(4, "little")
        case _:
            return item
    return replace(item, data=data)


def _turn_in(item: Item) -> int:
    order = Order.unpack(item.data) if item.type is ItemType.ORDER else None
    return order.serial if order and order.resource == _SCHEDULE else 0


def _later(item: Item, turns: int) -> Item:
    turn = _turn_in(item)
    return replace(item, data=Order(_SCHEDULE, turn + turns).pack()) if turn else item

"""The replay order: time, except where something else binds."""

import os
import random
import signal
import struct
from collections import defaultdict

import pytest
from synthetic import THREAD, Script, order, output, program, siginfo

from overdub.abi.format import Order
from overdub.logfmt import ItemType, Own, Resource, Slot


@pytest.fixture
def script(tmp_path):
    return Script(tmp_path)


def inode(serial, number=1):
    return order(Resource.INODE, number, serial)


def step(script, task, time, *items):
    script.call(task, "getpid", time=time, items=items)


def late_events(script):
    """The task and time of each event after the preparations, which end before time 100."""
    return [(event.task, event.time) for event in script.finish() if event.time >= 100]


def test_time_orders_tasks_and_the_lower_task_wins_a_tie(script):
    script.spawn(1)
    for task, time in ((2, 100), (2, 200), (2, 200), (1, 150), (1, 200), (1, 300)):
        step(script, task, time)
    assert late_events(script) == [(2, 100), (1, 150), (1, 200), (2, 200), (2, 200), (1, 300)]


def test_a_child_starts_after_the_event_that_made_it(script):
    script.add(script.clone(1, time=200), "own", Own.START, time=100)
    step(script, 1, 200)
    assert late_events(script) == [(1, 200), (2, 100), (1, 200)]


def test_serials_bind(script):
    script.spawn(1)
    step(script, 1, 100, inode(2))
    step(script, 1, 110)
    step(script, 2, 120)
    step(script, 2, 130, inode(1))
    assert late_events(script) == [(2, 120), (2, 130), (1, 100), (1, 110)]


def test_a_missing_serial_delays_nothing(script):
    script.spawn(1)
    step(script, 1, 100, inode(3))
    step(script, 2, 110)
    step(script, 1, 120, inode(2**40))
    step(script, 2, 130)
    assert late_events(script) == [(1, 100), (2, 110), (1, 120), (2, 130)]


def test_an_event_does_not_wait_for_its_own_serial(script):
    script.spawn(1)
    step(script, 1, 100, inode(2), inode(1))
    step(script, 2, 110)
    assert late_events(script) == [(1, 100), (2, 110)]


def wait4(script, status, options=0):
    items = [] if status is None else [output(struct.pack("<i", status), Slot.OTHER)]
    script.call(1, "wait4", -1, 0, options, 0, result=102, items=items, time=100)


def waitid(script, code):
    items = [output(siginfo(signal.SIGCHLD, code, 102), Slot.OTHER)]
    script.call(1, "waitid", 0, 0, 0, os.WEXITED, items=items, time=100)


@pytest.mark.parametrize(
    ("report", "ended"),
    [
        (lambda script: wait4(script, 0), True),
        (lambda script: wait4(script, signal.SIGKILL, os.WUNTRACED), True),
        (lambda script: wait4(script, None), True),
        (lambda script: waitid(script, os.CLD_KILLED), True),
        (lambda script: script.signal(1, signal.SIGCHLD, os.CLD_EXITED, 102, time=100), True),
        (lambda script: wait4(script, 0x137F, os.WUNTRACED), False),
        (lambda script: waitid(script, os.CLD_CONTINUED), False),
        (lambda script: script.signal(1, signal.SIGCHLD, os.CLD_STOPPED, 102, time=100), False),
    ],
)
def test_the_end_of_a_process_is_reported_after_its_last_event(script, report, ended):
    thread = script.spawn(script.spawn(1), THREAD)
    report(script)
    step(script, thread, 200)
    assert late_events(script) == sorted([(1, 100), (thread, 200)], reverse=ended)


@pytest.mark.parametrize(
    ("event", "ends_siblings"),
    [
        (lambda script: script.call(1, "exit_group", 0, time=100), True),
        (lambda script: script.signal(1, signal.SIGABRT, fatal=True, time=100), True),
        (lambda script: script.call(1, "execve", items=program(["next"]), time=100), True),
        (lambda script: script.call(1, "execve", result=-2, time=100), False),
        (lambda script: script.call(1, "exit", 0, time=100), False),
    ],
)
def test_threads_are_ended_after_their_last_events(script, event, ends_siblings):
    thread, process = script.spawn(1, THREAD), script.spawn(1)
    event(script)
    step(script, thread, 200)
    step(script, process, 300)
    first_two = sorted([(1, 100), (thread, 200)], reverse=ends_siblings)
    assert late_events(script) == [*first_two, (process, 300)]


def test_an_exec_does_not_wait_for_the_threads_of_the_new_program(script):
    other = script.spawn(1)
    script.call(1, "execve", items=program(["next"]), time=100)
    script.spawn(1, THREAD)
    step(script, other, 300)
    assert late_events(script) == [(1, 100), (1, 110), (3, 120), (other, 300)]


def test_serials_win_where_the_rules_conflict(script):
    thread = script.spawn(1, THREAD)
    script.call(1, "exit_group", 0, items=[inode(1)], time=200)
    step(script, thread, 100, inode(2))
    assert late_events(script) == [(1, 200), (thread, 100)]


def test_serials_that_contradict_each_other_lose_no_event(script):
    script.spawn(1)
    step(script, 1, 110, inode(2), inode(1, number=2))
    step(script, 2, 100, inode(1), inode(2, number=2))
    assert late_events(script) == [(2, 100), (1, 110)]


def test_a_schedule_keeps_a_task_running_whatever_the_times(script):
    def turn(serial):
        return order(Resource.SCHEDULE, 0, serial)

    child = script.clone(1)
    step(script, 1, 100)
    script.add(child, "own", Own.START, items=[turn(1)], time=100)
    step(script, child, 100)
    step(script, child, 300)
    step(script, 1, 100, turn(2))
    step(script, 1, 400)
    step(script, child, 300, turn(3))
    assert [task for task, _ in late_events(script)] == [1, 2, 2, 2, 1, 1, 2]


def test_many_tasks_with_skewed_clocks_keep_every_order(script):
    chance = random.Random(1)
    tasks = [script.spawn(1) for _ in range(2000)]
    clocks = dict.fromkeys(tasks, script.now)
    serials = defaultdict(int)
    for _ in range(20_000):
        task, items = chance.choice(tasks), []
        for number in chance.sample(range(20), chance.randrange(3)):
            serials[number] += chance.choice([1, 1, 1, 70])
            items.append(inode(serials[number], number))
        clocks[task] += chance.randrange(1000)
        step(script, task, clocks[task], *items)

    events = list(script.finish())
    seen = defaultdict(list)
    for event in events:
        seen["task", event.task].append(event.time)
        for item in event.items:
            if item.type == ItemType.ORDER:
                place = Order.unpack(item.data)
                seen["resource", place.resource].append(place.serial)
    assert [event.number for event in events] == list(range(24_001))
    assert all(values == sorted(values) for values in seen.values())

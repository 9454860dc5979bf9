"""A plan as a whole: its tasks, its Python view, its failures, and its size."""

import mmap
import os
import random
import signal
import struct
from tempfile import TemporaryFile

import pytest
from plan_reader import PlanFile, find_key
from synthetic import CALLS, THREAD, Script, descriptor, given, output, program

from overdub.abi.format import Range
from overdub.abi.plan import ObjectFlags, ObjectKind, Plan, PlanKey, Step, StepFlags
from overdub.explorer.plan.plan import PlanObject, build_plan
from overdub.logfmt import DamagedRecording, Item, ItemType, OverdubError, Recording, Slot, Writer
from overdub.logfmt._native import encode_event


@pytest.fixture
def script(tmp_path):
    return Script(tmp_path)


@pytest.fixture
def scratch():
    with TemporaryFile() as file:
        yield file.fileno()


def test_tasks_say_how_they_ended(script):
    exits, thread = script.spawn(1), script.spawn(1, THREAD)
    crashes, killed, silent = script.spawn(1), script.spawn(1), script.clone(1)
    script.call(script.spawn(killed, THREAD), "exit", 0)
    script.call(exits, "exit", 0)
    script.signal(crashes, signal.SIGSEGV, fatal=True)
    script.call(1, "exit_group", 0)
    plan = PlanFile(script.finish())
    assert [
        (task.parent, task.pid, task.tid, task.ends, task.killed) for task in plan.tasks[1:]
    ] == [
        (0, 101, 101, 1, 0),
        (1, 102, 102, 1, 0),
        (1, 101, 103, 0, 0),
        (1, 104, 104, 1, 0),
        (1, 105, 105, 0, 1),
        (1, 106, 106, 0, 1),
        (killed, 105, 107, 1, 1),
    ]
    assert (plan.tasks[silent].first, plan.last_pid, plan.plan.pid_of(thread)) == (0, 107, 101)


def test_truncation_is_not_taken_for_a_kill(script):
    script.spawn(1)
    script.call(1, "wait4", -1, 0, 0, 0, result=100 + script.spawn(1))
    script.mark(script.now)
    script.close()
    plan = PlanFile(script.finish())
    assert plan.truncated and plan.plan.truncated
    assert [task.killed for task in plan.tasks[1:]] == [0, 0, 1]


@pytest.mark.parametrize(
    ("number", "code", "pid", "inside"),
    [
        (signal.SIGTERM, 0, 102, True),
        (signal.SIGUSR1, -6, 101, True),
        (signal.SIGUSR1, -1, 102, True),
        (signal.SIGCHLD, os.CLD_EXITED, 102, True),
        (signal.SIGTERM, 0, 77, False),
        (signal.SIGCHLD, os.CLD_EXITED, 77, False),
        (signal.SIGALRM, -2, 102, False),
        (signal.SIGSEGV, 1, 102, False),
    ],
)
def test_signals_from_recorded_processes_are_flagged(script, number, code, pid, inside):
    script.spawn(1)
    script.signal(1, number, code, pid)
    assert PlanFile(script.finish()).steps[-1].flags == (StepFlags.INSIDE if inside else 0)


def test_the_python_view(script):
    stored = Item(ItemType.RANGE, 0, Range(script.file(b"0123456789"), offset=2).pack())
    script.call(1, "read", 0, 0, 9, result=5, items=[output(b"hello")])
    script.call(1, "read", 0, 0, 9, result=3, items=[stored])
    script.call(1, "write", 1, 0, 9, result=9)
    file = PlanFile(script.finish())
    positions = [step.position for step in file.steps]
    assert [(entry.id, entry.size) for entry in file.files] == [(0, 0), (1, 10)]
    with file.plan as plan:
        assert (plan.step_count, plan.truncated, len(plan.objects)) == (4, False, 4)
        assert plan.objects[2] == PlanObject(2, ObjectKind.STREAM, ObjectFlags(0), "stdout", 0, 9)
        assert list(plan.objects)[1:] == plan.objects[1:]
        assert list(plan.objects.of_kinds(ObjectKind.STREAM, ObjectKind.FILE)) == plan.objects[1:]
        assert [plan.input_at(position) for position in positions] == [b"", b"hello", b"234", b""]
        assert [plan.event_number(position) for position in positions] == [0, 1, 2, 3]
        with pytest.raises(IndexError):
            plan.event_number(1)


def test_a_recording_without_events(tmp_path):
    Writer(tmp_path).close()
    plan = PlanFile(Recording(tmp_path))
    assert (plan.steps, len(plan.objects)) == ([], 4)


def test_chains_reach_across_what_has_left_memory(script):
    idle = script.spawn(1)
    script.call(idle, "read", 0, 0, 1, result=1)
    script.call(idle, "socket", 2, 1, 0, result=3)
    script.call(1, "getpid", items=[output(bytes(9 << 20))])
    script.stream(1, encode_event("syscall", CALLS["eventfd2"], (0, 0), 3, 0, ()) * 80_000)
    script.call(idle, "read", 0, 0, 1, result=1)
    script.call(idle, "write", 3, 0, 6, result=6)
    plan = PlanFile(script.finish())
    assert plan.inputs(1) == [3, 80_006]
    assert plan.objects[4].output_size == 6


def test_keys_are_complete_when_they_outgrow_memory(script, scratch):
    rounds = 600_000
    calls = [("eventfd2", 3), ("read", 8), ("close", 0)]
    events = [encode_event("syscall", CALLS[name], (3,), result, 0, ()) for name, result in calls]
    for _ in range(rounds // 10_000):
        script.stream(1, b"".join(events) * 10_000)
    build_plan(script.finish(), scratch).close()

    with mmap.mmap(scratch, 0) as data:
        header = Plan.unpack(data)
        end, keys = header.end_step, header.keys

        def slot(index):
            return PlanKey.LAYOUT.unpack_from(data, keys.offset + PlanKey.SIZE * index)

        def lookup(position):
            return find_key(slot, keys.count, Step.unpack(data, 8 * position).key)

        create, read, close = 10, 9, 9  # the lengths of the steps
        length = create + read + close
        first = end - rounds * length
        assert keys.count > 2 * 2 * rounds
        count, earliest, latest = lookup(first)
        assert (count, earliest, latest) == (rounds, first, end - length)
        for position in range(first + create, end, 97 * length):
            count, earliest, latest = lookup(position)
            assert earliest <= position <= latest and count <= 2


def long_recording(script):
    script.stream(1, encode_event("syscall", CALLS["getpid"], (), 0, 0, ()) * 199_999)
    return script.finish()


def test_progress_rises_to_the_total(script, scratch):
    calls = []
    build_plan(long_recording(script), scratch, lambda *counts: calls.append(counts))
    assert len(calls) > 2 and calls == sorted(calls) and calls[-1] == (200_000, 200_000)


def test_an_interrupt_stops_the_work(script, scratch):
    with pytest.raises(KeyboardInterrupt):
        build_plan(long_recording(script), scratch, lambda *_: signal.raise_signal(signal.SIGINT))
    assert os.fstat(scratch).st_size < 200_000 * 64


def test_a_full_disk_is_reported(script):
    with open("/dev/full", "r+b") as full, pytest.raises(OverdubError, match="No space left"):
        build_plan(script.finish(), full.fileno())


def test_a_log_that_changes_after_opening_is_damaged(script, scratch):
    recording = script.finish()
    (recording.path / "log").write_bytes(bytes(recording.log_size))
    with pytest.raises(DamagedRecording, match="checksum"):
        build_plan(recording, scratch)


@pytest.mark.parametrize("seed", range(20))
def test_calls_that_make_no_sense_still_give_a_sound_plan(script, seed):
    chance = random.Random(seed)
    names = sorted(CALLS)

    def fds(count):
        return struct.pack(f"<{count}i", *chance.choices(range(-1, 7), k=count))

    def address():
        return chance.choice([b"", b"\1\0", b"\1\0a", b"\1\0\0b", b"\2\0\0\1" + bytes(12), b"\n\0"])

    makers = [
        lambda: descriptor(chance.randrange(7), chance.randrange(16) << 12),
        lambda: output(fds(chance.choice([2, 2, 3, 6])), chance.choice([Slot.DATA, Slot.OTHER])),
        lambda: given(chance.choice([address(), b"/dev/fd/4"]), 1),
        lambda: given(bytes(12), 3),
        lambda: Item(chance.choice([ItemType.PEER, ItemType.LOCAL]), 0, address()),
        lambda: Item(ItemType.PASSED, 0, fds(2)),
    ]
    for _ in range(3000):
        task = chance.randint(1, script.last_task)
        if chance.random() < 0.002:
            script.spawn(task, chance.choice([0, THREAD]))
        args = chance.choices([0, 1, 1, 2, 3, 4, 5], k=chance.choice([0, 4, 4, 6]))
        items = [make() for make in makers if chance.random() < 0.7]
        result = chance.choice([0, 0, 0, 1, 2, 3, 4, 5, -11])
        script.call(task, chance.choice(names), *args, result=result, items=items)
    script.call(1, "execve", items=program(["last"]))
    objects = PlanFile(script.finish()).objects
    assert all(objects[entry.peer].peer == n for n, entry in enumerate(objects) if entry.peer)

"""What makes recording cheap changes nothing that a replay gets."""

import itertools
import sys
import time
from tempfile import TemporaryFile

import pytest

from overdub.abi.plan import ObjectFlags, ObjectKind
from overdub.explorer.compare import baseline, counts, early
from overdub.explorer.plan.plan import build_plan

PIPELINER = r"""
import socket
listener = socket.create_server(("127.0.0.1", 0))
for _ in range(2):
    with socket.create_connection(listener.getsockname()) as client, listener.accept()[0] as served:
        for _ in range(3):
            client.sendall(2 * b"GET / HTTP/1.1\r\n\r\n")
            served.sendall(served.recv(99))
"""

CALLS = """
import os, select, socket
near, far = socket.socketpair()
poll = select.epoll()
poll.register(far)
for size in (0, 1, 31, 32, 33, 5000):
    near.send(b"s" * size)
    os.writev(near.fileno(), [b"ab", b"", b"c" * size])
    source = os.open("/etc/passwd", os.O_RDONLY)
    os.fstat(source)
    os.set_blocking(source, not os.get_blocking(source))
    print(os.lseek(source, size, os.SEEK_SET), os.stat("/etc/passwd").st_size)
    os.sendfile(near.fileno(), source, 3, size)
    os.close(source)
    print(poll.poll(), far.recv(1), len(os.read(far.fileno(), 99999)), flush=True)
    for failing in (lambda: os.close(source), lambda: os.stat("absent"), lambda: os.read(99, 1)):
        try:
            failing()
        except OSError as error:
            print(error.errno, flush=True)
"""
REWRITER = """
import glob
for name in sorted(glob.glob("old/*")):
    with open(name) as file:
        print(file.read())
    with open(name, "w") as file:
        file.write("new")
"""
IDLER = """
import re, time
def shared():
    return int(re.search(r"RssShmem:\\s+(\\d+)", open("/proc/self/status").read())[1])
before = shared()
for _ in range(60):
    times = [time.time() for _ in range(1000)]
    time.sleep(0.02)
print(shared() - before, sum(times))
"""
LOGGER = """
import os
log = os.open("log", os.O_WRONLY | os.O_CREAT)
for number in range(30000):
    os.write(log, b"%d\\n" % (number + (str(number) == os.environ.get("WRONG"))))
"""


def test_short_path_logs_what_the_general_one_does(studio):
    def events(**modes):
        take = studio.record(sys.executable, "-S", "-c", CALLS, **modes)
        studio.replay_exactly(take.path, take.stdout)
        calls = [event for event in take.recording if event.row]
        calls = calls[[event.name for event in calls].index("socketpair") :]
        return [
            (one.name, one.result, sorted(shape(item) for item in one.items if is_common(item)))
            for one in calls
            if one.row.family.name != "MEMORY"
        ]

    def is_common(item):
        return item.type.name != "MEMORY"

    def shape(item):
        is_fixed = item.type.name == "SENT"
        return item.type, item.slot, len(item.data), item.data if is_fixed else b""

    assert events() == events(check=True)


def test_small_files_are_kept_as_they_were_when_opened(studio):
    (studio / "old").mkdir()
    texts = [f"file {number} " * 20 * number for number in range(300)]
    for number, text in enumerate(texts):
        studio.write(f"old/{number:03}", text)
    time.sleep(3.1)  # Only a file that has been left alone is posted to the drain.
    take = studio.record(sys.executable, "-S", "-c", REWRITER)
    assert take.stdout.splitlines() == texts
    studio.replay_exactly(take.path, take.stdout)
    changed = REWRITER.replace("print(file.read())", "print(file.read(7) + file.read())")
    replay = studio.replay(take.path, command=[sys.executable, "-S", "-c", changed])
    replay.require(replay.verdict == "same-output", "the files are not as they were")


def test_slow_task_touches_only_the_start_of_its_ring(studio):
    take = studio.record(sys.executable, "-S", "-c", IDLER)
    assert int(take.stdout.split()[0]) < 800  # kB, of a ring of 1,024
    assert sum(event.name == "clock_gettime" for event in take.recording) >= 60_000
    studio.replay_exactly(take.path, take.stdout)


def test_hexadecimal_text_takes_half_its_size(studio):
    take = studio.record("sh", "-c", "head -c 1000000 /dev/urandom | basenc --base16 | wc -c")
    raw, text = 2 * 1_000_000, 2_000_000
    assert (take.path / "log").stat().st_size < raw + 0.6 * text


@pytest.mark.parametrize(
    ("wrong", "verdict"), [("none", "same-output"), ("29000", "different-output")]
)
def test_files_are_made_again_beside_the_changed_replay(studio, monkeypatch, wrong, verdict):
    def noting(driver, spool_from):
        watches.append(driver.watch)
        return baseline.new_baseline(driver, spool_from)

    watches = []
    monkeypatch.setattr(early, "new_baseline", noting)
    take = studio.record(sys.executable, "-S", "-c", LOGGER)
    replay = studio.replay(take.path, env=[f"WRONG={wrong}"])
    replay.require(replay.verdict == verdict, "the verdict is wrong")
    assert len(watches) == 1


def test_requests_that_are_counted_ahead_are_counted_whole_or_not_at_all(studio):
    take = studio.record(sys.executable, "-S", "-c", PIPELINER)
    with TemporaryFile() as file, build_plan(take.recording, file.fileno()) as plan:
        sockets = plan.objects.of_kinds(ObjectKind.SOCKET)
        clients = [one.number for one in sockets if ObjectFlags.ACCEPTED in one.flags]
        for patience, ahead in [(0, 0), (2, 0), (10, 1), (100, 2)]:
            looks = itertools.count()
            plan.request_counts.clear()
            counts.count_ahead(plan, clients, lambda: next(looks) >= patience)  # noqa: B023
            assert len(plan.request_counts) == ahead
            assert [counts.requests_on(plan, number, None) for number in clients] == [6, 6]

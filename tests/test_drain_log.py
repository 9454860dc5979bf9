"""How events reach the log, and what is left when recording cannot go on."""

import os
import random
import socket
import struct
import subprocess
import time

import pytest
from drain_bench import (
    CODE,
    DRAIN,
    EVENTS,
    EXITED,
    FACTS,
    FILES,
    MARK,
    OPENING,
    SCANNED,
    TRUNCATED,
    WARNING,
    bench_fixture,  # noqa: F401
    in_namespace,
)

MEGABYTE = 1 << 20
FACTS_SIZE = 10968


def noise(bench, size, name="noise"):
    return bench.write(name, random.Random(name).randbytes(size)).read_bytes()


def test_streams_arrive_whole(bench):
    first, second = noise(bench, 5 * MEGABYTE + 3, "a"), noise(bench, MEGABYTE + 1, "b")
    bench.record("emit a child b emit b daemon 4 emit a", status=4)
    log = bench.log()
    assert [log.stream(task) for task in (1, 2, 3)] == [first + second, second, first]
    marks = [struct.unpack("<Q", body) for body in log.bodies(MARK)]
    assert marks == sorted(marks)
    assert log.frames[-2].type == MARK


def test_dead_tasks_channel_is_used_again(bench):
    first, second = noise(bench, 100, "a"), noise(bench, 200, "b")
    bench.record("child a await freed child b await heartbeat")
    assert (bench.log().stream(2), bench.log().stream(3)) == (first, second)


def test_file_is_logged_before_later_events(bench):
    noise(bench, MEGABYTE)
    bench.record("store noise emit noise")
    kinds = [frame.type for frame in bench.log().frames]
    assert FILES not in kinds[kinds.index(EVENTS) :]


def test_warning_is_given_once(bench):
    result = bench.record("warn 'odd\x07call' warn other warn 'odd\x07call'")
    assert bench.log().bodies(WARNING) == [b"odd\x07call", b"other"]
    assert result.stderr.count("overdub: warning: odd\\x07call\n") == 1


def test_program_outlives_a_killed_drain(bench):
    data = noise(bench, 100)
    with bench.start(bench.command("emit noise print ready await input print alive")) as drain:
        assert drain.stdout.readline() == "ready\n"
        while not (bench.log().stream() and bench.log().frames[-1].type == MARK):
            time.sleep(0.02)
        drain.kill()
        drain.wait()
        assert drain.communicate("\n")[0] == "alive\n"
    assert (bench.log().stream(), bench.log().seal) == (data, None)


def assert_stopped(bench, result, reason):
    assert (result.returncode, result.stdout.splitlines()[-1]) == (0, "alive")
    assert result.stderr.count("recording stopped") == 1
    assert reason in result.stderr
    assert bench.log().seal == (EXITED | TRUNCATED, 0)


def test_size_limit_keeps_a_marked_prefix(bench):
    data = noise(bench, 12 * MEGABYTE)
    result = bench.record("emit noise print alive", "--max-size", 8 * MEGABYTE)
    assert_stopped(bench, result, "--max-size")
    assert (bench / "take/log").stat().st_size <= 8 * MEGABYTE
    assert data.startswith(bench.log().stream())
    assert len(bench.log().stream()) > 7 * MEGABYTE
    assert bench.log().bodies(MARK)


def test_file_over_the_limit_ends_the_log_after_earlier_events(bench):
    data = noise(bench, 100, "a")
    noise(bench, 2 * MEGABYTE)
    result = bench.record("emit a store noise emit a print alive", "--max-size", MEGABYTE)
    assert_stopped(bench, result, "--max-size")
    assert bench.log().stream() == data
    assert bench.log().frames[-2].type == MARK


def test_duplicate_does_not_count_towards_the_limit(bench):
    bench.write("copy", noise(bench, 2 * MEGABYTE))
    bench.record("store noise store copy", "--max-size", 3 * MEGABYTE)
    assert bench.log().seal == (EXITED, 0)


@pytest.mark.parametrize("verb", ["emit", "store"])
def test_full_disk(bench, verb):
    data = noise(bench, 4 * MEGABYTE)
    (bench / "small").mkdir()
    script = 'mount -t tmpfs -o size=2m tmpfs small && "$@" && cp -r small/take take'
    command = bench.command(f"{verb} noise print alive", output="small/take")
    assert_stopped(bench, bench.run(in_namespace("sh", "-c", script, "sh", *command)), "no space")
    assert data.startswith(bench.log().stream())
    assert len(os.listdir(bench / "take/files")) == len(bench.log().files)


def test_engine_can_stop_the_recording(bench):
    data = noise(bench, 100)
    assert_stopped(bench, bench.record("emit noise stop tired stop again print alive"), "tired")
    assert bench.log().stream() == data


@pytest.mark.parametrize("head", [-1, MEGABYTE + 1])
def test_impossible_head_stops_the_recording(bench, head):
    assert_stopped(bench, bench.record(f"head {head} print alive"), "overwrote")
    assert bench.log().stream() == b""


def test_malformed_requests_are_ignored(bench):
    data = noise(bench, 100)
    bench.record("nonsense all emit noise")
    assert (bench.log().stream(), bench.log().seal) == (data, (EXITED, 0))


def serve(bench, script, *options, wrap=lambda *command: command):
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    command = [DRAIN, "serve", "--socket", str(ours.fileno()), *options]
    with ours, bench.start(command, pass_fds=[ours.fileno()]) as drain:
        with theirs:
            printed = subprocess.check_output(
                wrap(bench.engine, *script.split()),
                cwd=bench.folder,
                env=os.environ | {"OVERDUB_ENGINE": f"start:{theirs.fileno()}"},
                pass_fds=[theirs.fileno()],
                text=True,
                timeout=60,
            )
        assert drain.communicate(timeout=60) == ("", "")
    assert drain.returncode == 0
    return printed


@pytest.mark.parametrize(
    ("script", "options", "seal"),
    [("exited -9", [], (EXITED, -9)), ("", ["--truncated"], (TRUNCATED, 0))],
)
def test_serve_saves_a_replay(bench, script, options, seal):
    facts, data = noise(bench, FACTS_SIZE, "facts"), noise(bench, 2 * MEGABYTE)
    serve(bench, f"emit noise warn odd {script}", "--output", "take", "--facts", "facts", *options)
    log = bench.log()
    assert (log.bodies(FACTS), log.stream(), log.seal) == ([facts], data, seal)
    assert log.bodies(WARNING) == [b"odd"]


def test_serve_names_paths_from_the_tasks_root(bench):
    noise(bench, FACTS_SIZE, "facts")
    bench.write("jail/a/b", b"inside")
    script = f"chroot jail cd /a flags {OPENING} path ../../a/b"
    serve(bench, script, "--output", "take", "--facts", "facts", wrap=in_namespace)
    log = bench.log()
    assert [record.path for record in log.paths()] == ["", "a", "a/b"]
    assert log.files == {1: b"inside"}


def test_serve_without_output_only_finds_sites(bench):
    expected = subprocess.check_output([DRAIN, "sites", DRAIN], text=True).split()
    printed = serve(bench, f"store {DRAIN} path . flags {CODE} store {DRAIN}")
    plain, (file, flags, *sites) = (line.split() for line in printed.splitlines())
    assert plain == ["0"]
    assert int(file)
    assert int(flags) & SCANNED
    assert [hex(int(site)) for site in sites] == expected != []
    assert not os.listdir(bench.folder)

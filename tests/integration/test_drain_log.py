"""How events reach the log, and what is left when recording cannot go on."""

import os
import random
import socket
import struct
import subprocess
import time

import pytest
from drain_rig import DRAIN, in_namespace

from overdub.abi.format import FrameType, SealFlags
from overdub.abi.session import AskFlags, StoredFlags

MEGABYTE = 1 << 20
FACTS_SIZE = 10968


def noise(rig, size, name="noise"):
    return rig.write(name, random.Random(name).randbytes(size)).read_bytes()


def test_streams_arrive_whole(rig):
    first, second = noise(rig, 5 * MEGABYTE + 3, "a"), noise(rig, MEGABYTE + 1, "b")
    rig.record("emit a child b emit b daemon 4 emit a", status=4)
    log = rig.log()
    assert [log.stream(task) for task in (1, 2, 3)] == [first + second, second, first]
    marks = [struct.unpack("<Q", body) for body in log.bodies(FrameType.MARK)]
    assert marks == sorted(marks)
    assert log.frames[-2].type == FrameType.MARK


def test_dead_tasks_channel_is_used_again(rig):
    first, second = noise(rig, 100, "a"), noise(rig, 200, "b")
    rig.record("child a await freed child b await heartbeat")
    assert (rig.log().stream(2), rig.log().stream(3)) == (first, second)


def test_file_is_logged_before_later_events(rig):
    noise(rig, MEGABYTE)
    rig.record("store noise emit noise")
    kinds = [frame.type for frame in rig.log().frames]
    assert FrameType.FILES not in kinds[kinds.index(FrameType.EVENTS) :]


def test_warning_is_given_once(rig):
    result = rig.record("warn 'odd\x07call' warn other warn 'odd\x07call'")
    assert rig.log().bodies(FrameType.WARNING) == [b"odd\x07call", b"other"]
    assert result.stderr.count("overdub: warning: odd\\x07call\n") == 1


def test_program_outlives_a_killed_drain(rig):
    data = noise(rig, 100)
    with rig.start(rig.command("emit noise print ready await input print alive")) as drain:
        assert drain.stdout.readline() == "ready\n"
        while not (rig.log().stream() and rig.log().frames[-1].type == FrameType.MARK):
            time.sleep(0.02)
        drain.kill()
        drain.wait()
        assert drain.communicate("\n")[0] == "alive\n"
    assert (rig.log().stream(), rig.log().seal) == (data, None)


def assert_stopped(rig, result, reason):
    assert (result.returncode, result.stdout.splitlines()[-1]) == (0, "alive")
    assert result.stderr.count("recording stopped") == 1
    assert reason in result.stderr
    assert rig.log().seal == (SealFlags.EXITED | SealFlags.TRUNCATED, 0)


def test_size_limit_keeps_a_marked_prefix(rig):
    data = noise(rig, 12 * MEGABYTE)
    result = rig.record("emit noise print alive", "--max-size", 8 * MEGABYTE)
    assert_stopped(rig, result, "--max-size")
    assert (rig / "take/log").stat().st_size <= 8 * MEGABYTE
    assert data.startswith(rig.log().stream())
    assert len(rig.log().stream()) > 7 * MEGABYTE
    assert rig.log().bodies(FrameType.MARK)


def test_file_over_the_limit_ends_the_log_after_earlier_events(rig):
    data = noise(rig, 100, "a")
    noise(rig, 2 * MEGABYTE)
    result = rig.record("emit a store noise emit a print alive", "--max-size", MEGABYTE)
    assert_stopped(rig, result, "--max-size")
    assert rig.log().stream() == data
    assert rig.log().frames[-2].type == FrameType.MARK


def test_duplicate_does_not_count_towards_the_limit(rig):
    rig.write("copy", noise(rig, 2 * MEGABYTE))
    rig.record("store noise store copy", "--max-size", 3 * MEGABYTE)
    assert rig.log().seal == (SealFlags.EXITED, 0)


@pytest.mark.parametrize("verb", ["emit", "store"])
def test_full_disk(rig, verb):
    data = noise(rig, 4 * MEGABYTE)
    (rig / "small").mkdir()
    script = 'mount -t tmpfs -o size=2m tmpfs small && "$@" && cp -r small/take take'
    command = rig.command(f"{verb} noise print alive", output="small/take")
    assert_stopped(
        rig, rig.run(in_namespace("sh", "-c", script, "sh", *command)), "disk is filling up"
    )
    assert data.startswith(rig.log().stream())
    assert len(os.listdir(rig / "take/files")) == len(rig.log().files)


def test_engine_can_stop_the_recording(rig):
    data = noise(rig, 100)
    assert_stopped(rig, rig.record("emit noise stop tired stop again print alive"), "tired")
    assert rig.log().stream() == data


@pytest.mark.parametrize("head", [-1, MEGABYTE + 1])
def test_impossible_head_stops_the_recording(rig, head):
    assert_stopped(rig, rig.record(f"head {head} print alive"), "overwrote")
    assert rig.log().stream() == b""


@pytest.mark.parametrize(
    "layout",
    ["2097152,512,1,0", "512,0,1,0", "512,516,1,0", "512,8,1,0", "512,512,256,0", "512,512,1,512"],
)
def test_impossible_post_stops_the_recording(rig, layout):
    assert_stopped(rig, rig.record(f"post {layout} print alive"), "overwrote")


def test_malformed_requests_are_ignored(rig):
    data = noise(rig, 100)
    rig.record("nonsense all emit noise")
    assert (rig.log().stream(), rig.log().seal) == (data, (SealFlags.EXITED, 0))


def serve(rig, script, *options, wrap=lambda *command: command):
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    command = [DRAIN, "serve", "--socket", str(ours.fileno()), *options]
    with ours, rig.start(command, pass_fds=[ours.fileno()]) as drain:
        with theirs:
            printed = subprocess.check_output(
                wrap(rig.engine, *script.split()),
                cwd=rig.folder,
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
    [("exited -9", [], (SealFlags.EXITED, -9)), ("", ["--truncated"], (SealFlags.TRUNCATED, 0))],
)
def test_serve_saves_a_replay(rig, script, options, seal):
    facts, data = noise(rig, FACTS_SIZE, "facts"), noise(rig, 2 * MEGABYTE)
    serve(rig, f"emit noise warn odd {script}", "--output", "take", "--facts", "facts", *options)
    log = rig.log()
    assert (log.bodies(FrameType.FACTS), log.stream(), log.seal) == ([facts], data, seal)
    assert log.bodies(FrameType.WARNING) == [b"odd"]


def test_serve_names_paths_from_the_tasks_root(rig):
    noise(rig, FACTS_SIZE, "facts")
    rig.write("jail/a/b", b"inside")
    script = f"chroot jail cd /a flags {AskFlags.OPENING} path ../../a/b"
    serve(rig, script, "--output", "take", "--facts", "facts", wrap=in_namespace)
    log = rig.log()
    assert [record.path for record in log.paths()] == ["", "a", "a/b"]
    assert log.files == {1: b"inside"}


def test_serve_without_output_only_finds_sites(rig):
    expected = subprocess.check_output([DRAIN, "sites", DRAIN], text=True).split()
    printed = serve(rig, f"store {DRAIN} path . flags {AskFlags.CODE} store {DRAIN}")
    plain, (file, flags, *sites) = (line.split() for line in printed.splitlines())
    assert plain == ["0"]
    assert int(file)
    assert int(flags) & StoredFlags.SCANNED
    assert [hex(int(site)) for site in sites] == expected != []
    assert not os.listdir(rig.folder)

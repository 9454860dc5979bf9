"""`replay --live`: the program goes on, with real clients, from where its log ends."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import OVERDUB, PATIENCE, free_port, wait_until

import overdub

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


class Server:
    """tests/programs/survivor.c in one of its styles."""

    def __init__(self, studio, build, style):
        self.studio, self.build, self.style, self.port = studio, build, style, free_port()
        self.program = shutil.copy(build("survivor.c"), studio / "survivor")
        self.take = studio / "take"

    def connect(self):
        local = self.style == "local"
        kind = socket.SOCK_DGRAM if self.style == "datagrams" else socket.SOCK_STREAM
        client = socket.socket(socket.AF_UNIX if local else socket.AF_INET, kind)
        client.settimeout(PATIENCE)
        with contextlib.ExitStack() as stack:
            stack.push(client)
            client.connect(
                str(self.studio / "survivor.sock") if local else ("127.0.0.1", self.port)
            )
            stack.pop_all()
        return client

    def ask(self, line):
        with self.connect() as client:
            client.sendall(line.encode())
            return int(client.recv(64))

    def is_up(self):
        try:
            return self.ask("add 0") == 0
        except OSError:
            return False

    def record(self, ending):
        """Record a sum of 40, then a crash or a SIGKILL."""
        command = [OVERDUB, "record", "-o", self.take, "--", self.program, self.style, self.port]
        with started(self.studio, command) as recorder:
            wait_until(self.is_up)
            assert self.ask("add 40") == 40
            if ending == "crash":
                with self.connect() as client:
                    client.sendall(b"crash")
                    recorder.wait(PATIENCE)
            else:
                with open(f"/proc/{recorder.pid}/task/{recorder.pid}/children") as children:
                    os.kill(int(children.read().split()[0]), signal.SIGKILL)
                recorder.wait(PATIENCE)
        return self

    @contextlib.contextmanager
    def live(self, *options):
        swap = f"--swap={self.program}={self.build('survivor.c', '-DFIXED')}"
        with going_live(self.studio, self.take, swap, *options) as process:
            yield process


@contextlib.contextmanager
def started(studio, command, **streams):
    with subprocess.Popen(list(map(str, command)), cwd=studio.folder, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def going_live(studio, take, *options, **streams):
    log = studio / "live.log"
    command = [OVERDUB, "replay", take, "--live", *options]
    with log.open("w") as errors, started(studio, command, stderr=errors, **streams) as process:
        wait_until(lambda: "overdub: live" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield process


@pytest.fixture
def server(studio, build):
    return lambda style, ending="crash": Server(studio, build, style).record(ending)


@pytest.mark.parametrize("style", ["accept", "poll", "epoll", "threads", "datagrams", "local"])
def test_a_fixed_server_survives_the_crash_and_serves_from_its_state(server, style):
    crashed = server(style)
    with crashed.live() as live:
        assert [crashed.ask("add 1"), crashed.ask("add 1")] == [41, 42]
        with crashed.connect() as client:
            client.sendall(b"exit 7")
            assert live.wait(PATIENCE) == 7
    assert not (crashed.studio / "survivor.sock").exists()


@pytest.mark.parametrize("style", ["processes", "threads"])
def test_an_unchanged_server_comes_back_after_sigkill(server, studio, style):
    killed = server(style, "kill")
    with going_live(studio, killed.take) as live:
        assert [killed.ask("add 1"), killed.ask("add 1")] == [41, 42]
        live.terminate()
        assert live.wait(PATIENCE) == 128 + signal.SIGTERM


def test_timers_run_on_and_a_signalfd_gets_the_users_signal(server):
    crashed = server("epoll")
    with crashed.live() as live:
        assert abs(crashed.ask("time") - time.time()) < PATIENCE
        for counter in ("alarms", "posix", "expiries"):
            goal = crashed.ask(counter) + 3
            wait_until(lambda counter=counter, goal=goal: crashed.ask(counter) >= goal)
        live.terminate()
        assert live.wait(PATIENCE) == signal.SIGTERM


def test_a_survivor_that_works_at_every_tick_gets_past_the_crash(studio, build):
    program = shutil.copy(build("ticker.c"), studio / "ticker")
    take = studio.record(program, status=128 + signal.SIGABRT).path
    with going_live(studio, take, f"--swap={program}={build('ticker.c', '-DFIXED')}") as live:
        live.terminate()
        assert live.wait(PATIENCE) == 128 + signal.SIGTERM


def test_files_go_to_the_export_and_the_saved_log_ends_at_the_switch(server, studio):
    crashed = server("accept")
    with crashed.live("--export=out", "--json=report.json", "-o", "saved") as live:
        crashed.ask("add 2")
        live.send_signal(signal.SIGINT)
        assert live.wait(PATIENCE) == 128 + signal.SIGINT
    journal = studio / "journal"
    assert journal.read_text() == "0\n40\n"
    assert (studio / "out" / journal.relative_to("/")).read_text() == "0\n40\n2\n"
    report = json.loads((studio / "report.json").read_text())
    assert report["went_live"] and report["live_status"] == -signal.SIGINT
    assert report["exit"] == {"recorded": -signal.SIGABRT, "replayed": None}
    assert studio.replay_exactly(studio / "saved").file(journal) == "0\n40\n"


def test_randomness_is_fresh_each_time(server):
    crashed, drawn = server("accept"), set()
    for _ in range(2):
        with crashed.live() as live:
            drawn.add(crashed.ask("random"))
            live.terminate()
            live.wait(PATIENCE)
    assert len(drawn) == 2


def test_one_thread_that_waits_or_spins_holds_up_no_other(server):
    crashed, size = server("threads"), 32 << 20
    with (
        crashed.live(),
        socket.create_server(("127.0.0.1", 0)) as backend,
        crashed.connect() as flooded,
        crashed.connect() as spinner,
        crashed.connect() as fetcher,
    ):
        flooded.sendall(f"flood {size}".encode())
        spinner.sendall(b"spin")
        fetcher.sendall(f"fetch {backend.getsockname()[1]}".encode())
        with backend.accept()[0] as fetched:
            fetched.sendall(b"12")
            wait_until(lambda: crashed.ask("release"))
            fetched.sendall(b"34")
        assert fetcher.recv(64) == b"1234\n"
        with flooded.makefile("rb") as lines:
            assert lines.readline() == b"x" * size + b"%d\n" % size


def test_a_port_that_is_taken_is_named(server, studio):
    killed = server("accept", "kill")
    with socket.create_server(("127.0.0.1", killed.port)):
        run = studio.run(OVERDUB, "replay", killed.take, "--live")
    assert run.status == 2
    assert f"cannot go live on 127.0.0.1:{killed.port}: Address already in use" in run.stderr


def test_a_program_that_ends_with_its_log_gives_its_status(studio):
    take = studio.record("sh", "-c", "exit 3", status=3)
    run = studio.run(OVERDUB, "replay", take.path, "--live")
    assert run.status == 3 and "nothing went live" in run.stderr
    assert not overdub.replay(take.recording, live=True).went_live


def kill_after(studio, arguments, question, answer):
    """Record Python until it has given `answer`."""
    command = [OVERDUB, "record", "-o", "take", "--", sys.executable, "-IS", *arguments]
    with started(studio, command, **PIPES) as recorder:
        os.write(recorder.stdin.fileno(), question)
        assert recorder.stdout.readline() == answer
        with open(f"/proc/{recorder.pid}/task/{recorder.pid}/children") as children:
            os.kill(int(children.read().split()[0]), signal.SIGKILL)
        recorder.wait(PATIENCE)


def test_stdin_goes_on_from_the_terminal(studio):
    script = "total = 0\nwhile line := input(): total += int(line); print(total, flush=True)"
    kill_after(studio, ["-c", script], b"40\n", b"40\n")
    with going_live(studio, "take", **PIPES) as live:
        assert live.communicate(b"2\n\n", timeout=PATIENCE)[0] == b"40\n42\n"
    assert live.returncode == 0


@pytest.mark.parametrize("check", ["socket_files", "full_backlog", "fair_epoll", "splice"])
def test_calls_on_the_hosts_sockets_behave_as_the_kernels(studio, check):
    kill_after(studio, [Path(__file__).parents[1] / "programs/afterlife.py"], b"", b"ready\n")
    with going_live(studio, "take", "--export=out", **PIPES) as live:
        live.communicate(f"{check}\n".encode(), timeout=PATIENCE)
    assert live.returncode == 0, (studio / "live.log").read_text()
    assert not list(studio.folder.glob("*.sock"))

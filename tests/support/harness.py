"""Builds a program, records it, replays it and compares: the routine of every end-to-end test.

Recordings stay in the test's folder, and a failure shows the commands that replay them.
"""

import contextlib
import functools
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

import overdub
from overdub.tools.recording.recorder import Request, drain_command

PROGRAMS = Path(__file__).parents[1] / "programs"
OVERDUB = Path(sys.executable).with_name("overdub")
DYNAMIC_DRAIN = Path(__file__).parents[2] / "build/drain/dynamic"
"""It takes the words of `overdub record`, and a preloaded library."""
CPU_FLAGS = set(Path("/proc/cpuinfo").read_text().split())

PATIENCE = 60
"""Seconds after which a run counts as hung. No passing test comes near it."""


@dataclass(frozen=True)
class Completed:
    status: int
    stdout: str
    stderr: str


@dataclass(frozen=True)
class Take:
    """A recording, and what its program printed."""

    path: Path
    stdout: str

    @property
    def recording(self):
        return overdub.Recording(self.path)

    @property
    def was_stopped(self):
        """Whether the recorder stopped a task by force, which a changed program cannot repeat."""
        return any(event.kind == "own" and event.name == "stop" for event in self.recording)


@dataclass(frozen=True)
class Replay:
    report: overdub.Report
    stdout: str
    stderr: str
    export: Path
    command: str

    @property
    def verdict(self):
        return self.report.verdict

    def file(self, path):
        """Return the text that the replay left at `path`."""
        return (self.export / path.relative_to("/")).read_text()

    def require(self, condition, problem):
        __tracebackhide__ = True
        if not condition:
            reason = self.report.reason or f"{self.verdict}, {self.report.events}"
            raise AssertionError(f"{problem}: {reason}\nrepeat it with: {self.command}")


class Compiler:
    """Builds each source once for each set of flags."""

    def __init__(self, folder):
        self.folder = folder
        self.built = {}

    def __call__(self, source, *flags):
        key = (source, flags)
        if key not in self.built:
            target = self.folder / f"{Path(source).stem}-{len(self.built)}"
            gcc(PROGRAMS / source, target, *flags)
            self.built[key] = target
        return self.built[key]


class Studio:
    """A folder in which programs are run, recorded and replayed."""

    def __init__(self, folder):
        self.folder = folder
        self.names = 0
        self.commands = []

    def __truediv__(self, name):
        return self.folder / name

    def write(self, name, text, mode=0o644):
        (self / name).write_text(text)
        (self / name).chmod(mode)
        return self / name

    def run(self, *command, stdin=""):
        """Run a command to its end. The status is as a shell gives it."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with self._start(command, **pipes) as process:
            stdout, stderr = process.communicate(stdin, timeout=PATIENCE)
        status = process.returncode
        return Completed(status if status >= 0 else 128 - status, stdout, stderr)

    def record(self, *command, stdin="", status=0, **modes):
        """The keywords are those of a Request, such as `chaos`."""
        path = self._name("take")
        run = self.run(*_recorder(command, path, **modes), stdin=stdin)
        assert run.status == status, f"recording {path} gave status {run.status}: {run.stderr}"
        return Take(path, run.stdout)

    @contextlib.contextmanager
    def serve(self, *command, ready, stop=signal.SIGTERM, status=0, **modes):
        """Record a server, and yield the recording's path once `ready()` holds.

        After the block the server gets the signal `stop`, if any, and must end with `status`.
        """
        path, log = self._name("take"), self._name("server-log")
        with (
            log.open("w") as output,
            self._start(
                _recorder(command, path, **modes),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            ) as process,
        ):
            wait_until(lambda: process.poll() is not None or ready())
            assert process.poll() is None, f"the server ended early: {log.read_text()}"
            try:
                yield path
            finally:
                # Even after a failure, since a killed server may leave shared memory behind.
                if stop:
                    process.send_signal(stop)
                process.wait(PATIENCE)
                print(log.read_text()[-2000:])
            assert process.returncode == status

    def replay(self, path, *, swap=(), env=(), command=(), only=(), ignore=(), output=None):
        """Replay a recording, whatever the verdict. The keywords are the command's options."""
        options = {"--swap": swap, "--env": env, "--only": only, "--ignore": ignore}
        words = [f"{name}={value}" for name, values in options.items() for value in values]
        words += ["-o", f"{output}-again"] if output else []
        words += ["--", *command] if command else []
        self.commands.append(shlex.join(map(str, [OVERDUB, "replay", path, *words])))
        export = self._name("export")
        with _captured(1) as stdout, _captured(2) as stderr:
            report = overdub.replay(
                overdub.Recording(path),
                overdub.Changes.parse(map(str, swap), env, map(str, command)),
                overdub.Comparison.parse(only, ignore),
                output=output,
                export=export,
                timeout=PATIENCE,
                echo=True,
            )
            return Replay(report, stdout(), stderr(), export, self.commands[-1])

    def replay_exactly(self, path, stdout=None, times=1):
        """Require that a recording replays identically, and prints `stdout` if that is given."""
        __tracebackhide__ = True
        for _ in range(times):
            replay = self.replay(path)
            replay.require(replay.verdict == "identical", "the exact replay is not identical")
            replay.require(replay.report.events.matched, "the exact replay matched nothing")
            replay.require(stdout in (None, replay.stdout), "the exact replay printed other text")
        return replay

    def mutate(self, path, **changes):
        """Replay with changes; require a verdict, and that the saved result replays exactly."""
        __tracebackhide__ = True
        saved = self._name("mutated")
        replay = self.replay(path, output=saved, **changes)
        replay.require(replay.verdict != "inconclusive", "the mutated replay is inconclusive")
        again = self.replay_exactly(saved, replay.stdout)
        again.require(again.stderr == replay.stderr, "the saved replay has another stderr")
        again.require(
            again.report.exit.replayed == replay.report.exit.replayed,
            "the saved replay has another exit status",
        )
        return replay

    def _name(self, kind):
        self.names += 1
        return self / f"{kind}-{self.names}"

    @contextlib.contextmanager
    def _start(self, command, **streams):
        words = [str(word) for word in command]
        with subprocess.Popen(
            words, cwd=self.folder, start_new_session=True, errors="replace", **streams
        ) as process:
            try:
                yield process
            except BaseException:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise


def _recorder(command, path, **modes):
    """What `overdub record` executes, without the time that Python takes to start."""
    return drain_command(Request([str(word) for word in command], **modes), path)


@contextlib.contextmanager
def _captured(fd):
    """Divert a descriptor, and yield a function that returns the text written to it."""
    with tempfile.TemporaryFile() as file:

        def text():
            file.seek(0)
            return file.read().decode(errors="replace")

        original = os.dup(fd)
        os.dup2(file.fileno(), fd)
        try:
            yield text
        finally:
            os.dup2(original, fd)
            os.close(original)


def gcc(source, target, *flags):
    usual = ["-O2", "-Wall", "-Werror", "-D_GNU_SOURCE", "-pthread", f"-I{PROGRAMS}"]
    subprocess.run(["gcc", *usual, source, *flags, "-o", target], check=True)
    return target


def cases(*sources):
    """Return a test parameter (source, name) for each CASE in these programs; see cases.h."""
    return [
        pytest.param(source, name, id=f"{Path(source).stem}-{name}")
        for source in sources
        for name in re.findall(r"^CASE\((\w+)\)", (PROGRAMS / source).read_text(), re.MULTILINE)
    ]


def steady(text):
    """Return the lines that are the same in every run of a case."""
    return [line for line in text.splitlines() if not line.startswith("~")]


def installed(program, *folders):
    """Return the path of a program, or fail the test: `make test` installs them all."""
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"], "/usr/sbin"])
    found = shutil.which(program, path=path)
    return found or pytest.fail(f"{program} is not installed: run `make test`", pytrace=False)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "a condition never came to hold"
        time.sleep(0.02)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listening(port):
    """Return a condition that holds once a loopback port takes connections."""
    return functools.partial(_connects, port)


def _connects(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    return Compiler(tmp_path_factory.mktemp("programs"))


@pytest.fixture
def studio(tmp_path):
    made = Studio(tmp_path)
    yield made
    print(f"recordings are in {tmp_path}", *made.commands, sep="\n")

"""Runs the drain against a scripted engine, and reads its log frame by frame."""

import contextlib
import os
import shlex
import signal
import subprocess
from collections import namedtuple
from pathlib import Path

import frames
import pytest
import xxhash

from overdub.abi import format as abi
from overdub.abi.format import FrameType

ROOT = Path(__file__).resolve().parents[2]
DRAIN = os.environ.get("OVERDUB_DRAIN", ROOT / "build/libexec/overdub-drain")

PathRecord = namedtuple("PathRecord", "path mode changed file size target")
Seal = namedtuple("Seal", "flags status")


class Log:
    """The mock engine's streams are not events, so the real reader would refuse them."""

    def __init__(self, directory):
        self.directory = directory
        self.frames = frames.split((directory / "log").read_bytes())

    def bodies(self, kind):
        return [frame.body for frame in self.frames if frame.type == kind]

    def stream(self, task=1):
        return b"".join(f.body for f in self.frames if (f.type, f.task) == (FrameType.EVENTS, task))

    @property
    def seal(self):
        last = self.frames[-1]
        return _seal(last.body) if last.type == FrameType.SEAL else None

    @property
    def files(self):
        contents = {}
        records = abi.File.LAYOUT.iter_unpack(b"".join(self.bodies(FrameType.FILES)))
        for number, sparse, size, digest in records:
            data = (self.directory / "files" / digest.hex()).read_bytes()
            assert (number, size) == (len(contents) + 1, len(data))
            if sparse:
                blocks = sparse_form(data)
                assert len(blocks) == sparse - 1
                assert xxhash.xxh3_128_digest(b"".join(blocks), seed=size) == digest
            else:
                assert xxhash.xxh3_128_digest(data) == digest
            contents[number] = data
        return contents

    def paths(self, below="/"):
        """The records under a directory, in order, with relative paths."""
        prefix = os.path.join(below, "")
        return [
            record._replace(path=record.path.removeprefix(prefix))
            for record in read_paths(b"".join(self.bodies(FrameType.PATHS)))
            if record.path.startswith(prefix)
        ]


def _seal(body):
    seal = abi.Seal.unpack(body)
    return Seal(seal.flags, seal.status)


def read_paths(data):
    offset = 0
    while offset < len(data):
        record = abi.Path.unpack(data, offset)
        offset += record.SIZE
        text = data[offset : offset + record.path_size + record.target_size]
        path, target = os.fsdecode(text[: record.path_size]), os.fsdecode(text[record.path_size :])
        changed = bool(record.flags & abi.PathFlags.CHANGED)
        yield PathRecord(path, record.mode, changed, record.file, record.size, target)
        offset += len(text) + 7 & ~7
        offset += abi.PathIdentity.SIZE * bool(record.flags & abi.PathFlags.IDENTIFIED)


class Rig:
    def __init__(self, folder, engine):
        self.folder = folder
        self.engine = engine

    def __truediv__(self, name):
        return self.folder / name

    def write(self, name, data):
        path = self / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return path

    def command(self, script="", *options, program="true", output="take"):
        words = ["record", "--engine", self.engine, "--output", output, *options]
        return [*map(str, [DRAIN, *words, "--", program]), *shlex.split(script)]

    @contextlib.contextmanager
    def start(self, command, **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with subprocess.Popen(
            command, cwd=self.folder, text=True, start_new_session=True, **pipes | options
        ) as process:
            try:
                yield process
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)

    def run(self, command, **options):
        with self.start(command, **options) as process:
            stdout, stderr = process.communicate(timeout=60)
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def record(self, script="", *options, status=0):
        result = self.run(self.command(script, *options))
        assert result.returncode == status, result.stderr
        return result

    def log(self, name="take"):
        return Log(self / name)


def in_namespace(*command):
    """The command, with the right to mount and to chroot."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces")
    return [*unshare, *command]


@pytest.fixture(scope="session")
def mock_engine(tmp_path_factory):
    path = tmp_path_factory.mktemp("engine") / "mock_engine"
    flags = ["-O1", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", f"-I{ROOT}"]
    subprocess.run(["gcc", *flags, ROOT / "tests/programs/mock_engine.c", "-o", path], check=True)
    return path


@pytest.fixture
def rig(tmp_path, mock_engine):
    return Rig(tmp_path.resolve(), mock_engine)


def sparse_form(data):
    blocks = ((at, data[at : at + 4096]) for at in range(0, len(data), 4096))
    return [abi.SparseBlock(at, block).pack() for at, block in blocks if block.strip(b"\0")]

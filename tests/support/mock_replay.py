"""Real sandboxes around programs/mock_replayer.c, which follows a script."""

import os
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest
from synthetic import FIRST_PID, Script, output

from overdub.abi.format import Sent
from overdub.explorer.host import native
from overdub.explorer.model.options import Changes, Comparison
from overdub.explorer.replay.replay import replay
from overdub.logfmt import Facts, Item, ItemType, PathEntry

TESTS = Path(__file__).parents[1]
MTIME = 1_500_000_000_123_456_789
CONNECTION = 5
"""The object of the first connection that `accept` makes."""


class Stage:
    """A recording under construction, then its replays. `host` is a folder of today's files."""

    def __init__(self, folder, capfd):
        self.folder = folder
        self.capfd = capfd
        self.host = folder / "host"
        self.host.mkdir()
        self.recording = None
        self.begin("take")

    def begin(self, name, **facts):
        facts = Facts(pid=FIRST_PID, cwd=str(self.host), **facts)
        environment = ["PATH=/opt/bin:/usr/bin", "A=1"]
        self.log = Script(self.folder / name, ("/bin/app", "-v"), environment, facts=facts)

    def file(self, path, text, mode=0o644, changed=False):
        stored = self.log.file(text.encode())
        entry = PathEntry(str(path), stat.S_IFREG | mode, changed, stored, len(text), MTIME)
        self.log.path(entry)

    def entry(self, path, mode=0, **details):
        self.log.path(PathEntry(str(path), mode, mtime=MTIME, **details))

    def link(self, path, target):
        self.entry(path, stat.S_IFLNK | 0o777, target=target)

    def read(self, fd, data):
        self.log.call(1, "read", fd, 0, len(data), result=len(data), items=[output(data)])

    def write(self, fd, text):
        sent = Item(ItemType.SENT, 0, Sent(offered=len(text)).pack())
        self.log.call(1, "write", fd, 0, len(text), result=len(text), items=[sent])

    def accept(self):
        """Log a listener at descriptor 3, and a connection from port 4660 at descriptor 4."""
        peer = Item(ItemType.PEER, 0, b"\2\0\x12\x34\x7f\0\0\1" + bytes(8))
        self.log.call(1, "socket", 2, 1, 0, result=3)
        self.log.call(1, "accept", 3, 0, 0, result=4, items=[peer])

    def record(self, *script, status=None, truncated=False):
        """End the recording. An exact replay of it follows `script`."""
        self.file("/script", "\n".join(script))
        self.log.seal(status, truncated)
        self.recording = self.log.finish()
        return self.recording

    def exact(self, **options):
        return self._replay(Changes(), Comparison(), options)

    def mutated(self, *script, swaps=(), env=(), command=(), only=(), ignore=(), **options):
        """Replay a changed program, which follows `script`."""
        (self.folder / "script").write_text("\n".join(["touch 0", *script]))
        changes = Changes.parse([f"/script={self.folder / 'script'}", *swaps], env, command)
        return self._replay(changes, Comparison.parse(only, ignore), options)

    def _replay(self, changes, comparison, options):
        report = replay(self.recording or self.record(), changes, comparison, echo=True, **options)
        self.stdout, self.stderr = self.capfd.readouterr()
        self.lines = self.stdout.splitlines()
        return report


@pytest.fixture(scope="session")
def mock_replayer(tmp_path_factory):
    program = tmp_path_factory.mktemp("mock") / "overdub-replayer"
    source = TESTS / "programs/mock_replayer.c"
    flags = ["-static", "-D_GNU_SOURCE", f"-I{TESTS.parent}"]
    subprocess.run(["gcc", *flags, source, "-o", program], check=True)
    return program


@pytest.fixture
def stage(tmp_path, monkeypatch, capfd, mock_replayer):
    real = native.program
    monkeypatch.setattr(
        native, "program", lambda name: mock_replayer if name == mock_replayer.name else real(name)
    )
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    stage = Stage(tmp_path, capfd)
    yield stage
    if not stage.log.closed:
        stage.log.close()
    assert not os.listdir(temporary), "the scratch must always be removed"


@pytest.fixture(params=["overlay", "fuse"])
def union(request, monkeypatch):
    if request.param == "fuse" and not os.access("/dev/fuse", os.R_OK | os.W_OK):
        pytest.skip("this user cannot open /dev/fuse")
    monkeypatch.setenv("OVERDUB_UNION", request.param)
    return request.param

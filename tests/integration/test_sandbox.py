"""What the replayer finds around it, and what it cannot reach."""

import os
import select
import shutil
import signal
import socket
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from harness import wait_until
from leftovers import leftovers

from overdub.explorer.host import native
from overdub.explorer.sandbox.sandbox import probe
from overdub.logfmt.errors import BadInput

REPLAY = """
import sys
from pathlib import Path
from overdub.explorer.host import native
from overdub.explorer.replay.replay import replay
from overdub.logfmt import Recording
real = native.program
native.program = lambda name: Path(sys.argv[1]) if name == "overdub-replayer" else real(name)
print(replay(Recording(sys.argv[2]), echo=True).verdict)
"""
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")


def replay_command(stage):
    return [sys.executable, "-c", REPLAY, native.program("overdub-replayer"), stage.recording.path]


def test_replayer_is_process_one_with_only_its_descriptors(stage, union):
    stage.record("process")
    stage.exact()
    assert stage.lines == ["pid=1 sid=1 uid=0 variables=0 raised=1 core=0 fds=01234567"]
    stage.mutated("process")
    assert stage.stdout.endswith("fds=012345678\n")


def test_root_of_the_sandbox_overrides_modes_and_may_chroot(stage, union):
    stage.file("/jail/locked", "opened", mode=0)
    stage.record("chroot /jail", "cat /locked")
    stage.exact()
    assert stage.lines == ["ok", "opened"]


def test_devices_and_proc_are_there(stage, union):
    stage.record("append /dev/null x", "append /dev/shm/a b", "cat /dev/shm/a", "cat /proc/1/wchan")
    report = stage.exact()
    assert stage.lines[0] == "b" and stage.lines[1] != "ENOENT"
    assert [output.name for output in report.outputs if output.kind == "file"] == ["/dev/shm/a"]


def test_host_files_are_out_of_reach(stage, union):
    private = stage.host / "private"
    private.write_text("today")
    stage.record(f"cat {private}", f"cat /proc/1/root/..{private}", f"append {private} replayed")
    stage.exact()
    assert stage.lines == ["ENOENT", "ENOENT"]
    assert private.read_text() == "today"


def test_host_processes_and_network_are_out_of_reach(stage, union):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, pid = listener.getsockname()[1], os.getpid()
        stage.record(f"connect {port}", f"signal {pid}", f"cat /proc/{pid}/comm")
        stage.exact()
        assert not select.select([listener], [], [], 0)[0]
    assert stage.lines == ["ECONNREFUSED", "ESRCH", "ENOENT"]


def test_recording_can_be_read_but_not_written_or_left(stage, union):
    stage.file("/data", "stored")
    (name,) = os.listdir(stage.folder / "take/files")
    stage.record(
        f"read-store {name}",
        f"write-store {name}",
        "write-store new",
        "read-store ../log",
        "append /data !",
    )
    stage.exact()
    assert stage.lines == ["stored", "EROFS", "EROFS", "ENOENT"]
    stage.recording.verify_files()


def test_proc_is_read_only_for_good(stage):
    stage.record("remount /proc", "append /proc/self/comm other")
    stage.exact()
    assert stage.lines == ["EPERM", "EROFS"]


def test_installed_replayer_cannot_be_changed(stage, mock_replayer):
    mode = mock_replayer.stat().st_mode
    stage.record("chmod /proc/self/exe 700")
    stage.exact()
    assert mock_replayer.stat().st_mode == mode


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_sandbox_dies_with_the_explorer(stage, union, number):
    stage.record("other 2 x", "hang")
    environment = {**os.environ, "TMPDIR": str(stage.host)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(replay_command(stage), env=environment, **pipes) as explorer:
        assert explorer.stdout.read(1) == b"x"
        explorer.send_signal(number)
        # The pipes end only when every process that inherited them has gone.
        assert explorer.communicate(timeout=60)[0] == b""
    wait_until(lambda: not os.listdir(stage.host))


CONFINE = """
import os, sys
from pathlib import Path
from overdub.explorer.sandbox.layers import write_layer
from overdub.explorer.sandbox.sandbox import Descriptors, Layout, sandboxed
from overdub.explorer.sandbox.tree import BARE
scratch = Path.cwd()
write_layer(scratch / "bare", BARE, BARE.nodes)
(scratch / "run/upper").mkdir(parents=True)
(scratch / "plan").write_text("plan")
passed = Descriptors(plan=os.open("plan", os.O_RDONLY))
with sandboxed(Path(sys.argv[1]), Layout(scratch, "run", ("bare",), scratch), passed) as sandbox:
    sandbox.control.recv(4)
    if sys.argv[2:]:
        os.kill(os.getpid(), 9)
"""


def test_descriptors_and_calls_lead_nowhere_outside(tmp_path, build):
    (tmp_path / "printed").write_text("earlier line\n")
    (tmp_path / "printed").chmod(0o600)
    command = [sys.executable, "-c", CONFINE, build("confined.c", "-static")]
    with (tmp_path / "printed").open("a+") as printed:
        subprocess.run(command, cwd=tmp_path, stdout=printed, check=True)
    assert dict(map(str.split, (tmp_path / "printed").read_text().splitlines())) == {
        "earlier": "line",
        "read-stdout": "EBADF",
        "read-plan": "ok",
        "write-plan": "EROFS",
        "unshare": "EPERM",
        "clone": "EPERM",
        "fork": "ok",
        "keyring": "ENOSYS",
        "packet": "EAFNOSUPPORT",
        "unix": "ok",
        "outlive": "ok",
    }
    assert stat.S_IMODE((tmp_path / "printed").stat().st_mode) == 0o600


def test_sandbox_cannot_choose_to_outlive_the_explorer(tmp_path, build):
    program = build("confined.c", "-static")
    assert leftovers(tmp_path, sys.executable, "-c", CONFINE, program, "kill").processes == []


@pytest.mark.parametrize("linked", [False, True])
def test_only_stored_files_can_be_read_in_their_folder(stage, linked):
    stage.file("/data", "stored")
    (name,) = os.listdir(stage.folder / "take/files")
    stage.record(f"read-store {name}", "read-store private")
    (stage.folder / "take/files/private").write_text("the user's own")
    if linked:
        (stage.folder / "take/files").rename(stage.folder / "downloads")
        (stage.folder / "take/files").symlink_to("../downloads")
    stage.exact()
    assert stage.lines == ["stored", "ENOENT"]


def replay_after_mounting(stage, script):
    command = ["unshare", "--map-root-user", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh"]
    return subprocess.check_output([*command, *replay_command(stage)], cwd=stage.host).split()


def test_goes_on_without_proc_where_parts_of_it_are_hidden(stage):
    stage.record("cat /proc/1/comm")
    assert replay_after_mounting(stage, "mount -t tmpfs none /proc/fs") == [b"ENOENT", b"identical"]


@needs_root
def test_falls_back_to_fuse_where_overlayfs_is_refused(stage):
    stage.record("cat /proc/1/mounts")
    # As in a container: overlayfs cannot keep its upper layer on overlayfs.
    script = (
        "mkdir l u w t; mount -t overlay -o userxattr,lowerdir=l,upperdir=u,workdir=w none t;"
        'export TMPDIR="$PWD/t"'
    )
    assert b"fuse.unionfs" in replay_after_mounting(stage, script)


@needs_root
def test_needs_only_the_right_to_read(stage):
    stage.file("/locked/file", "opened", mode=0, changed=True)
    stage.record("cat /locked/file", "append /locked/new x", "chmod /locked 0")
    user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    user += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    with tempfile.TemporaryDirectory(dir="/tmp") as temporary:
        os.chown(temporary, 65534, 65534)
        environment = {**os.environ, "TMPDIR": temporary}
        printed = subprocess.check_output([*user, *replay_command(stage)], env=environment)
        assert not os.listdir(temporary)
    assert printed.split() == [b"opened", b"ok", b"identical"]


@needs_root
def test_root_replays_the_private_recording_of_another_user(stage):
    stage.file("/data", "stored")
    (name,) = os.listdir(stage.folder / "take/files")
    stage.record(f"read-store {name}")
    for path in Path(stage.recording.path).rglob("*"):
        shutil.chown(path, 65534, 65534)
        path.chmod(stat.S_IRWXU)
    stage.exact()
    assert stage.lines == ["stored"]


def test_probe_finds_what_works_and_names_what_does_not(union, monkeypatch):
    support = probe()
    assert support.namespaces is None
    assert (support.fuse if union == "fuse" else support.overlayfs) is None
    monkeypatch.setenv("PATH", "/nowhere")
    assert "unionfs" in probe().fuse


def test_unknown_union_is_bad_input(stage, monkeypatch):
    monkeypatch.setenv("OVERDUB_UNION", "aufs")
    with pytest.raises(BadInput, match="aufs"):
        stage.exact()

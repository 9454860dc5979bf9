"""`replay --live` loses nothing that the program wrote, and keeps it as confined as it was."""

import contextlib
import ctypes
import json
import os
import re
import signal
import socket
import stat
import struct
from pathlib import Path

import pytest
from confined_rig import (
    FIRST_FREE_PORT,
    GETPPID,
    NOBODY,
    SOCKET,
    STAFF,
    furnish,
    needs_root,
)
from harness import OVERDUB, PATIENCE, wait_until
from test_live import PIPES, going_live, started

from overdub.explorer.live.actor import Actor

DROP = f"user:{NOBODY}"


def record(studio, build, steps, shell=""):
    """Record the steps, and kill the program when it waits for more."""
    command = [OVERDUB, "record", "-o", "take", "--", furnish(studio, build), *steps.split()]
    command = ["sh", "-c", f'exec "$@" listen {shell}', "sh", *command]
    with started(studio, command, **PIPES) as recorder:
        assert b"listening\n" in iter(recorder.stdout.readline, b"")
        with open(f"/proc/{recorder.pid}/task/{recorder.pid}/children") as children:
            os.kill(int(children.read().split()[0]), signal.SIGKILL)
        recorder.wait(PATIENCE)


@contextlib.contextmanager
def live(studio, *options):
    with going_live(studio, "take", *options, **PIPES) as process:
        assert b"listening\n" in iter(process.stdout.readline, b"")
        yield process


def take(process, step):
    """Return what comes of one more step."""
    os.write(process.stdin.fileno(), f"{step}\n".encode())
    for line in iter(process.stdout.readline, b""):
        if line.startswith(f"{step}: ".encode()):
            return line.split()[-1].decode()
    return "ended"


def finish(process):
    process.stdin.close()
    return process.wait(PATIENCE)


def inside(directory, path):
    return directory / path.relative_to("/")


def announced(studio):
    return Path(re.search(r"that it writes are in (.*)", (studio / "live.log").read_text())[1])


@pytest.fixture(params=["overlay", "fuse"])
def union(request, monkeypatch):
    if request.param == "fuse" and not os.access("/dev/fuse", os.R_OK | os.W_OK):
        pytest.skip("this user cannot open /dev/fuse")
    monkeypatch.setenv("OVERDUB_UNION", request.param)


@pytest.mark.parametrize("options", [(), ("--export=out",)])
def test_written_files_outlast_a_kill(studio, build, union, monkeypatch, options):
    record(studio, build, "write:made:before,")
    (studio / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(studio / "tmp"))
    with live(studio, *options) as process:
        assert take(process, "write:made:after") == "ok"
        assert take(process, "write:/var/tmp/made-while-live:elsewhere") == "ok"
        process.kill()
    wait_until(lambda: not os.listdir(studio / "tmp"))
    kept = announced(studio)
    assert not options or kept == studio / "out"
    assert inside(kept, studio / "made").read_text() == "before,after"
    assert (kept / "var/tmp/made-while-live").read_text() == "elsewhere"
    assert stat.S_IMODE(kept.stat().st_mode) == 0o700
    assert (studio / "made").read_text() == "before,"


def test_only_what_was_written_is_left_at_the_end(studio, build, union):
    record(studio, build, "read:public")
    with live(studio, "--json=report.json") as process:
        for step in ("read:secret", "write:made:x", "chmod:made:4755", "mkdir:empty"):
            assert take(process, step) == "ok"
        assert take(process, "unlink:public") == "ok"
        assert finish(process) == 0
    kept = Path(json.loads((studio / "report.json").read_text())["live_files"])
    assert kept == announced(studio)
    assert os.listdir(kept) == [studio.folder.parts[1]] and not any(
        map(Path.is_symlink, kept.iterdir())
    )
    assert sorted(os.listdir(inside(kept, studio.folder))) == ["empty", "made"]
    assert stat.S_IMODE(inside(kept, studio / "made").stat().st_mode) == 0o755


def test_a_program_that_writes_nothing_leaves_no_directory(studio, build):
    record(studio, build, "read:public", "7>>inherited")
    with live(studio) as process:
        assert finish(process) == 0
    assert not announced(studio).exists()


def test_an_export_that_cannot_be_finished_keeps_the_files_and_says_where(studio, build):
    record(studio, build, "")
    top = studio / "out" / studio.folder.parts[1]
    with live(studio, "--export=out") as process:
        assert take(process, "write:made:precious") == "ok"
        top.unlink()
        top.write_text("the user's")
        assert finish(process) == 2
    kept = re.search(r"not there is in (.*)", (studio / "live.log").read_text())[1]
    assert inside(Path(kept), studio / "made").read_text() == "precious"
    assert top.read_text() == "the user's"


def test_an_export_is_left_empty_if_nothing_goes_live(studio, build):
    record(studio, build, "write:made:x serve:own.sock")
    (studio / "own.sock").unlink()
    with socket.socket(socket.AF_UNIX) as rival:
        rival.bind(str(studio / "own.sock"))
        run = studio.run(OVERDUB, "replay", "take", "--live", "--export=out")
    assert run.status == 2 and "own.sock: Address already in use" in run.stderr
    assert not os.listdir(studio / "out")


def test_what_goes_to_an_inherited_file_is_kept_too(studio, build):
    record(studio, build, "put:7:before", "7>>inherited")
    with live(studio, "--export=out") as process:
        assert take(process, "put:7:after") == "ok"
        assert finish(process) == 0
    assert (studio / "out/descriptor-7").read_text() == "after"


def unsynced_pages(path):
    """Ask cachestat."""
    counts = (ctypes.c_uint64 * 5)()
    with open(path, "rb") as file:
        if ctypes.CDLL(None).syscall(451, file.fileno(), (ctypes.c_uint64 * 2)(), counts, 0):
            pytest.skip("this kernel does not tell which pages are dirty")
    return counts[1] + counts[2]


@pytest.mark.parametrize("verb", ["write", "write-sync", "store"])
def test_a_sync_reaches_the_disk(studio, build, union, verb):
    if not unsynced_pages(studio.write("unsynced", "text")):
        pytest.skip("this file system has no dirty pages")
    record(studio, build, "")
    with live(studio, "--export=out") as process:
        assert take(process, f"{verb}:made:text") == "ok"
        made = inside(studio / "out", studio / "made")
        assert (made.read_text(), unsynced_pages(made)) == ("text", 0)


def test_a_sync_of_stdout_reaches_the_disk(studio, build):
    record(studio, build, "")
    with (
        (studio / "output").open("w") as output,
        going_live(studio, "take", stdin=PIPES["stdin"], stdout=output) as process,
    ):
        os.write(process.stdin.fileno(), b"put:1:precious commit\n")
        wait_until(lambda: "committed" in (studio / "live.log").read_text())
        assert unsynced_pages(studio / "output") == 0
        assert "precious" in (studio / "output").read_text()


def test_a_socket_file_has_the_mode_that_the_program_gives_it(studio, build):
    def mode(name):
        return stat.S_IMODE((studio / name).stat().st_mode)

    record(studio, build, "umask:077 serve:a umask:0 serve:b chmod:b:640 serve:c unlink:c")
    with live(studio) as process:
        assert (mode("a"), mode("b")) == (0o700, 0o640) and not (studio / "c").exists()
        for step in ("umask:027", "serve:d", "chmod:a:770", "unlink:b"):
            assert take(process, step) == "ok"
        assert (mode("a"), mode("d")) == (0o770, 0o750) and not (studio / "b").exists()


def test_a_filter_still_holds(studio, build):
    record(studio, build, f"nnp filter:errno:{SOCKET} filter:kill:{GETPPID}")
    with live(studio) as process:
        assert take(process, "port:0") == "ENOANO"
        assert take(process, "getppid") == "ended"
        assert process.wait(PATIENCE) == 128 + signal.SIGSYS


def test_landlock_rules_still_hold(studio, build):
    if "landlock:jail: ok" not in studio.run(furnish(studio, build), "nnp", "landlock:jail").stdout:
        pytest.skip("this kernel lacks Landlock")
    record(studio, build, "read:public nnp landlock:jail")
    steps = ("read:public", "write:made:x", "read:jail/public", "write:jail/made:x")
    with live(studio) as process:
        assert [take(process, step) for step in steps] == ["EACCES", "EACCES", "ok", "ok"]


@needs_root
def test_a_program_that_dropped_its_privileges_stays_without_them(studio, build):
    record(studio, build, f"read:secret groups:{STAFF} gid:{NOBODY} uid:{NOBODY}")
    (studio / "detour").symlink_to(f"/proc/self/root{studio.folder}/secret")
    studio.write("unseen", "hidden", 0o600)
    expected = {
        "read:unseen": "EACCES",
        "read:secret": "EACCES",
        "read:detour": "EACCES",
        "read:/proc/self/cwd/secret": "EACCES",
        "read:/proc/self/mem": "EACCES",
        "read:closed/inner": "EACCES",
        "read:home/shortcut": "EACCES",
        "write:public:x": "EACCES",
        "write:made:x": "EACCES",
        "chmod:secret:644": "EPERM",
        "uid:0": "EPERM",
        "groups:0": "EPERM",
        "chroot:jail": "EPERM",
        "port:813": "EACCES" if FIRST_FREE_PORT > 813 else "ok",
        "read:public": "ok",
        "read:for-staff": "ok",
        "read:home/own": "ok",
        "write:home/new:x": "ok",
        "chmod:home/new:600": "ok",
        "read:home/new": "ok",
    }
    with live(studio) as process:
        assert {step: take(process, step) for step in expected} == expected
        # Nor is it in the sandbox, for code that gets around the replayer.
        assert "hidden" not in inside(announced(studio), studio / "unseen").read_text()


@needs_root
def test_a_program_in_a_chroot_stays_there(studio, build):
    record(studio, build, "stat:/etc/passwd read:/etc/passwd chroot:jail")
    steps = ("read:/etc/passwd", "stat:/etc/passwd", "read:../secret", "read:/public")
    with live(studio) as process:
        assert [take(process, step) for step in steps] == ["ENOENT", "ENOENT", "ENOENT", "ok"]


@needs_root
def test_local_sockets_see_the_programs_user(studio, build):
    record(studio, build, f"serve:early {DROP}")
    with contextlib.ExitStack() as stack:
        for name, mode in (("private", 0o600), ("open", 0o666)):
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(str(studio / name))
            listener.listen()
            (studio / name).chmod(mode)
        process = stack.enter_context(live(studio))
        steps = ("connect:private", "connect:open", "serve:late", "serve:home/late")
        assert [take(process, step) for step in steps] == ["EACCES", "ok", "EACCES", "ok"]
        with listener.accept()[0] as client:
            peer = client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        assert struct.unpack("3i", peer)[1:] == (NOBODY, NOBODY)
        assert [(studio / name).stat().st_uid for name in ("early", "home/late")] == [0, NOBODY]


def test_the_explorer_acts_only_as_someone_whom_a_task_could_become():
    def actor(uid, saved=None, capabilities=0, groups=()):
        uids = (uid, uid, uid if saved is None else saved, uid)
        return Actor(uids, (NOBODY,) * 4, capabilities, capabilities, 0, False, groups, b"/")

    nobody = actor(NOBODY)
    assert nobody.can_become(nobody) and actor(NOBODY, saved=0).can_become(actor(0))
    for other in (actor(0), actor(NOBODY, capabilities=2), actor(NOBODY, groups=(STAFF,))):
        assert not nobody.can_become(other)

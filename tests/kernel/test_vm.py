"""`overdub vm`, booting the real kernel."""

import os
import signal
import subprocess

import pytest
from harness import OVERDUB

import overdub

pytestmark = pytest.mark.vm


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "a folder, with a comma").mkdir()
    monkeypatch.chdir(tmp_path / "a folder, with a comma")
    return tmp_path / "a folder, with a comma"


@pytest.fixture(scope="module", autouse=True)
def built_kernel(tmp_path_factory):
    subprocess.run([OVERDUB, "vm", "--", "true"], cwd=tmp_path_factory.mktemp("first"), check=True)


def vm(*words, stdin=b""):
    return subprocess.run([OVERDUB, "vm", *words], input=stdin, capture_output=True, timeout=600)


def shell(script, *options, stdin=b""):
    return vm(*options, "--", "sh", "-c", script, stdin=stdin)


@pytest.mark.parametrize("options", [(), ("--emulate",)], ids=["any", "emulated"])
def test_streams_and_status_pass_unchanged(options):
    data = os.urandom(1_000_000)
    result = shell("cat; echo trouble >/dev/stderr; exit 2", *options, stdin=data)
    assert (result.returncode, result.stderr) == (2, b"trouble\n")
    assert result.stdout == data


def test_arguments_and_environment_pass_unchanged(monkeypatch):
    monkeypatch.setenv("ODD", "a=b\n'c")
    words = ["", "two words", "--debug", "$HOME", os.fsdecode(b"\xff")]
    result = vm("--", "sh", "-c", 'printf "%s|" "$ODD" "$@"', "sh", *words)
    assert result.stdout == os.fsencode("|".join(["a=b\n'c", *words, ""]))


def test_only_the_current_directory_is_writable(folder):
    (folder.parent / "outside").write_text("seen\n")
    result = shell('cp ../outside inside; echo >"$TMPDIR/scratch" && echo lost >../outside')
    assert b"Read-only file system" in result.stderr
    assert (folder / "inside").read_text() == (folder.parent / "outside").read_text() == "seen\n"


def test_the_machine_has_two_plain_processors_and_no_network():
    result = shell("nproc; ls /sys/class/net; grep -cwE 'xsave|rdrand' /proc/cpuinfo")
    assert result.stdout.split() == [b"2", b"lo", b"0"]


@pytest.mark.parametrize(
    ("command", "status"),
    [(["no-such-program"], 127), (["/"], 126), (["sh", "-c", "sleep 1000 & kill -SEGV $$"], 139)],
)
def test_statuses_are_a_shells(command, status):
    assert vm("--", *command).returncode == status


def test_a_signal_reaches_the_command(folder):
    script = "trap 'echo caught >file; exit 3' TERM; echo ready; while :; do sleep 1; done"
    with subprocess.Popen([OVERDUB, "vm", "sh", "-c", script], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        process.terminate()
    assert (process.returncode, (folder / "file").read_text()) == (3, "caught\n")


def test_a_closed_pipe_reaches_the_command():
    with subprocess.Popen([OVERDUB, "vm", "yes"], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"y\n"
    assert process.returncode == 128 + signal.SIGPIPE


def test_a_kernel_warning_fails_a_command_that_succeeds(folder):
    result = shell("echo '<4>WARNING: made up' >/dev/kmsg", "--root", "--log", "log")
    assert result.returncode == 125 and b"WARNING: made up" in result.stderr
    assert "WARNING: made up" in (folder / "log").read_text()


def test_a_panic_is_reported():
    script = "echo 2 >/proc/sys/vm/panic_on_oom; exec tail /dev/zero"
    result = shell(script, "--root", "--memory", "128")
    assert result.returncode == 125 and b"Kernel panic" in result.stderr


def test_timeout():
    result = vm("--timeout", "1", "--", "sleep", "1000")
    assert result.returncode == 125 and b"did not finish in 1 seconds" in result.stderr


def test_a_file_that_is_no_kernel(folder):
    (folder / "image").write_text("text")
    result = vm("--kernel", "image", "--", "true")
    assert result.returncode == 125 and b"did not boot" in result.stderr


def test_auto_picks_the_kernel_recorder_unless_it_cannot_serve():
    ways = {"auto": "", "user": "--recorder user", "chaos": "--chaos"}
    result = shell(" && ".join(f"{OVERDUB} record -o {take} {ways[take]} true" for take in ways))
    assert result.returncode == 0, result.stderr
    assert [overdub.Recording(take).facts.recorder for take in ways] == ["kernel", "user", "user"]

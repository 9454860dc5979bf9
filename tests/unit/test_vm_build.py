"""The parts of `overdub vm` that need no guest. A tiny tree with its own Makefile plays Linux."""

import os
import socket
import subprocess

import pytest
from harness import OVERDUB

from overdub import BadInput, OverdubError
from overdub.abi.guest import PortKind
from overdub.tools.vm import build, machine, packages, protocol, relay, source

MAKEFILE = """\
VERSION = 6
PATCHLEVEL = 12
allnoconfig:
\tcp $(KCONFIG_ALLCONFIG) $(O)/.config
bzImage:
\t@echo '  CC      main.o'
\tmkdir -p $(O)/arch/x86/boot
\tcat main.c kernel/overdub/*.c >$(O)/arch/x86/boot/bzImage
"""
PATCH = "--- a/main.c\n+++ b/main.c\n@@ -1 +1,2 @@\n linux\n+hook\n"


@pytest.fixture
def ours(tmp_path, monkeypatch):
    folder = tmp_path / "ours"
    files = {"config": "CONFIG_OVERDUB=y\n", "patches/1.patch": PATCH, "overdub/a.c": "glue\n"}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    monkeypatch.setattr(source, "OURS", folder)
    monkeypatch.setattr(packages, "TO_BUILD", {})
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return folder


@pytest.fixture
def linux(tmp_path, ours):
    (tmp_path / "linux").mkdir()
    (tmp_path / "linux/Makefile").write_text(MAKEFILE)
    (tmp_path / "linux/main.c").write_text("linux\n")
    return tmp_path / "linux"


def kernel(linux):
    """Return the image's text, and whether it had to be built."""
    stages = []
    image = build.kernel(build.PLAIN, linux, lambda stage, *_: stages.append(stage))
    return image.read_text(), "Building the kernel" in stages


def test_a_kernel_is_built_once_for_each_content(linux, ours):
    assert kernel(linux) == ("linux\nhook\nglue\n", True)
    os.utime(ours / "overdub/a.c")
    assert kernel(linux) == ("linux\nhook\nglue\n", False)
    (ours / "overdub/a.c").write_text("other\n")
    assert kernel(linux) == ("linux\nhook\nother\n", True)
    assert (linux / "main.c").read_text() == "linux\n"


def test_an_archive_serves_as_a_tree(linux):
    subprocess.run(["tar", "-czf", "linux.tgz", "linux"], cwd=linux.parent, check=True)
    assert kernel(linux.with_suffix(".tgz"))[0] == "linux\nhook\nglue\n"


def test_what_is_removed_leaves_the_work_tree(linux, ours):
    kernel(linux)
    (ours / "patches/1.patch").unlink()
    (ours / "overdub/a.c").rename(ours / "overdub/b.c")
    assert kernel(linux)[0] == "linux\nglue\n"


def test_unchanged_files_are_not_touched(linux, ours):
    kernel(linux)
    (patched,) = build.cache().glob("builds/*/linux/main.c")
    os.utime(patched, (1, 1))
    (ours / "overdub/a.c").write_text("other\n")
    kernel(linux)
    assert patched.stat().st_mtime == 1


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("main.c", "other\n", "1.patch does not apply"),
        ("Makefile", MAKEFILE.replace("12", "1"), "not the source of Linux 6.12"),
        ("Makefile", MAKEFILE + "\techo broken >&2; false\n", "(?s)did not build.*broken"),
        ("Makefile", MAKEFILE.replace("cp $(KCONFIG_ALLCONFIG)", "touch"), "CONFIG_OVERDUB"),
    ],
    ids=["patch", "version", "compiler", "option"],
)
def test_a_failed_build_says_why_and_caches_nothing(linux, name, text, message):
    (linux / name).write_text(text)
    with pytest.raises(OverdubError, match=message):
        kernel(linux)
    assert not list(build.cache().glob("kernels/*"))


def test_a_source_that_is_not_there(linux):
    with pytest.raises(BadInput, match="neither a Linux tree nor an archive"):
        kernel(linux / "absent")


@pytest.mark.parametrize(
    ("words", "message"),
    [(["true"], "apt-get install qemu-system-x86"), ([], "CMD"), (["--timeout=0", "true"], "0")],
)
def test_its_own_errors_give_125(tmp_path, words, message):
    result = subprocess.run(
        [OVERDUB, "vm", *words], env={"PATH": str(tmp_path)}, capture_output=True, text=True
    )
    assert (result.returncode, result.stdout) == (125, "") and message in result.stderr


@pytest.mark.parametrize(
    ("line", "is_trouble"),
    [
        ("WARNING: possible circular locking dependency detected", True),
        ("BUG: KASAN: slab-use-after-free in od_log+0x10/0x20", True),
        ("Oops: general protection fault: 0000 [#1] SMP", True),
        ("INFO: task cat:51 blocked for more than 120 seconds.", True),
        ("rcu: INFO: rcu_sched self-detected stall on CPU", True),
        ("kmemleak: 2 new suspected memory leaks (see /sys/kernel/debug/kmemleak)", True),
        ("hrtimer: interrupt took 4000000 ns", False),
        ("sh (52): drop_caches: 3", False),
    ],
)
def test_trouble_in_the_log(line, is_trouble):
    assert bool(machine.trouble(f"[    1.000000] fine\n[   12.500000] {line}\n")) == is_trouble


def test_a_silent_guest_counts_as_hung(monkeypatch):
    monkeypatch.setattr(relay, "_SILENCE", 0)
    ours, theirs = socket.socketpair()
    with ours, theirs, pytest.raises(OverdubError, match="hangs"):
        relay.Relay(ours, timeout=None).run()


def test_a_status_that_was_cut_off_is_no_status():
    ours, theirs = socket.socketpair()
    with theirs:
        theirs.sendall(protocol.encode(PortKind.EXIT, b"\0")[:-1])
    with ours, pytest.raises(OverdubError, match="stopped before the command ended"):
        relay.Relay(ours, timeout=None).run()

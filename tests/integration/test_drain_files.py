"""Stored files, and the paths that are logged as they were before the run."""

import os
import stat

import pytest
from drain_rig import in_namespace

from overdub.abi.session import AskFlags, StoredFlags

LARGE = (64 << 20) + 1


def stored(rig, script):
    """The contents behind each answer to a request to store, or None."""
    lines = rig.record(script).stdout.splitlines()
    files = rig.log().files
    return [files.get(int(line.split()[0])) for line in lines]


def tree(rig):
    """What the log says of each path in the rig: contents, a link's target, or a kind."""
    log = rig.log()
    files = log.files
    kinds = {0: "missing", stat.S_IFDIR: "directory", stat.S_IFREG: "unread", stat.S_IFIFO: "pipe"}
    return {
        record.path: files.get(record.file, record.target or kinds.get(stat.S_IFMT(record.mode)))
        for record in log.paths(rig.folder)
    }


def changed(rig):
    return {record.path for record in rig.log().paths(rig.folder) if record.changed}


@pytest.mark.parametrize("mode", [os.O_RDONLY, os.O_WRONLY, os.O_PATH])
@pytest.mark.parametrize("data", [b"", b"abc", b"x" + bytes(1 << 20)], ids=len)
def test_file_is_stored_from_any_descriptor(rig, mode, data):
    rig.write("a", data)
    assert stored(rig, f"mode {mode} store a") == [data]


def test_equal_contents_share_one_private_copy(rig):
    rig.write("a", b"same")
    rig.write("b", b"same")
    assert stored(rig, "store a store b") == [b"same", b"same"]
    (copy,) = (path for path in (rig / "take/files").iterdir() if path.read_bytes() == b"same")
    assert (copy.stat().st_mode & 0o777, copy.stat().st_nlink) == (0o400, 1)


def test_each_version_is_stored(rig):
    script = " ".join(f"sh 'printf {n} >a' store a" for n in range(10))
    assert stored(rig, script) == [b"%d" % n for n in range(10)]


def test_version_keeps_its_id_as_it_settles(rig):
    rig.write("a", b"text")
    lines = rig.record("store a sh 'sleep 0.05' store a store a").stdout.splitlines()
    file = lines[0].split()[0]
    assert lines[1:] == [f"{file} {StoredFlags.SETTLED}"] * 2


def test_large_file_is_stored_only_when_mapped(rig):
    rig.write("a", b"start".ljust(LARGE, b"\0"))
    unmapped, mapped = stored(rig, f"store a flags {AskFlags.MAPPED} store a")
    assert (unmapped, len(mapped), mapped[:5]) == (None, LARGE, b"start")


def test_holes_do_not_make_a_file_large(rig):
    with rig.write("a", b"start").open("r+b") as file:
        file.seek(LARGE)
        file.write(b"end")
    assert stored(rig, "store a") == [(rig / "a").read_bytes()]


def test_only_real_regular_files_are_stored(rig):
    assert stored(rig, "store /proc/version store /dev/null store .") == [None] * 3


def test_each_step_is_logged_once(rig):
    rig.write("a/b/file", b"text")
    os.mkfifo(rig / "a/pipe")
    (rig / "near").symlink_to("a/b")
    (rig / "a/far").symlink_to(rig / "near/file")
    (rig / "loop").symlink_to("loop")
    paths = ["near/../far", "./a//b/file", "a/no/more", "a/pipe", "loop", "a/b/file/x"]
    rig.record(f"flags {AskFlags.OPENING}" + "".join(f" path {path}" for path in paths * 2))
    assert tree(rig) == {
        "near": "a/b",
        "a": "directory",
        "a/b": "directory",
        "a/far": str(rig / "near/file"),
        "a/b/file": b"text",
        "a/no": "missing",
        "a/pipe": "pipe",
        "loop": "loop",
    }
    logged = [record.path for record in rig.log().paths()]
    assert len(logged) == len(set(logged))


def test_working_directory_is_logged_with_its_ancestors(rig):
    rig.write("a/b/c/file", b"")
    rig.record("cd a/b/c path ../../other")
    assert list(tree(rig)) == ["a", "a/b", "a/b/c", "a/other"]
    logged = {"/" + record.path for record in rig.log().paths()}
    assert logged >= {*map(str, rig.folder.parents), str(rig.folder), "/etc/localtime"}


def test_contents_follow_when_they_are_needed(rig):
    rig.write("a", b"text")
    rig.record(f"path a flags {AskFlags.OPENING} path a")
    looked, opened = rig.log().paths(rig.folder)
    assert (looked.file, looked.size) == (0, 4)
    assert rig.log().files[opened.file] == b"text"


def test_what_the_run_changed_is_logged_as_it_was(rig):
    os.link(rig.write("old", b"before"), rig / "twin")
    rig.record(
        f"flags {AskFlags.CHANGING} path old path new"
        " sh 'echo after >old; mkdir new; echo x >new/x'"
        f" flags {AskFlags.OPENING} path old path twin path new/x cd new path x"
    )
    assert tree(rig) == {"old": b"before", "twin": b"before", "new": "missing"}
    assert changed(rig) == {"old", "new"}


def test_renamed_directory_is_logged_under_its_old_name(rig):
    rig.write("old/a", b"a")
    rig.write("old/deep/b", b"b")
    rig.record(
        f"flags {AskFlags.CHANGING} path old path new sh 'mv old new; mkdir old; echo c >old/c'"
        f" flags {AskFlags.OPENING} path new/a path old/c cd new/deep path b"
    )
    assert tree(rig) == {
        "old": "directory",
        "new": "missing",
        "old/a": b"a",
        "old/deep": "directory",
        "old/deep/b": b"b",
    }


def test_change_that_leaves_a_directory_in_place_hides_nothing(rig):
    rig.write("a/file", b"text")
    rig.record(f"flags {AskFlags.CHANGING} path a flags {AskFlags.OPENING} path a/file")
    assert tree(rig) == {"a": "directory", "a/file": b"text"}


def test_link_made_by_the_run_leads_to_an_original(rig):
    rig.write("file", b"text")
    rig.record(
        f"flags {AskFlags.CHANGING} path link sh 'ln -s file link'"
        f" flags {AskFlags.OPENING} path link"
    )
    assert tree(rig) == {"link": "missing", "file": b"text"}


def test_kernel_made_paths_are_left_out(rig):
    rig.record("path /proc/self/status path /sys/kernel path /dev/null path /dev/shm/absent")
    logged = [r.path for r in rig.log().paths() if r.path.startswith(("proc", "sys", "dev"))]
    assert logged == ["dev/shm", "dev/shm/absent"]


def test_links_stay_inside_the_tasks_root(rig):
    rig.write("jail/etc/passwd", b"inside")
    rig.write("outside", b"outside")
    (rig / "jail/link").symlink_to("/../etc/passwd")
    script = f"chroot jail flags {AskFlags.OPENING} path outside path /link path /../outside"
    assert rig.run(in_namespace(*rig.command(script))).returncode == 0
    assert tree(rig) == {
        "outside": b"outside",
        "jail": "directory",
        "jail/link": "/../etc/passwd",
        "jail/etc": "directory",
        "jail/etc/passwd": b"inside",
        "jail/outside": "missing",
    }


def test_snapshot_takes_a_tree_but_not_the_recording(rig):
    rig.write("a/b/file", b"text")
    (rig / "a/up").symlink_to("..")
    rig.record("", "--snapshot", ".")
    assert tree(rig) == {"a": "directory", "a/b": "directory", "a/b/file": b"text", "a/up": ".."}

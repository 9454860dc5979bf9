"""Stored files, and the paths that are logged as they were before the run."""

import os
import stat

import pytest
from drain_bench import (
    CHANGING,
    MAPPED,
    OPENING,
    SETTLED,
    bench_fixture,  # noqa: F401
    in_namespace,
)

LARGE = (64 << 20) + 1


def stored(bench, script):
    """The contents behind each answer to a request to store, or None."""
    lines = bench.record(script).stdout.splitlines()
    files = bench.log().files
    return [files.get(int(line.split()[0])) for line in lines]


def tree(bench):
    """What the log says of each path in the bench: contents, a link's target, or a kind."""
    log = bench.log()
    files = log.files
    kinds = {0: "missing", stat.S_IFDIR: "directory", stat.S_IFREG: "unread", stat.S_IFIFO: "pipe"}
    return {
        record.path: files.get(record.file, record.target or kinds.get(stat.S_IFMT(record.mode)))
        for record in log.paths(bench.folder)
    }


def changed(bench):
    return {record.path for record in bench.log().paths(bench.folder) if record.changed}


@pytest.mark.parametrize("mode", [os.O_RDONLY, os.O_WRONLY, os.O_PATH])
@pytest.mark.parametrize("data", [b"", b"abc", b"x" + bytes(1 << 20)], ids=len)
def test_file_is_stored_from_any_descriptor(bench, mode, data):
    bench.write("a", data)
    assert stored(bench, f"mode {mode} store a") == [data]


def test_equal_contents_share_one_private_copy(bench):
    bench.write("a", b"same")
    bench.write("b", b"same")
    assert stored(bench, "store a store b") == [b"same", b"same"]
    (copy,) = (path for path in (bench / "take/files").iterdir() if path.read_bytes() == b"same")
    assert (copy.stat().st_mode & 0o777, copy.stat().st_nlink) == (0o400, 1)


def test_each_version_is_stored(bench):
    script = " ".join(f"sh 'printf {n} >a' store a" for n in range(10))
    assert stored(bench, script) == [b"%d" % n for n in range(10)]


def test_version_keeps_its_id_as_it_settles(bench):
    bench.write("a", b"text")
    lines = bench.record("store a sh 'sleep 0.05' store a store a").stdout.splitlines()
    file = lines[0].split()[0]
    assert lines[1:] == [f"{file} {SETTLED}"] * 2


def test_large_file_is_stored_only_when_mapped(bench):
    os.truncate(bench.write("a", b"start"), LARGE)
    unmapped, mapped = stored(bench, f"store a flags {MAPPED} store a")
    assert (unmapped, len(mapped), mapped[:5]) == (None, LARGE, b"start")


def test_only_real_regular_files_are_stored(bench):
    assert stored(bench, "store /proc/version store /dev/null store .") == [None] * 3


def test_each_step_is_logged_once(bench):
    bench.write("a/b/file", b"text")
    os.mkfifo(bench / "a/pipe")
    (bench / "near").symlink_to("a/b")
    (bench / "a/far").symlink_to(bench / "near/file")
    (bench / "loop").symlink_to("loop")
    paths = ["near/../far", "./a//b/file", "a/no/more", "a/pipe", "loop", "a/b/file/x"]
    bench.record(f"flags {OPENING}" + "".join(f" path {path}" for path in paths * 2))
    assert tree(bench) == {
        "near": "a/b",
        "a": "directory",
        "a/b": "directory",
        "a/far": str(bench / "near/file"),
        "a/b/file": b"text",
        "a/no": "missing",
        "a/pipe": "pipe",
        "loop": "loop",
    }
    logged = [record.path for record in bench.log().paths()]
    assert len(logged) == len(set(logged))


def test_working_directory_is_logged_with_its_ancestors(bench):
    bench.write("a/b/c/file", b"")
    bench.record("cd a/b/c path ../../other")
    assert list(tree(bench)) == ["a", "a/b", "a/b/c", "a/other"]
    logged = {"/" + record.path for record in bench.log().paths()}
    assert logged >= {*map(str, bench.folder.parents), str(bench.folder), "/etc/localtime"}


def test_contents_follow_when_they_are_needed(bench):
    bench.write("a", b"text")
    bench.record(f"path a flags {OPENING} path a")
    looked, opened = bench.log().paths(bench.folder)
    assert (looked.file, looked.size) == (0, 4)
    assert bench.log().files[opened.file] == b"text"


def test_what_the_run_changed_is_logged_as_it_was(bench):
    os.link(bench.write("old", b"before"), bench / "twin")
    bench.record(
        f"flags {CHANGING} path old path new sh 'echo after >old; mkdir new; echo x >new/x'"
        f" flags {OPENING} path old path twin path new/x cd new path x"
    )
    assert tree(bench) == {"old": b"before", "twin": b"before", "new": "missing"}
    assert changed(bench) == {"old", "new"}


def test_renamed_directory_is_logged_under_its_old_name(bench):
    bench.write("old/a", b"a")
    bench.write("old/deep/b", b"b")
    bench.record(
        f"flags {CHANGING} path old path new sh 'mv old new; mkdir old; echo c >old/c'"
        f" flags {OPENING} path new/a path old/c cd new/deep path b"
    )
    assert tree(bench) == {
        "old": "directory",
        "new": "missing",
        "old/a": b"a",
        "old/deep": "directory",
        "old/deep/b": b"b",
    }


def test_change_that_leaves_a_directory_in_place_hides_nothing(bench):
    bench.write("a/file", b"text")
    bench.record(f"flags {CHANGING} path a flags {OPENING} path a/file")
    assert tree(bench) == {"a": "directory", "a/file": b"text"}


def test_link_made_by_the_run_leads_to_an_original(bench):
    bench.write("file", b"text")
    bench.record(f"flags {CHANGING} path link sh 'ln -s file link' flags {OPENING} path link")
    assert tree(bench) == {"link": "missing", "file": b"text"}


def test_kernel_made_paths_are_left_out(bench):
    bench.record("path /proc/self/status path /sys/kernel path /dev/null path /dev/shm/absent")
    logged = [r.path for r in bench.log().paths() if r.path.startswith(("proc", "sys", "dev"))]
    assert logged == ["dev/shm", "dev/shm/absent"]


def test_links_stay_inside_the_tasks_root(bench):
    bench.write("jail/etc/passwd", b"inside")
    bench.write("outside", b"outside")
    (bench / "jail/link").symlink_to("/../etc/passwd")
    script = f"chroot jail flags {OPENING} path outside path /link path /../outside"
    assert bench.run(in_namespace(*bench.command(script))).returncode == 0
    assert tree(bench) == {
        "outside": b"outside",
        "jail": "directory",
        "jail/link": "/../etc/passwd",
        "jail/etc": "directory",
        "jail/etc/passwd": b"inside",
        "jail/outside": "missing",
    }


def test_snapshot_takes_a_tree_but_not_the_recording(bench):
    bench.write("a/b/file", b"text")
    (bench / "a/up").symlink_to("..")
    bench.record("", "--snapshot", ".")
    assert tree(bench) == {"a": "directory", "a/b": "directory", "a/b/file": b"text", "a/up": ".."}

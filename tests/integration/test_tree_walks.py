"""Programs that read or create many files, for which the recorder takes shortcuts."""

import re
import shutil
import sys
import time

import pytest
from harness import OVERDUB, PROGRAMS

from overdub import Recording

FILES = 300
SETTLING = 3.1
"""Seconds. Only a file that has been left alone is posted to the drain."""


@pytest.fixture
def tree(studio):
    for number in range(FILES):
        (studio / f"tree/{number % 7}").mkdir(parents=True, exist_ok=True)
        studio.write(f"tree/{number % 7}/{number}", f"{number // 2}\n" * (number // 2 * 9))
    return studio / "tree"


def test_copy_of_a_tree_replays_without_the_tree(studio, tree):
    take = studio.record("cp", "-a", "tree", "copy")
    take.recording.verify_files()
    expected = {path.relative_to(tree): path.read_bytes() for path in tree.glob("*/*")}
    shutil.rmtree(tree)
    shutil.rmtree(studio / "copy")
    replay = studio.replay_exactly(take.path)
    copy = replay.export / (studio / "copy").relative_to("/")
    assert {path.relative_to(copy): path.read_bytes() for path in copy.glob("*/*")} == expected


@pytest.mark.parametrize(
    "replace", ["rmdir made; ln -s old made", "mv made aside; mv old made", "mv -T old made"]
)
def test_name_of_a_new_directory_comes_to_mean_an_old_one(studio, replace):
    (studio / "old").mkdir()
    take = studio.record("sh", "-ec", f"mkdir made; {replace}; mkdir made/inner")
    inner = take.recording.paths[str(studio / "old/inner")]
    assert (inner.mode, inner.changed) == (0, True)


@pytest.mark.parametrize(
    "script",
    [
        "ln -s a/f to; echo 1 >>to; ln -sfn b/f to; echo 2 >>to",
        "ln -s a to; echo 1 >>to/f; rm to; ln -s b to; echo 2 >>to/f",
        "mv a to; echo 1 >>to/f; mv to aside; mv b to; echo 2 >>to/f",
        "echo 1 >>a/f; (echo 2 >>to/../b/f) 2>&- || mkdir to; echo 2 >>to/../b/f",
    ],
)
def test_path_that_comes_to_lead_to_another_file(studio, script):
    def originals(path):
        recording = Recording(path)
        entries = (recording.paths[str(studio / name / "f")] for name in "ab")
        return [(one.changed, recording.files[one.file].path.read_text()) for one in entries]

    for name in "ab":
        (studio / name).mkdir()
        studio.write(f"{name}/f", name)
    take = studio.record("sh", "-c", script)
    studio.replay(take.path, env=["UNUSED=1"], output=studio / "saved")
    assert originals(take.path) == originals(studio / "saved") == [(True, "a"), (True, "b")]


def test_new_directory_gets_the_inode_of_an_old_one(studio):
    script = "for n in $(seq 20); do rmdir old$n; cp -r source new$n; rm spare$n; cat new$n/f; done"
    (studio / "source").mkdir()
    studio.write("source/f", "f")
    for number in range(1, 21):
        (studio / f"old{number}").mkdir()
        studio.write(f"spare{number}", "")
    inodes = {path.stat().st_ino for path in studio.folder.glob("old*")}
    take = studio.record("sh", "-ec", script)
    if not inodes & {path.stat().st_ino for path in studio.folder.glob("new*")}:
        pytest.skip("this file system did not reuse an inode")
    assert not [path for path in take.recording.paths if re.search(r"/old\d+/", path)]
    studio.replay_exactly(take.path, take.stdout)


def test_child_is_not_answered_from_its_parents_look(studio):
    script = """
        test -e a; test -e gone; test -e b
        (for i in {1..2000}; do test -e gone && echo "$i"; done; true)"""
    for name in "ab":
        studio.write(name, name)
    assert studio.record("bash", "-c", script).stdout == ""


def test_posts_note_what_the_drain_would_have_found(studio):
    def grow(folder, depth):
        folder.mkdir(parents=True)
        (folder / "f").write_text(f"f at {depth}")
        for name in "de" if depth else "":
            grow(folder / name, depth - 1)

    def noted(top, *words):
        take = studio.record(sys.executable, "-S", PROGRAMS / "wanderer.py", "1", top, *words)
        studio.replay_exactly(take.path)
        files, start = take.recording.files, f"{studio / top}/"
        return {
            path.removeprefix(start): (one.mode, one.changed, one.file and files[one.file].hash)
            for path, one in take.recording.paths.items()
            if path.startswith(start)
        }

    for top in "posted", "asked":
        for number in range(40):
            grow(studio / top / str(number), 3)
    time.sleep(SETTLING)
    posted = noted("posted")
    assert len(posted) > 1000 and posted == noted("asked", "filtered")


def test_many_processes_post_more_than_there_is_room_for(studio):
    texts = {f"{number % 8}/{number}": f"{number:05}" * 50 * number for number in range(500)}
    for name, text in texts.items():
        (studio / "old" / name).parent.mkdir(parents=True, exist_ok=True)
        studio.write(f"old/{name}", text)
    time.sleep(SETTLING)
    take = studio.record("sh", "-c", "for one in old/*; do cat $one/* >/dev/null & done; wait")
    paths, files = take.recording.paths, take.recording.files
    kept = {name: files[paths[str(studio / "old" / name)].file].path.read_text() for name in texts}
    assert kept == texts
    studio.replay_exactly(take.path)


def test_folder_that_has_no_room_for_another_file(studio, tree):
    script = """
        mkdir small && mount -t tmpfs -o nr_inodes=100 small small
        "$0" record -o small/take -- cp -a tree copy && cp -r small/take take"""
    run = studio.run("unshare", "-rm", "sh", "-c", script, OVERDUB)
    assert run.status == 0 and "disk is filling up" in run.stderr
    assert len(list(studio.folder.glob("copy/*/*"))) == FILES
    recording = Recording(studio / "take")
    assert recording.truncated
    recording.verify_files()

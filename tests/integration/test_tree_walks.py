"""Programs that read or create many files, for which the recorder takes shortcuts."""

import shutil

import pytest
from harness import OVERDUB

from overdub import Recording

FILES = 300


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

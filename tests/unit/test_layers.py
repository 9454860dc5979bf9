"""The tree that a replay starts from: the recording's files, the swaps, and the command."""

import os
import stat

import pytest
from mock_replay import MTIME

from overdub.explorer.sandbox.layers import write_layer
from overdub.explorer.sandbox.tree import recorded_tree
from overdub.logfmt.errors import BadInput, DamagedRecording


def layer_of(stage):
    tree = recorded_tree(stage.record())
    write_layer(stage.folder / "layer", tree, tree.nodes)
    return stage.folder / "layer"


def test_tree_is_rebuilt_with_modes_and_times(stage):
    stage.entry("/etc", stat.S_IFDIR | 0o750)
    stage.file("/etc/tool", "text", mode=0o4711)
    stage.link("/etc/alias", "tool")
    stage.entry("/etc/large", stat.S_IFREG | 0o600, size=1 << 32)
    stage.entry("/etc/fifo", stat.S_IFIFO | 0o600)
    stage.entry("/etc/missing")
    etc = layer_of(stage) / "etc"
    found = {path.name: path.lstat() for path in (etc, *etc.iterdir())}
    assert {name: stat.filemode(status.st_mode) for name, status in found.items()} == {
        "etc": "drwxr-x---",
        "tool": "-rwx--x--x",
        "alias": "lrwxrwxrwx",
        "large": "-rw-------",
        "fifo": "-rw-------",
    }
    assert {status.st_mtime_ns for status in found.values()} == {MTIME}
    assert (etc / "alias").read_text() == "text" and found["tool"].st_nlink == 1
    assert (found["large"].st_size, found["large"].st_blocks) == (1 << 32, 0)


def test_nothing_is_written_through_a_recorded_link(stage):
    stage.link("/way", str(stage.host))
    stage.file("/way/planted", "text")
    layer_of(stage)
    assert not os.listdir(stage.host)


@pytest.mark.parametrize("path", ["/a/../../b", "/a//b", "relative"])
def test_malformed_path_is_damage(stage, path):
    stage.file(path, "text")
    with pytest.raises(DamagedRecording):
        stage.exact()


def test_damaged_stored_file_is_refused(stage):
    stage.file("/data", "right")
    stage.record().files[1].path.write_text("wrong")
    with pytest.raises(DamagedRecording, match="/data"):
        stage.exact()


def test_recorded_directory_can_be_renamed(stage, union):
    stage.entry("/old", stat.S_IFDIR | 0o755, changed=True)
    stage.file("/old/file", "moved")
    stage.record("rename /old /new", "cat /new/file")
    report = stage.exact()
    assert stage.lines == ["ok", "moved"]
    assert [output.name for output in report.outputs[2:]] == ["/new/file", "/old/file"]


def test_swap_resolves_through_recorded_links(stage, union):
    stage.link("/lib", "usr/lib")
    stage.link("/usr/lib/libz.so", "../lib/libz.so.1")
    stage.file("/usr/lib/libz.so.1", "old")
    (stage.host / "new").write_text("new")
    report = stage.mutated(
        "cat /usr/lib/libz.so.1", "swaps", "touch 3", swaps=[f"/lib/libz.so={stage.host}/new"]
    )
    assert stage.lines == ["new", "/script", "/script", "/lib/libz.so", "/usr/lib/libz.so.1"]
    assert not report.warnings


def test_relative_swap_of_one_path_takes_todays_file(stage, monkeypatch):
    stage.file(stage.host / "app", "old")
    (stage.host / "app").write_text("rebuilt")
    monkeypatch.chdir(stage.host)
    report = stage.mutated(f"cat {stage.host}/app", swaps=["app"])
    assert stage.lines == ["rebuilt"]
    assert report.warnings == (
        f"the swap of {stage.host}/app was never used: the replay never comes to that path",
    )


def test_swapped_directory_replaces_the_recorded_one_whole(stage, union):
    old, new = stage.host / "old", stage.host / "new"
    stage.file(old / "kept", "old")
    stage.file(old / "dropped", "old")
    stage.entry(old / "added")
    for path in (old / "unseen", new / "kept", new / "added"):
        path.parent.mkdir(exist_ok=True)
        path.write_text("new")
    reads = [f"cat {old / name}" for name in ("kept", "added", "dropped", "unseen")]
    stage.mutated(*reads, f"append {old}/kept !", swaps=[f"{old}={new}"])
    assert stage.lines == ["new", "new", "ENOENT", "ENOENT"]
    assert (new / "kept").read_text() == "new"


@pytest.mark.parametrize(
    "swap, complaint",
    [
        ("/file=nowhere", "no such file"),
        ("/file=.", "only one of them"),
        ("/file/under=regular", "not a directory"),
        ("/file=fifo", "neither"),
        ("/=.", "provides"),
        ("/loop=regular", "symbolic links"),
    ],
)
def test_impossible_swap_is_bad_input(stage, monkeypatch, swap, complaint):
    stage.file("/file", "text")
    stage.link("/loop", "loop")
    monkeypatch.chdir(stage.host)
    (stage.host / "regular").touch()
    os.mkfifo("fifo")
    with pytest.raises(BadInput, match=complaint):
        stage.mutated(swaps=[swap])


def test_command_and_environment_are_the_recorded_ones_until_changed(stage):
    stage.mutated("command", "environment")
    assert stage.lines == ["/bin/app", "/bin/app", "-v", "PATH=/opt/bin:/usr/bin", "A=1"]
    stage.mutated("environment", env=["B=x=y", "PATH=/bin"])
    assert stage.lines == ["PATH=/bin", "A=1", "B=x=y"]


def test_command_is_found_in_the_recording_before_the_host(stage):
    stage.file("/opt/bin/tool", "recorded", mode=0o755)
    for name in ("tool", "other"):
        (stage.host / name).touch(0o755)
    path = [f"PATH={stage.host}:/opt/bin"]
    stage.mutated("command", command=["tool", "-x"], env=path)
    assert stage.lines == ["/opt/bin/tool", "tool", "-x"]
    stage.mutated("command", command=["other"], env=path)
    assert stage.lines == [f"{stage.host}/other", "other"]
    stage.mutated("command", command=["./other"])
    assert stage.lines == ["./other", "./other"]
    with pytest.raises(BadInput, match="no-such-program"):
        stage.mutated(command=["no-such-program"])

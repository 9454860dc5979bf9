"""What a changed program does to files counts, and its calls get what Linux would give them."""

import os
import shutil
import stat
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from harness import OVERDUB, Studio, cases, wait_until

pytestmark = pytest.mark.usefixtures("union")

NOTES = {
    "mode_of_new_file": ("new", "mode 0600, now 0644"),
    "set_id_bit": ("new", "mode 0755, now 4755"),
    "root_owner": ("data/new", "owner 12:34, now 13:34"),
    "root_device": ("device", "device 1,3, now 1,5"),
    "attribute": ("file", 'attribute user.tag "old", now "new"'),
    "fifo": ("new", "it was a file, and now is a FIFO"),
    "directory_made": ("folder", "only the replay makes it, as a directory"),
    "directory_removed": ("empty", "only the replay removes it"),
    "directory_renamed": ("data", "only the replay renames it to {}/moved"),
}


def furnished(folder):
    for name in ("data/deep", "empty", "shared"):
        (folder / name).mkdir(parents=True)
    for name in ("data/a", "data/b", "data/deep/c", "data/deep/d", "privileged"):
        (folder / name).write_text(name[-1] * 4)
    (folder / "file").write_text("0123456789")
    (folder / "link").symlink_to("file")
    (folder / "privileged").chmod(0o4755)
    if os.geteuid() == 0:
        os.chown(folder / "shared", -1, 34)
    (folder / "shared").chmod(0o2755)
    return folder


def state(folder):
    """Return all that counts of each path."""
    found = {}
    for path in folder.rglob("*"):
        status = path.lstat()
        names = os.listxattr(path, follow_symlinks=False)
        found[str(path.relative_to(folder))] = (
            (status.st_mode, status.st_uid, status.st_gid, status.st_rdev),
            {name: os.getxattr(path, name, follow_symlinks=False) for name in names},
            (path.read_bytes(), status.st_nlink) if stat.S_ISREG(status.st_mode) else None,
        )
    return found


def differing(replay, folder):
    outputs = (output for output in replay.report.outputs if output.kind == "file")
    return {os.path.relpath(one.name, folder): one.note for one in outputs if not one.same}


@pytest.fixture(autouse=True)
def usual_umask():
    old = os.umask(0o022)
    yield
    os.umask(old)


@pytest.mark.parametrize(("source", "case"), cases("file_changes.c"))
def test_replay_agrees_with_real_runs(studio, build, source, case):
    if case.startswith("root_") and os.geteuid():
        pytest.skip("it needs root")
    before, after = (build(source, f"-DCHANGED={changed}") for changed in (0, 1))
    real, home = furnished(studio / "real"), furnished(studio / "home")
    run = Studio(real).run(after, case)
    assert (run.status, run.stderr) == (0, "")
    take = studio.record("env", "-C", home, before, case)
    old, new = state(home), state(real)
    changed = {path for path in old.keys() | new.keys() if old.get(path) != new.get(path)}

    replay = studio.mutate(take.path, swap=[f"{before}={after}"])
    assert (replay.stdout, replay.stderr) == (run.stdout, "")
    found = differing(replay, home)
    # What a renamed directory holds is named only if a run has reached it.
    assert found.keys() <= changed
    assert all(path in found or path.startswith(("data/", "moved/", "old/")) for path in changed)
    assert (replay.verdict == "different-output") == bool(changed or run.stdout != take.stdout)
    if case in NOTES:
        path, note = NOTES[case]
        assert found[path] == note.format(home)
    assert state(home) == old


def shell(studio, old, new):
    """Record a script, and return what replays another in its place."""
    take = studio.record("sh", studio.write("script", old))
    return lambda: studio.replay(
        take.path, swap=[f"{studio.folder}/script={studio.write('new', new)}"]
    )


@pytest.mark.parametrize("look", ["test -e data/a", "echo data/* >/dev/null"])
@pytest.mark.parametrize("since", ["kept", "rewritten", "removed"])
def test_file_that_was_only_seen_is_read_only_if_unchanged(studio, look, since):
    path = furnished(studio.folder) / "data/a"
    replay_changed = shell(studio, look, f"{look}; read line <data/a; echo $line")
    if since == "rewritten":
        path.write_text("AAAA")
    elif since == "removed":
        path.unlink()
    replay = replay_changed()
    if since == "kept":
        assert (replay.verdict, replay.stdout) == ("different-output", "aaaa\n")
    else:
        assert replay.verdict == "inconclusive" and str(path) in replay.report.reason


def test_listing_is_the_recorded_one_with_the_changes(studio):
    folder = furnished(studio.folder) / "data"
    replay_changed = shell(studio, "echo data/*", ": >data/made; echo data/*")
    (folder / "b").unlink()
    (folder / "later").touch()
    assert replay_changed().stdout == "data/a data/b data/deep data/made\n"


def test_new_module_beside_a_swap_is_listed(studio):
    (studio / "app").mkdir()
    main = studio.write("app/main.sh", "echo app/*")
    take = studio.record("sh", main)
    for name in ("helper.sh", "notes"):
        studio.write(f"app/{name}", "")
    assert studio.replay(take.path, swap=[main]).stdout == "app/helper.sh app/main.sh\n"


def record_beside(studio, script, outside):
    """Record a script, which stops at `meanwhile` until the command `outside` has run."""
    os.mkfifo(studio / "stops")
    meanwhile = "meanwhile() { echo >stops; read go; }"
    studio.write("script", f"{meanwhile}; {script}")
    command = f"(read stop <stops; {outside}; echo) | {OVERDUB} record -o take -- sh script"
    assert studio.run("sh", "-c", command).status == 0

    def replay(changed):
        new = studio.write("new", f"{meanwhile}; {changed}")
        return studio.replay(studio / "take", swap=[f"{studio.folder}/script={new}"])

    return replay


@pytest.mark.parametrize("is_stored_again", [False, True])
def test_added_read_sees_what_was_changed_from_outside(studio, is_stored_again):
    settings = studio.write("settings", "old\n")
    wait_until(lambda: time.time() > settings.stat().st_ctime + 0.1)
    script = "read a <settings; meanwhile; read b <settings"
    # The recorder stores a file again only once its last change is over two seconds old.
    replay = record_beside(studio, script, f"echo new >settings; sleep {3 * is_stored_again}")
    replayed = replay(f"{script}; read c <./settings; echo $a $b $c")
    if is_stored_again:
        assert replayed.stdout == "old new new\n"
    else:
        assert replayed.stdout == "old new new\n" or replayed.verdict == "inconclusive"


def test_log_that_is_not_opened_again_after_its_rotation_does_not_pass(studio):
    start, end = "exec 3>>log; echo one >&3; meanwhile", "echo two >&3"
    replay = record_beside(studio, f"{start}; exec 3>>log; {end}", "mv log log.1")
    assert replay(f"{start}; exec 3>>log; {end} ").verdict in ("identical", "same-output")
    assert replay(f"{start}; {end}").verdict == "inconclusive"
    assert replay(f"{start}; exec 4>>log; {end}").verdict == "different-output"
    exact = studio.replay_exactly(studio / "take")
    assert [exact.file(studio / name) for name in ("log.~1~", "log")] == ["one\n", "two\n"]


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs root to become another user")
def test_ordinary_user_gets_the_same_verdicts(build):
    before, after = (build("file_changes.c", f"-DCHANGED={changed}") for changed in (0, 1))
    user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    user += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]  # for the checkout
    if os.environ["OVERDUB_UNION"] == "fuse" and not os.stat("/dev/fuse").st_mode & stat.S_IWOTH:
        pytest.skip("other users cannot open /dev/fuse")
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        home = furnished(Path(name))
        for program in (before, after):
            shutil.copy(program, home)
        subprocess.run(["chown", "-hR", "65534:65534", home], check=True)
        for case in ("directory_renamed", "set_id_bit", "attribute"):
            script = (
                f"$0 record -o {case} -- ./{before.name} {case};"
                f"$0 replay {case} --swap {before.name}={after.name}"
            )
            run = Studio(home).run(*user, "env", f"TMPDIR={home}", "sh", "-c", script, OVERDUB)
            assert NOTES[case][1].format(home) in run.stderr


def test_log_can_be_added_in_a_directory_that_is_gone(studio):
    script = "mkdir -p data; line=$(cat data/a)"
    furnished(studio.folder)
    replay_changed = shell(studio, script, f"{script}; echo $line >>data/log")
    shutil.rmtree(studio / "data")
    replay = replay_changed()
    assert replay.verdict == "different-output" and replay.file(studio / "data/log") == "aaaa\n"


@pytest.mark.parametrize("step", ["cp file data/copy", "env -C data cp ../file copy"])
def test_file_of_a_dropped_process_is_not_there(studio, step):
    furnished(studio.folder)
    rest = "read line <data/copy; echo $line; exec rm -f data/copy"
    replay = shell(studio, f"{step}; {rest}", rest)()
    assert (replay.verdict, replay.stdout) == ("different-output", "\n")

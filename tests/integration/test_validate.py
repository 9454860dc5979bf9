"""Validation, from the library and from the command, with builds of programs/tally.c."""

import json
import os
import shutil
import signal
import socket
from xml.etree import ElementTree

import pytest
from harness import OVERDUB, PROGRAMS, Studio, free_port, gcc, listening

import overdub
from overdub import Changes, Comparison, Exchange
from overdub.explorer.engine.driver import Driver
from overdub.explorer.validate.candidates import version_key
from overdub.tools.render import junit, validation_view
from overdub.tools.render.terminal import plain

SOCKETS = Comparison.parse(only="sockets")


@pytest.fixture(scope="module")
def site(tmp_path_factory, build):
    """A studio with the server `app`, its recording `take`, and four releases."""
    studio, port = Studio(tmp_path_factory.mktemp("site")), free_port()
    shutil.copy(build("tally.c"), studio / "app")
    with (
        studio.serve("./app", port, ready=listening(port), stop=None) as take,
        socket.create_connection(("127.0.0.1", port)) as client,
    ):
        for line in (b"5\n", b"-2 <\x1b]\n", b"7\n", b"quit\n"):
            client.sendall(line)
            client.recv(100)
    take.rename(studio / "take")
    releases = {"1.2": [], "1.9": ["-DCHATTY"], "1.10": ["-DWRONG"], "2.0": ["-DWRONG", "-DCHATTY"]}
    for version, flags in releases.items():
        shutil.copy(build("tally.c", *flags), studio / f"app-{version}")
    return studio


def validate(site, *patterns, recordings=("take",), **options):
    each = [f"{site / 'app'}={site / pattern}" for pattern in patterns]
    paths = [site / name for name in recordings]
    return overdub.validate(paths, overdub.candidates(each), SOCKETS, **{"jobs": 1} | options)


def test_versions_sort_as_people_read_them():
    ordered = ["r-1.2", "r-1.2.0", "r-1.9", "r-1.10~x", "r-1.10-beta2", "r-1.10-rc1", "r-1.10"]
    ordered += ["r-1.10.1", "r-2"]
    assert sorted(set(ordered), key=version_key) == ordered
    assert version_key("r-1.2/bin") < version_key("r-1.2.1/bin")


def test_candidate_goes_inside_a_common_swap_and_around_another(tmp_path):
    changes = Changes.parse([f"/opt/app/etc={tmp_path}", f"/opt={tmp_path}"])
    (candidate,) = overdub.candidates(f"/opt/app={tmp_path}", changes)
    assert [str(swap.old) for swap in candidate.changes.swaps] == [
        "/opt",
        "/opt/app",
        "/opt/app/etc",
    ]


def test_series_names_the_first_release_that_differs(site, monkeypatch):
    stages, exact = [], Driver.exact

    def noted(driver, stage, *rest, **options):
        stages.append(stage)
        return exact(driver, stage, *rest, **options)

    monkeypatch.setattr(Driver, "exact", noted)
    validation = validate(site, "app-*")
    assert [result.outcome for result in validation] == ["same", "same", "differs", "differs"]
    assert stages == ["comparing"], "the candidates share one exact replay"
    first = validation.first_different[str(site / "take")]
    assert first.candidate == str(site / "app-1.10")
    assert first.differences[0].exchange == Exchange("-2 <\x1b]\n", "sum 3\n", "sum 7\n")

    shown = "\n".join(map(plain, validation_view.lines(validation)))
    assert "app-1.10, after app-1.9" in shown and "likewise: app-2.0" in shown
    assert r"-2 <\x1b]  answer  sum 3\n → sum 7\n" in shown
    suite = ElementTree.fromstring(junit.document(validation)).find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("4", "2")
    assert r"-2 <\x1b]" in suite.find("testcase[@name='app-1.10']/failure").text


def test_common_difference_does_not_hide_a_rare_one():
    def output(port, recorded, replayed):
        difference = overdub.Difference(0, "", f"{recorded}\n{port}", f"{replayed}\n{port}")
        return overdub.Output(overdub.Kind.SOCKET, f":{port}", False, difference=difference)

    outputs = (*(output(port, "v1", "v2") for port in range(9)), output(9, "200", "500"))
    verdict, ending = overdub.Verdict.DIFFERENT_OUTPUT, overdub.Exit(0, 0)
    report = overdub.Report(verdict, overdub.EventCounts(), ending, outputs)
    result = overdub.Result("take", "new", overdub.Outcome.DIFFERS, report)
    shown = "\n".join(map(plain, validation_view.explanation(result)))
    assert "8 more connections" in shown and "500" in shown


def test_shared_baseline_holds_the_files_too(studio):
    studio.write("job.sh", "echo one > out")
    take = studio.record("sh", "job.sh").path
    for name, text in {"a": "echo two > out", "b": "printf 'one\\n' > out", "c": "true"}.items():
        studio.write(f"new-{name}", text)
    each = overdub.candidates(f"{studio / 'job.sh'}={studio / 'new-*'}")
    outcomes = [result.outcome for result in overdub.validate(take, each, jobs=1)]
    assert outcomes == ["differs", "same", "differs"]


def test_broken_candidates_get_reasons_and_the_rest_still_run(site, build, tmp_path):
    for macro in ("CRASHES", "DOZES", "LOCKS", "REFUSES"):
        shutil.copy(build("tally.c", f"-D{macro}"), tmp_path / macro)
    library = gcc(PROGRAMS / "tally.c", tmp_path / "libgone.so", "-shared", "-fPIC")
    gcc(PROGRAMS / "tally.c", tmp_path / "needy", "-Wl,--no-as-needed", f"-L{tmp_path}", "-lgone")
    library.unlink()
    for name, size in {"junk": 20, "short": 5000}.items():
        (tmp_path / name).write_bytes((site / "app").read_bytes()[:size])
        (tmp_path / name).chmod(0o755)
    (tmp_path / "folder").mkdir()
    (tmp_path / "link").symlink_to("nowhere")
    expected = {
        "CRASHES": ("different-output", "crashes", "SIGSEGV"),
        "DOZES": ("inconclusive", "hangs", "only sleeps"),
        "LOCKS": ("inconclusive", "hangs", "deadlock"),
        "REFUSES": ("different-output", "does-not-start", 'unknown directive "colour"'),
        "folder": ("inconclusive", "does-not-start", "only one of them is a directory"),
        "junk": ("inconclusive", "does-not-start", "not an x86-64 program"),
        "link": ("inconclusive", "does-not-start", "No such file"),
        "needy": ("different-output", "does-not-start", "libgone.so: cannot open shared object"),
        "short": ("different-output", "does-not-start", "cut short"),
    }
    *broken, sound = validate(site, tmp_path / "*", "app-1.9")
    assert (sound.outcome, sound.reason) == ("same", None)
    for result, (verdict, outcome, reason) in zip(broken, expected.values(), strict=True):
        assert (result.verdict, result.outcome) == (verdict, outcome), result.candidate
        assert reason in result.reason


def test_crash_of_a_child_is_an_outcome(studio):
    studio.write("job.sh", "sh -c true; true")
    take = studio.record("sh", "job.sh").path
    new = studio.write("new.sh", "sh -c 'kill -SEGV $$'; true")
    changes = Changes.parse(f"{studio / 'job.sh'}={new}")
    validation = overdub.validate(take, [changes], Comparison.parse(only="stdout"))
    assert [result.outcome for result in validation] == ["crashes"]
    assert "a process is killed by SIGSEGV" in junit.document(validation)


def test_candidate_that_spins_hangs(site, build, monkeypatch):
    monkeypatch.setattr("overdub.explorer.engine.watch.PATIENCE", 1)
    monkeypatch.setattr("overdub.explorer.engine.watch.SLOWDOWN", 0)
    (result,) = validate(site, build("tally.c", "-DSPINS"))
    assert (result.verdict, result.outcome) == ("inconclusive", "hangs")


@pytest.mark.parametrize("size", [30, 60000], ids=["slowly", "fast"])
@pytest.mark.parametrize("log", ["stderr", 'fopen("log","w")'], ids=["stderr", "file"])
def test_candidate_that_loops_on_an_error_leaves_room_on_the_disk(site, build, tmp_path, size, log):
    small_disk = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=64M - "$0" && exec "$@"']
    ranter = build("tally.c", f"-DRANTS={size}", f"-DLOG={log}")
    each = [f"--each=app={ranter}", "--each=app=app-1.10"]
    command = ["env", f"TMPDIR={tmp_path}", OVERDUB, "validate", "take", *each, "-j1", "--json=-"]
    ranting, other = json.loads(site.run(*small_disk, tmp_path, *command).stdout)["results"]
    assert (ranting["outcome"], other["outcome"]) == ("hangs", "differs")


@pytest.mark.parametrize("log", ["stderr", 'fopen("log","w")'], ids=["stderr", "file"])
def test_loop_hangs_however_soon_it_reaches_the_disk_limit(site, build, log):
    ranter = build("tally.c", "-DRANTS=60000", f"-DLOG={log}")
    (result,) = validate(site, ranter, limits=overdub.Limits(disk=8 << 20))
    assert (result.verdict, result.outcome) == ("inconclusive", "hangs")
    assert "--max-disk" in result.reason


def test_candidate_that_no_recording_uses_does_not_pass(site):
    other = site.record("true").path
    unused, used = validate(site, "app-1.9", recordings=[other, "take"])
    assert (unused.verdict, unused.outcome, used.outcome) == ("identical", "unused", "same")
    (alone,) = validate(site, "app-1.9", recordings=[other])
    assert (alone.verdict, alone.outcome) == ("inconclusive", "unused")


def kill_the_first_worker(task, work):
    mark = work.recording.parent / "killed"
    if not mark.exists():
        mark.write_text(task.worker)
        return work(lambda stage, *_: stage == "comparing" and os.kill(os.getpid(), signal.SIGKILL))
    return work()


def test_worker_killed_while_it_makes_the_baseline_costs_no_result(site):
    validation = validate(site, "app-1.10", "app-2.0", jobs=2, call=kill_the_first_worker)
    assert [result.outcome for result in validation] == ["differs", "differs"]
    assert (site / "killed").exists()


def test_cluster_needs_none_of_the_clients_files(site, farm):
    hidden = shutil.copytree(site.folder, farm.hidden / "site")
    overdub.pack(overdub.Recording(hidden / "take"), hidden / "packed")
    recordings = [hidden / "take", hidden / "packed"]
    validation = validate(
        site, hidden / "app-1.*", recordings=recordings, scheduler=farm.address, jobs=None
    )
    assert [result.outcome for result in validation] == ["same", "same", "differs"] * 2
    assert all(result.worker.startswith("tcp://127.0.0.1:") for result in validation)


@pytest.mark.parametrize(
    "words, status, text",
    [
        ("take --each app=app-1.9 --only sockets", 0, "same-output"),
        ("take --swap app=app-1.9", 1, "stderr differs"),
        ("take --each typo=app-1.9", 125, "never used"),
        ("take --each app=nothing-*", 2, "nothing matches nothing-*"),
        ("take --each app", 2, "OLD=GLOB"),
        ("take --swap app=take", 2, "only one of them is a directory"),
        ("take absent --each app=app-*", 2, "absent is not a recording"),
    ],
)
def test_exit_status(site, words, status, text):
    run = site.run(OVERDUB, "validate", *words.split())
    assert run.status == status and text in (run.stderr if status == 2 else run.stdout)


def test_json_has_stdout_to_itself(site):
    words = "take --each app=app-1.[2]* --each app=app-2.0 -j1 --json - --junit junit.xml"
    run = site.run(OVERDUB, "validate", *words.split())
    data = json.loads(run.stdout)
    assert data["first_different"] == {"take": str(site / "app-2.0")}
    fields = [(each["recording"], each["verdict"], each["worker"]) for each in data["results"]]
    assert fields == [("take", "identical", "local"), ("take", "different-output", "local")]
    assert ElementTree.parse(site / "junit.xml").getroot().get("failures") == "1"
    assert "First to differ" in run.stderr

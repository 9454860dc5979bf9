"""The `overdub` command, on recordings written by hand."""

import json
import os
import pty
import signal
import socket
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from synthetic import AT_FDCWD, THREAD, Script, descriptor, given, output, program

import overdub
from overdub.logfmt import Item, ItemType, Own

OVERDUB = Path(sys.executable).with_name("overdub")
HOSTILE = "\x1b[2J[bold]<script>\u202e\n"


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    (tmp_path / "data/overdub").mkdir(parents=True)
    return tmp_path / "data/overdub"


def run(*arguments, status=0):
    result = subprocess.run([OVERDUB, *arguments], capture_output=True, text=True, timeout=60)
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr and "internal error" not in result.stderr
    return result


def address(host, port):
    return struct.pack("<H", 2) + struct.pack(">H", port) + socket.inet_aton(host) + bytes(8)


@pytest.fixture
def take():
    with Script("take", ["/bin/app", "two words"]) as script:
        items = [given(b"/etc/app.conf", 1), descriptor(3)]
        script.call(1, "openat", AT_FDCWD, 8, os.O_CLOEXEC, result=3, items=items)
        script.call(1, "read", 3, 8, 64, result=3, items=[output(b"a\n\xff")])
        script.call(1, "stat", 8, 16, result=-2, items=[given(b"/missing")])
        script.call(1, "socket", 2, 1, 0, result=4)
        script.call(1, "connect", 4, 8, 16, result=-115, items=[given(address("127.0.0.1", 80), 1)])
        child = script.spawn(1)
        script.call(child, "execve", 0, 0, 0, items=program(["/bin/child"]))
        sent = Item(ItemType.SENT, 0, bytes(8) + b"x" * 32)
        script.call(child, "write", 4, 8, 100, result=100, items=[sent])
        script.signal(child, signal.SIGSEGV, fatal=True)
        script.add(script.spawn(1, THREAD), "own", Own.SHARED, [0x7000])
        script.call(1, "exit_group", 7)
        script.seal(7)


def test_show_reads_like_strace(take):
    assert [line.split(None, 3)[3] for line in run("show", "take").stdout.splitlines()][:11] == [
        'execve("/bin/app", ["/bin/app", "two words"]) = 0',
        'openat(AT_FDCWD, "/etc/app.conf", O_RDONLY|O_CLOEXEC) = 3',
        r'read(3</etc/app.conf>, "a\n\xff", 64) = 3',
        'stat("/missing", 0x10) = -1 ENOENT (No such file or directory)',
        "socket(2, 0x1, 0) = 4",
        "connect(4<socket>, {127.0.0.1:80}, 16) = -1 EINPROGRESS (Operation now in progress)",
        "clone(0) = 102",
        "[start]",
        'execve("/bin/child", ["/bin/child"]) = 0',
        f'write(4<127.0.0.1:80>, "{"x" * 32}"..., 100) = 100',
        "--- SIGSEGV, fatal ---",
    ]


@pytest.mark.parametrize(
    "filters, names",
    [
        (["--task", "2"], ["start", "execve", "write", "SIGSEGV"]),
        (["--name", "open*,SIG*"], ["openat", "SIGSEGV"]),
        (["--from", "2", "--to", "3"], ["read", "stat"]),
        (["--failed"], ["stat", "connect"]),
    ],
)
def test_show_filters(take, filters, names):
    lines = run("show", "take", "--jsonl", *filters).stdout.splitlines()
    assert [json.loads(line)["name"] for line in lines] == names


def test_show_folds_the_pages_of_a_stop():
    with Script("stopped") as script:
        for pages in (300, 1):
            for _ in range(pages):
                script.add(1, "own", Own.PAGES)
            script.add(1, "own", Own.STOP)
    lines = [line.split(None, 3) for line in run("show", "stopped").stdout.splitlines()]
    assert [(line[0], line[3].partition(",")[0]) for line in lines[1:]] == [
        *(("1", "[pages: 300 events"), ("301", "[stop]")),
        *(("302", "[pages: 1 event"), ("303", "[stop]")),
    ]
    assert len(run("show", "stopped", "--jsonl").stdout.splitlines()) == 304


def test_a_thread_with_no_events_starts_at_its_clone():
    with Script("brief") as script:
        script.now = 5_000_000_000
        script.clone(1, THREAD)
    assert run("ps", "brief").stdout.splitlines()[-1].split()[2:4] == ["5.000", "0"]


def test_own_events_name_their_page(take):
    events = map(json.loads, run("show", "take", "--jsonl", "--task", "3").stdout.splitlines())
    assert [event["page"] for event in events] == [None, 0x7000]


def test_info_as_text_and_as_json(take):
    assert "/bin/app 'two words'" in run("info", "take").stdout
    facts = json.loads(run("info", "take", "--json", "-").stdout)
    assert (facts["recorder"], facts["status"], facts["processes"]) == ("user", 7, 2)


def test_ps_shows_the_tree(take):
    _, first, child, thread = run("ps", "take").stdout.splitlines()
    assert "exit 7" in first and "killed by SIGSEGV" in child
    assert child.index("/bin/child") == thread.index("(thread)") == first.index("/bin/app") + 2


def test_store_gives_the_latest_by_default_and_any_by_name(store):
    assert "no recordings" in run("info", status=2).stderr
    for age, name in enumerate(["newer", "older", "broken"]):
        Script(store / name, [f"/bin/{name}"]).finish()
        if name == "broken":
            (store / name / "log").write_text("not a log, though long enough to be one")
        os.utime(store / name / "log", (100 - age, 100 - age))
    assert "/bin/newer" in run("info").stdout
    assert "/bin/older" in run("info", "older").stdout
    rows = run("ls").stdout.splitlines()[1:]
    assert [row.split()[0] for row in rows] == ["broken", "older", "newer"]
    assert "unreadable" in rows[0]


def test_diff_statuses_and_formats(take):
    Script("other").finish()
    assert run("diff", "take", "take", "--events-only").stdout.splitlines()[-1].startswith("same")
    assert "outputs could not be compared" in run("diff", "take", "take", status=2).stdout
    result = run("diff", "take", "other", "--events-only", "--json", "-", "--html", "p", status=1)
    assert json.loads(result.stdout)["same"] is False
    assert "/etc/app.conf" in Path("p").read_text()


def test_recorded_text_stays_text(store):
    with Script(store / HOSTILE, [HOSTILE]) as script:
        script.call(1, "open", 8, 0, result=3, items=[given(HOSTILE.encode()), descriptor(3)])
        script.call(1, "read", 3, 8, 64, result=4, items=[output(b"\x1b\x9b\xc2\x9b")])
        script.warning(HOSTILE)
    Script("plain").finish()
    texts = [run(command).stdout for command in ("show", "info", "ps", "ls")]
    texts.append(run("diff", "plain", HOSTILE, "--events-only", "--html", "page", status=1).stdout)
    texts.append(run("info", HOSTILE + "x", status=2).stderr)
    for text in texts:
        assert r"\x1b[2J[bold]<script>\u202e" in text
        assert text.replace("\n", "").isprintable()
    assert "<script>" not in Path("page").read_text()


@pytest.mark.parametrize("variables, coloured", [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_on_a_terminal(take, variables, coloured):
    ours, theirs = pty.openpty()
    environment = {"TERM": "xterm", **variables}
    subprocess.run([OVERDUB, "ps", "take"], stdout=theirs, env=environment, check=True, timeout=60)
    assert (b"\x1b[1m" in os.read(ours, 4096)) == coloured
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize(
    "status, named, arguments",
    [
        (2, "missing", ["replay", "missing"]),
        (2, "nowhere", ["replay", "take", "--swap", "/bin/app=nowhere"]),
        (2, "pipes", ["replay", "take", "--only", "pipes"]),
        (2, "--timeout", ["replay", "take", "--timeout", "nan"]),
        (2, "no/such", ["replay", "take", "--json", "no/such/file"]),
        (2, "no command", ["replay", "take", "--"]),
        (2, "missing", ["diff", "take", "missing"]),
        (2, "no task 9", ["show", "take", "--task", "9"]),
        (2, "No space", ["info", "take", "--json", "/dev/full"]),
        (125, "--wrong", ["record", "--wrong", "true"]),
        (125, "CMD", ["record", "-o", "new"]),
        (125, "16X", ["record", "--max-size", "16X", "true"]),
        (125, "16X", ["record", "--max-size=16X", "true"]),
        (125, "kernel", ["record", "--recorder", "kernel", "true"]),
    ],
)
def test_mistakes_are_named(take, status, named, arguments):
    assert named in run(*arguments, status=status).stderr


@pytest.mark.parametrize("ending", [signal.SIGPIPE, signal.SIGINT, signal.SIGTERM])
def test_closed_pipe_and_signals_end_it_quietly(ending):
    with Script("long") as script:
        for _ in range(20_000):
            script.call(1, "getpid", result=1)
    with subprocess.Popen(
        [OVERDUB, "show", "long"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        if ending == signal.SIGPIPE:
            process.stdout.close()
        else:
            process.send_signal(ending)
            process.stdout.read()
        assert (process.stderr.read(), process.wait()) == (b"", 128 + ending)


def test_record_options_are_read_without_typer():
    check = "import sys, overdub.tools.main; print({'typer', 'rich', 'networkx'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", check]) == b"set()\n"


def test_record_leaves_no_trace_of_python():
    """The drain's place is taken by a program that prints what it inherited."""
    start = """if True:
        from overdub.tools.recording import drain
        drain.command = lambda name, arguments: arguments
        drain.become("record", ["/bin/cat", "/proc/self/environ", "/proc/self/status"])
    """
    printed = subprocess.check_output([sys.executable, "-c", start], env={"A": "b=c"}, text=True)
    environment, status = printed.rsplit("\0", 1)
    ignored = int(status.partition("SigIgn:")[2].split()[0], 16)
    assert environment == "A=b=c"
    assert not ignored & (1 << signal.SIGPIPE - 1 | 1 << signal.SIGXFSZ - 1)


def test_real_recordings_from_the_command_and_the_library():
    assert run("record", "sh", "-c", "echo one; exit 3", status=3).stdout == "one\n"
    assert 'write(1<stdout>, "one\\n", 4) = 4' in run("show", "--name", "write").stdout
    assert overdub.record(["sh", "-c", "echo two; exit 3"], "second") == 3
    first = json.loads(run("info", "--json", "-").stdout)["path"]
    result = overdub.diff(overdub.Recording(first), overdub.Recording("second"), outputs=False)
    assert (result.events.added, result.events.deleted, result.events.replaced) == (0, 0, 2)


def test_version_and_library():
    assert run("--version").stdout == f"overdub {overdub.__version__}\n"
    names = set(overdub.__all__) - {"OnLive", "Progress"}  # These two are aliases.
    assert all(getattr(overdub, name).__name__ == name for name in names)

"""Names that are legal but awkward work everywhere, and never reach a terminal as they are."""

import json
import os
import subprocess
import unicodedata
from pathlib import Path

import pytest
from harness import OVERDUB

# A space, "=", overlayfs's separators, a glob, quotes, markup, bytes that are not UTF-8, a line
# break, and escape codes: 7-bit, 8-bit, 8-bit in UTF-8, and a change of writing direction.
ODD = os.fsdecode(b"-a b=c:d,e\\*'\"[red]\xff\n\x1b]0;x\x07\x9b\xc2\x9b\xe2\x80\xae")


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Even the current directory, the store and the temporary directory are odd."""
    (tmp_path / ODD / "tmp").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / ODD)
    monkeypatch.setenv("TMPDIR", str(tmp_path / ODD / "tmp"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / ODD))
    return tmp_path / ODD


def run(*arguments, status=0, prefix=()):
    """Return overdub's output, which must be plain text."""
    result = subprocess.run([*prefix, OVERDUB, *arguments], capture_output=True, timeout=120)
    text = (result.stdout + result.stderr).decode(errors="surrogateescape")
    assert result.returncode == status, ascii(text)
    hidden = {c for c in text if unicodedata.category(c) in ("Cc", "Cf", "Cs")}
    assert hidden <= {"\n"}, ascii(text)
    return text


def test_every_command_with_odd_names(home):
    Path(f"{ODD}.sh").write_bytes(b'#!/bin/sh\ncat "./$1.in" > "./$1.out"\n')
    Path(f"{ODD}.sh").chmod(0o755)
    Path(f"{ODD}.in").write_bytes(os.fsencode(ODD))
    Path(f"{ODD}.new").write_bytes(os.fsencode(ODD[::-1] + ODD))
    take, changed, packed, export = (f"./{ODD}.{kind}" for kind in ("1", "2", "pack", "export"))

    hint = run("record", "-o", f"{take}/", "--", f"./{ODD}.sh", ODD).partition("with: overdub")[2]
    assert "identical" in run(prefix=["bash", "-c", f'"$0" {hint}'])
    swap = f"{ODD}.in={ODD}.new"
    summary = run("replay", f"{take}//", "--swap", swap, "-o", f"{changed}/", "--export", export)
    assert "different-output" in summary and r"\x1b]0;x" in summary
    exported = Path(export, home.relative_to("/"), f"{ODD}.out")
    assert exported.read_bytes() == Path(f"{ODD}.new").read_bytes()

    run("pack", changed, "-o", packed)
    assert r"\x1b]0;x" in run("diff", take, packed, status=1)
    for command in ("show", "info", "ps"):
        assert r"\x1b]0;x" in run(command, packed)
    assert json.loads(run("info", packed, "--json", "-"))["command"][-1] == ODD
    assert all(map(json.loads, run("show", packed, "--jsonl").splitlines()))
    assert "does not exist" in run("show", f"./{ODD}", status=2)

    run("record", "--", f"./{ODD}.sh", ODD)
    assert r"\x1b]0;x" in run("ls")
    assert not os.listdir("tmp")


def test_links_and_read_only_recordings(home):
    os.mkdir("real")
    os.symlink("real", "link")
    printed = run("record", "-o", "link/take", "date", "+%N").split()[0]
    run("pack", "link/take/", "-o", "link/pack")
    os.symlink("link/take", "latest")
    os.symlink("link/pack", "sent")
    subprocess.run(["chmod", "-R", "a-w", "real"], check=True)
    mount = 'mount --bind -o ro,noexec real real && exec "$@"'
    read_only = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    assert run("replay", "latest/", prefix=read_only).startswith(printed)
    assert run("replay", "sent", "--env", "A=1", "-o", "new", prefix=read_only).startswith(printed)
    assert "already exists" in run("record", "-o", "latest", "true", status=125)
    subprocess.run(["chmod", "-R", "u+w", "real"], check=True)


def test_script_keeps_its_arguments_in_a_changed_replay(studio):
    studio.write("script", '#!/bin/sh -e\necho "$0" "$@"\n', 0o755)
    take = studio.record("./script", "./script", "b")
    assert studio.mutate(take.path, env=["A=1"]).stdout == take.stdout == "./script ./script b\n"

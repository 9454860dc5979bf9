"""The programs build with clang, and those builds record and replay."""

import os
import subprocess
from pathlib import Path

from harness import installed

from overdub.explorer.host import native

ROOT = Path(__file__).parents[2]


def test_clangs_build_records_and_replays(studio, monkeypatch):
    tree = studio / "tree"
    tree.mkdir()
    for folder in ("kernel", "logfmt"):
        (tree / folder).symlink_to(ROOT / folder)
    make = ["make", "-s", f"-j{len(os.sched_getaffinity(0))}", f"CC={installed('clang')}", "-f"]
    for makefile in [tree / "kernel/Makefile", *tree.glob("kernel/user/*/Makefile")]:
        subprocess.run([*make, makefile.relative_to(tree)], cwd=tree, check=True)
    script = "trap 'echo caught' USR1; kill -USR1 $$; seq 3 | sort -r"
    usual = studio.record("sh", "-c", script, check=True)
    built = tree / "build/libexec"
    made = studio.run(built / "overdub-drain", "record", "--check", "-o", "own", "sh", "-c", script)
    assert (made.status, made.stdout) == (0, usual.stdout)

    monkeypatch.setattr(native, "program", lambda name: built / name)
    for path in (usual.path, studio / "own"):
        studio.replay_exactly(path, usual.stdout)
        assert studio.mutate(path, env=["HARMLESS=1"]).verdict == "same-output"

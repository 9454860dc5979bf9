"""The manual's examples work as they are pasted, and the package is as the manual says."""

import ast
import os
import re
import sys
from pathlib import Path

from harness import OVERDUB, free_port

import overdub
from overdub.tools.cli.commands import COMMANDS

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text()
    return "".join(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))


def paste(studio, page):
    script = f"cd {ROOT}\nexec 2>&1\n" + blocks(page, "sh").replace("8643", str(free_port()))
    settings = [f"PATH={OVERDUB.parent}:{os.environ['PATH']}", f"TMPDIR={studio.folder}"]
    return studio.run("env", *settings, "bash", "-c", script).stdout


def test_prints_after_the_fact(studio):
    shown = paste(studio, "prints.md")
    assert "the sum is -294967296" in shown and "signed integer overflow" in shown
    assert shown.count("overdub: same-output") == 2


def test_checking_a_patch(studio):
    shown = paste(studio, "patches.md")
    assert "recorded killed by SIGFPE, replayed still running" in shown
    assert re.search(r"mean-careful +\S+ +same ", shown) and r"-5\n → 2147483643\n" in shown


def test_python_page(studio):
    run = studio.run(sys.executable, "-c", blocks("python.md", "python"))
    assert run.status == 0, run.stderr
    assert "job-2.sh same None\njob-10.sh differs None\n" in run.stdout


def test_type_checkers_see_the_names_that_load():
    tree = ast.parse(Path(overdub.__file__).read_text())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    declared = [name.asname for node in imports for name in node.names if name.asname]
    assert sorted(declared) == overdub.__all__
    assert all(getattr(overdub, name) for name in declared)


def test_commands_load_their_slow_libraries_only_when_they_run(studio):
    script = "import sys, overdub.tools.cli.commands as c; c.application(); print(*sys.modules)"
    loaded = set(studio.run(sys.executable, "-c", script).stdout.split())
    assert {f"overdub.tools.cli.commands.{name}" for name in COMMANDS} <= loaded
    assert not loaded & {"dask", "distributed", "fastapi", "networkx", "uvicorn"}


def test_shell_completes_commands_and_recordings(studio):
    def complete(words):
        settings = [f"COMP_WORDS={words}", f"COMP_CWORD={words.count(' ')}"]
        return studio.run("env", *settings, "_OVERDUB_COMPLETE=complete_bash", OVERDUB).stdout

    take = studio.record("true").path
    assert complete("overdub val") == "validate\n"
    assert complete("overdub validate take-") == f"{take.name}\n"

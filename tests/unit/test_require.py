"""scripts/require, on a PATH of stand-ins, with a stand-in for the script that installs."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
INSTALLER = 'echo "installing $*" >&2; for name; do ln -s "$(command -v ln)" "${0%/*}/$name"; done'


@pytest.fixture
def require(tmp_path):
    shutil.copy(ROOT / "scripts/require", tmp_path)
    for name in ("dirname", "ln"):
        (tmp_path / name).symlink_to(shutil.which(name))

    def run(*packages, user=1000, programs=(), **variables):
        usual = {"id": f"echo {user}", "apt-get": "", "install-packages": INSTALLER}
        usual["sudo"] = 'echo "as root" >&2; "$@"'
        for name, script in (usual | dict(programs)).items():
            if script is not None:
                (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
                (tmp_path / name).chmod(0o755)
        environment = {"PATH": str(tmp_path), **variables}
        done = subprocess.run(
            [tmp_path / "require", *packages], env=environment, capture_output=True, text=True
        )
        return done.returncode, done.stderr

    return run


def test_it_says_what_it_will_install_and_does_so_once(require):
    said = "Installing missing packages with sudo and apt-get: tea pot\n"
    assert require("tea", "ln", "pot", "tea") == (0, said + "as root\ninstalling tea pot\n")
    assert require("tea", "pot") == (0, "")


def test_root_needs_no_sudo(require):
    status, said = require("tea", user=0, programs={"sudo": None})
    assert status == 0 and "sudo" not in said and "installing tea" in said


@pytest.mark.parametrize(
    "obstacle",
    [
        {"NO_INSTALL": "1"},
        {"programs": {"sudo": None}},
        {"programs": {"apt-get": None}},
        {"programs": {"sudo": "exit 1"}},
    ],
)
def test_it_names_the_command_where_it_cannot_install(require, obstacle):
    status, said = require("tea", **obstacle)
    assert status == 1 and said.endswith("sudo apt-get install tea\n") and "installing" not in said


def test_package_that_does_not_help_is_an_error(require):
    status, said = require("tea", programs={"install-packages": ""})
    assert status == 1 and "still lacks" in said


def test_old_python_is_refused_before_anything_is_installed(require):
    status, said = require("tea", "python3-venv", programs={"python3": "exit 1"})
    assert status == 1 and said.startswith("python3 is not Python 3.11")

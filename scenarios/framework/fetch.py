"""Fetches and builds programs, once, into a cache. Nothing is installed on the machine.

The cache is $OVERDUB_SCENARIO_CACHE, or a folder in /var/tmp: a server that gives up root must
still be able to read its own files, which rules out root's home.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from overdub.tools.bench.processes import Command, Failure

_TIME_LIMIT = 3600


def cache() -> Path:
    default = f"/var/tmp/overdub-scenarios-{os.geteuid()}"
    folder = Path(os.environ.get("OVERDUB_SCENARIO_CACHE") or default).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    if folder.lstat().st_uid != os.geteuid():
        raise Failure(f"{folder} belongs to another user; set OVERDUB_SCENARIO_CACHE")
    return folder.resolve()


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """Return the cache's folder `name`. The first time, `make` gets that path to create.

    It is made in place, since programs remember their prefix. A stamp tells that it is whole.
    """
    folder, stamp = cache() / name, cache() / f"{name}.stamp"
    with stamp.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if not stamp.stat().st_size or not folder.exists():
            file.truncate(0)
            shutil.rmtree(folder, ignore_errors=True)
            make(folder)
            file.write("whole\n")
    return folder


def call(command: Command, folder: Path | None = None) -> str:
    """Run a tool in the caller's environment, which may name a proxy, and return its stdout."""
    outer_make = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL")
    env = {name: value for name, value in os.environ.items() if name not in outer_make}
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=env | {"LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIME_LIMIT,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failure(f"cannot run {command[0]}: {error}") from error
    if done.returncode:
        last_lines = (done.stderr or done.stdout).strip().splitlines()[-10:]
        raise Failure("\n".join([f"{command[0]} exited with {done.returncode}", *last_lines]))
    return done.stdout


def conda(package: str, version: str) -> Path:
    """Return the prefix of one of conda-forge's releases."""
    create = ["micromamba", "create", "-qy", "--override-channels", "-c", "conda-forge"]
    return cached(
        f"conda-{package}-{version}",
        lambda prefix: call([*create, "-p", prefix, f"{package}=={version}"]),
    )


def pypi(*requirements: str) -> Path:
    """Return a folder with these packages, for the module path of the Python that runs this."""
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary=:all:"]
    return cached(
        _name(f"pypi-{requirements[0]}", *requirements, sys.version),
        lambda folder: call([*install, "--target", folder, *requirements]),
    )


def npm(package: str, version: str) -> Path:
    """Return a `node_modules` with the package and all that it needs."""
    install = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"]
    return cached(
        f"npm-{package}-{version}",
        lambda folder: call([*install, "--prefix", folder, f"{package}@{version}"]),
    ).joinpath("node_modules")


def maven(artifact: str) -> Path:
    """Return one file from Maven Central, named as GROUP:NAME:VERSION[:TYPE]."""

    def copy(folder: Path) -> None:
        folder.mkdir()
        options = [f"-Dartifact={artifact}", f"-DoutputDirectory={folder}"]
        call(["mvn", "--quiet", "--batch-mode", "dependency:copy", *options], folder)

    return next(cached(f"maven-{artifact.replace(':', '-')}", copy).iterdir())


def debian_versions(package: str) -> tuple[str, str]:
    """Return the oldest and the newest build that apt offers."""
    lines = call(["apt-cache", "madison", package]).splitlines()
    versions = list(dict.fromkeys(line.split("|")[1].strip() for line in lines))
    if len(versions) < 2:
        raise Failure(f"apt does not offer two builds of {package}")
    return versions[-1], versions[0]


def debian(packages: Sequence[str], version: str | None = None) -> Path:
    """Return a root into which these binary packages are unpacked."""

    def unpack(root: Path) -> None:
        root.mkdir()
        call(["apt-get", "download", *(_pinned(name, version) for name in packages)], root)
        for archive in list(root.glob("*.deb")):
            call(["dpkg", "-x", archive, root])
            archive.unlink()

    return cached(_name(f"debian-{packages[0]}", *packages, version or ""), unpack)


def debian_source(package: str, version: str | None = None) -> Path:
    """Return a source package's tree, with Debian's patches applied. `build` works on a copy."""

    def unpack(folder: Path) -> None:
        folder.mkdir()
        call(["apt-get", *_source_options(), "source", "-d", _pinned(package, version)], folder)
        call(["dpkg-source", "-x", *folder.glob("*.dsc"), "tree"], folder)

    return cached(_name(f"source-{package}", version or ""), unpack) / "tree"


def build(name: str, base: Path, script: str, patches: Sequence[Path] = ()) -> Path:
    """Return a copy of `base` in which `patches` were applied, and then the shell `script` run.

    `base` may be another build: times are kept, so make compiles only what has changed.
    """

    def make(tree: Path) -> None:
        call(["cp", "-a", "--reflink=auto", base, tree])
        for patch in patches:
            call(["patch", "-p1", "-i", patch], tree)
        call(["sh", "-ec", script], tree)

    recipe = (str(base), script, *(patch.read_text() for patch in patches))
    return cached(_name(f"build-{name}", *recipe), make)


def _source_options() -> list[str]:
    """Few machines list source archives, so keep a private index of those that match theirs."""

    def options(state: Path) -> list[str]:
        return [
            f"-oDir::Etc::SourceList={state}/sources.list",
            f"-oDir::Etc::SourceParts={state}/none",
            f"-oDir::State::Lists={state}/lists",
            f"-oDir::Cache={state}",
        ]

    def index(state: Path) -> None:
        (state / "lists/partial").mkdir(parents=True)
        (state / "none").mkdir()
        line = "deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)"
        targets = ["apt-get", "indextargets", "--format", line, "Identifier: Packages"]
        lines = dict.fromkeys(call([*targets, "Origin: Debian"]).splitlines(keepends=True))
        (state / "sources.list").write_text("".join(lines))
        call(["apt-get", *options(state), "update"])

    return options(cached("apt-sources", index))


def _pinned(package: str, version: str | None) -> str:
    return f"{package}={version}" if version else package


def _name(label: str, *recipe: str) -> str:
    return f"{label}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]}"

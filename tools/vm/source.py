"""Linux's source, and what this project changes in it. The user's own tree is never written."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from overdub.about import DIRECTORY
from overdub.logfmt.errors import BadInput, OverdubError

_PACKAGE = Path(DIRECTORY)
OURS = _PACKAGE / "kernel" / "linux"
_ORIGINALS = ".overdub-originals"
"""In a work tree, the files that we replaced. An empty one stands for a file that we added."""


def patches() -> list[Path]:
    return sorted(OURS.glob("patches/*.patch"))


def additions() -> dict[Path, Path]:
    """Map each new file's place in Linux to its source."""
    shared = sorted([*_PACKAGE.glob("kernel/core/*.[ch]"), _PACKAGE / "logfmt/format.h"])
    places = {path.relative_to(_PACKAGE): path for path in shared}
    for folder, place in ((OURS / "overdub", "kernel/overdub"), (OURS / "include", "include")):
        places |= {place / path: folder / path for path in files_below(folder)}
    return places


def files_below(root: Path) -> Iterator[Path]:
    """Yield relative paths in a fixed order, leaving out git's own files."""
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(set(folders) - {".git"})
        yield from (Path(folder, name).relative_to(root) for name in sorted(names))


def digest(files: Iterable[tuple[Path, Path]]) -> str:
    """Hash pairs of a name and the file that has its content."""
    total = hashlib.sha256()
    for name, path in files:
        total.update(bytes(name) + b"\0")
        if path.is_file():
            with path.open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()[:20]


def identify(source: Path) -> str:
    """Return the hash of a source archive or tree."""
    if source.is_dir():
        _check_version(source, source)
        return digest((path, source / path) for path in files_below(source))
    if not source.is_file():
        raise BadInput(f"{source} is neither a Linux tree nor an archive of one")
    return digest([(Path(), source)])


def unpack(source: Path, tree: Path) -> None:
    """Make `tree` a copy of `source`, whole or not at all."""
    partial = tree.with_name(f"{tree.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    if source.is_dir():
        shutil.copytree(source, partial, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    else:
        partial.mkdir()
        options = ["--strip-components=1", "--no-same-owner"]
        _run(["tar", "-xf", source.absolute(), *options], partial, f"cannot unpack {source}")
    _check_version(partial, source)
    partial.rename(tree)


def apply_changes(tree: Path) -> None:
    """Bring a work tree up to date, touching only the files that differ, so make redoes little."""
    originals = tree / _ORIGINALS
    added = additions()
    for path in {*added, *_patched_paths()}:
        if not (originals / path).exists():
            _store(originals / path, _content(tree / path))
    with tempfile.TemporaryDirectory() as folder:
        stage = Path(folder)
        for path in files_below(originals):
            if content := _content(added.get(path, originals / path)):
                _store(stage / path, content)
        for patch in patches():
            command: list[str | Path] = ["patch", "-p1", "--fuzz=0", "-fs", "--input", patch]
            _run(command, stage, f"{patch.name} does not apply to this Linux")
        for path in files_below(originals):
            if not (content := _content(stage / path)):
                (tree / path).unlink(missing_ok=True)
            elif content != _content(tree / path):
                _store(tree / path, content)


def _patched_paths() -> Iterator[Path]:
    for patch in patches():
        yield from map(Path, re.findall(r"^\+\+\+ [^/\s]+/(\S+)", patch.read_text(), re.MULTILINE))


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _store(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)


def _check_version(tree: Path, source: Path) -> None:
    if not re.search(rb"^VERSION = 6\nPATCHLEVEL = 12$", _content(tree / "Makefile"), re.MULTILINE):
        raise BadInput(f"{source} is not the source of Linux 6.12")


def _run(command: list[str | Path], folder: Path, problem: str) -> None:
    result = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    if result.returncode:
        raise OverdubError(f"{problem}:\n{os.fsdecode(result.stdout + result.stderr).strip()}")

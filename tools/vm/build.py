"""Builds the patched kernel, and keeps it under the hash of all that went into it.

The cache holds kernels/HASH, and one work tree for each source, in which each flavour of kernel
has its own output folder. A change to the patch therefore costs only an incremental build.
"""

import fcntl
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from overdub.logfmt.errors import OverdubError
from overdub.tools.vm import packages, source

Progress = Callable[[str, int, int], None]

_ERROR_LINES = 40


@dataclass(frozen=True)
class Flavour:
    name: str
    fragments: tuple[str, ...]
    """Files in kernel/linux, of which a later one overrides an earlier one."""
    objects: int
    """About how many files a full build compiles."""


PLAIN = Flavour("plain", ("config",), 1100)
DEBUG = Flavour("debug", ("config", "config.debug"), 1150)


def cache() -> Path:
    base = os.environ.get("XDG_CACHE_HOME", "")
    return Path(base if os.path.isabs(base) else os.path.expanduser("~/.cache"), "overdub")


def kernel(flavour: Flavour, linux: Path | None, progress: Progress) -> Path:
    """Return the image for a guest, building it if need be. `linux` defaults to Debian's source."""
    linux = find_source(linux)
    identity = source.identify(linux)
    fragments = [source.OURS / name for name in flavour.fragments]
    if (image := _image(identity, fragments)).exists():
        return image
    packages.require(packages.TO_BUILD)
    with work_tree(linux, identity, progress) as tree:
        # While we waited, the patch may have been edited, or built by someone else.
        if not (image := _image(identity, fragments)).exists():
            output = tree.with_name(flavour.name)
            settings = "".join(path.read_text() for path in fragments)
            configure(tree, output, "allnoconfig", settings)
            make(tree, output, ["bzImage"], progress, flavour.objects)
            image.parent.mkdir(exist_ok=True)
            Path(shutil.copy(output / "arch/x86/boot/bzImage", f"{image}.partial")).rename(image)
    return image


def _image(identity: str, fragments: Sequence[Path]) -> Path:
    inputs = {Path(path.name): path for path in (*fragments, *source.patches())}
    digest = source.digest((inputs | source.additions()).items())
    return cache() / "kernels" / f"{identity}-{digest}"


def find_source(linux: Path | None) -> Path:
    if linux is None and packages.missing(packages.SOURCE):
        packages.require(packages.SOURCE | packages.TO_BUILD)
    return linux or Path(packages.DEBIAN_SOURCE)


@contextmanager
def work_tree(linux: Path, identity: str, progress: Progress) -> Iterator[Path]:
    """Yield the patched source, which is ours alone for the length of the block."""
    tree = cache() / "builds" / identity / "linux"
    tree.parent.mkdir(parents=True, exist_ok=True)
    with tree.with_name("lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress("Waiting for another build of the kernel", 0, 1)
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not tree.exists():
            progress("Unpacking Linux", 0, 1)
            source.unpack(linux, tree)
        source.apply_changes(tree)
        yield tree


def configure(tree: Path, output: Path, target: str, settings: str) -> None:
    """Run one of Kconfig's all*config targets, which fills in whatever `settings` leave open."""
    output.mkdir(exist_ok=True)
    (output / "settings").write_text(settings)
    make(tree, output, [f"KCONFIG_ALLCONFIG={output / 'settings'}", target])
    if _enables_recorder(settings) and not _enables_recorder((output / ".config").read_text()):
        raise OverdubError("this configuration lacks something that CONFIG_OVERDUB depends on")


def _enables_recorder(settings: str) -> bool:
    mentions = [line for line in settings.splitlines() if re.search(r"CONFIG_OVERDUB\b", line)]
    return mentions[-1:] == ["CONFIG_OVERDUB=y"]


def make(
    tree: Path,
    output: Path,
    words: Sequence[str],
    progress: Progress | None = None,
    objects: int = 0,
) -> None:
    jobs = len(os.sched_getaffinity(0))
    command = ["make", f"-j{jobs}", "ARCH=x86_64", f"O={output}", *words]
    # The flags of a make that started us are not meant for the kernel's.
    environment = {name: value for name, value in os.environ.items() if name != "MAKEFLAGS"}
    log, compiled = output / "make.log", 0
    with (
        log.open("wb") as errors,
        subprocess.Popen(
            command,
            cwd=tree,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
        ) as process,
    ):
        for line in process.stdout or ():
            if progress and line.startswith(b"  CC "):
                compiled += 1
                progress("Building the kernel", compiled, max(objects, compiled + 1))
    if process.returncode:
        lines = log.read_text(errors="replace").splitlines()[:_ERROR_LINES]
        raise OverdubError("\n".join([f"the kernel did not build. {log} says:", *lines]))

"""Programs of this package that are built once, and used in many rounds."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from overdub.tools.bench.processes import Command, run

_SOURCES = Path(__file__).parent


@cache
def _holder() -> TemporaryDirectory[str]:
    holder = TemporaryDirectory(prefix="overdub-")
    Path(holder.name).chmod(0o755)  # Some servers run as another user.
    return holder


@cache
def _built(product: str, *command: str | Path) -> Path:
    folder = Path(_holder().name)
    run(command, folder)
    return folder / product


def go_service() -> Path:
    build = "env", f"HOME={Path.home()}", "go", "build"
    return _built("service", *build, _SOURCES / "service.go")


def fixed_go_service() -> Path:
    build = "env", f"HOME={Path.home()}", "go", "build", "-ldflags", "-X main.shares=1"
    return _built("fixed", *build, "-o", "fixed", _SOURCES / "service.go")


def java_classes() -> Path:
    return _built("classes", "javac", "-d", "classes", _SOURCES / "Service.java")


def at_the_floor(command: Command) -> Command:
    """Wrap a command in floor.c, which estimates the least that recording could cost."""
    build = "gcc", "-O2", "-msse4.2", "-shared", "-fPIC", "-o", "floor.so"
    library = _built("floor.so", *build, _SOURCES / "floor.c", "-lzstd")
    return ["env", f"LD_PRELOAD={library}", *command]

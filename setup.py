"""Builds the native parts. pyproject.toml holds everything else."""

import shutil
import subprocess
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py


def files(*patterns: str) -> list[str]:
    return [str(path) for pattern in patterns for path in sorted(Path().glob(pattern))]


HEADERS = files("logfmt/*.h", "explorer/**/*.h", "kernel/core/*.h", "kernel/abi/*.h")
READER = files("logfmt/*.c", "kernel/core/table*.c", "kernel/core/variants*.c")
C_SOURCES = {
    "overdub.logfmt._native": READER,
    "overdub.explorer.plan._planner": READER + files("explorer/plan/planner/*.c"),
}


class BuildWithPrograms(build_py):
    """Builds the C programs and overdub.abi, and puts them in the package."""

    def run(self) -> None:
        # In a checkout, `make` keeps them up to date itself.
        if self.editable_mode:
            super().run()
            return
        # An installer hides the output, so sudo must not ask. It also brings its own Python.
        subprocess.run(["make", "programs", "NO_INSTALL=1", "PYTHON_PACKAGES="], check=True)
        subprocess.run([sys.executable, "scripts/generate_abi.py"], check=True)
        package = Path(self.build_lib, "overdub")
        shutil.rmtree(package, ignore_errors=True)  # Or a file deleted since would stay in it.
        super().run()
        # A source archive has no link to build/libexec for the package data to follow.
        (package / "libexec").mkdir(exist_ok=True)
        for program in files("build/libexec/overdub-*"):
            shutil.copy(program, package / "libexec")


class BuildExtensions(build_ext):
    def run(self) -> None:
        # In a checkout, `make` builds them next.
        if not self.editable_mode:
            super().run()


def extension(source: Path) -> Extension:
    name = ".".join(source.relative_to("src").with_suffix("").parts)
    return Extension(
        name,
        [str(source), *C_SOURCES.get(name, [])],
        include_dirs=["."],
        libraries=["zstd"],
        depends=HEADERS,
        extra_compile_args=["-O2", "-g0", "-std=gnu11", "-D_GNU_SOURCE=1", "-fvisibility=hidden"],
    )


setup(
    cmdclass={"build_py": BuildWithPrograms, "build_ext": BuildExtensions},
    ext_modules=cythonize(
        [
            extension(source)
            for package in ("logfmt", "explorer")
            for source in sorted(Path("src/overdub", package).rglob("*.pyx"))
        ],
        build_dir="build/cython",
        include_path=["src", "."],
        language_level=3,
        quiet=True,
    ),
)

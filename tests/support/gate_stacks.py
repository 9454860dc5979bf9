"""One small store on five stacks, with the changes to each, and the databases that they use.

A stack's `changes.toml` names each change, and lists the texts that it replaces.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import time
import tomllib
from collections.abc import Callable
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psycopg
import pymysql
from harness import PATIENCE, PROGRAMS

from overdub import Changes
from scenarios.common.postgres import postgres
from scenarios.framework import HOST, Failure, Stage, fetch


@contextmanager
def postgresql(folder, port):
    """Yields a cursor."""
    with (
        postgres(Stage(folder, port, [], Changes()), port),
        psycopg.connect(f"postgres://shop@{HOST}:{port}/postgres", autocommit=True) as connection,
    ):
        yield connection.cursor()


@contextmanager
def mariadb(folder, port):
    (data := folder / "mariadb").mkdir()
    command = ["/usr/sbin/mariadbd", "--no-defaults", "--user=root", "--skip-grant-tables"]
    command += [f"--datadir={data}", f"--socket={data}/socket", f"--bind-address={HOST}"]
    command += [f"--port={port}", "--innodb-flush-log-at-trx-commit=0", "--innodb-log-file-size=8M"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            with closing(_connect_to_mariadb(port)) as connection:
                connection.query("create database shop")
                connection.select_db("shop")
                yield connection.cursor()
        finally:
            server.terminate()


def _connect_to_mariadb(port):
    for _ in range(10 * PATIENCE):
        with suppress(pymysql.OperationalError):
            return pymysql.connect(host=HOST, port=port, user="shop", autocommit=True)
        time.sleep(0.1)
    raise Failure("mariadbd did not start")


@dataclass(frozen=True)
class Stack:
    name: str
    database: Callable
    manifest: str
    """The file that names its libraries."""
    install: str
    """A shell script that puts them in `lib`, where a stack keeps them apart from the program."""
    compile: str
    command: tuple[str, ...]
    """With `{}` for the build's folder."""

    @property
    def source(self):
        return PROGRAMS / "stacks" / self.name

    def build(self, *changes):
        """Return the folder of the build with these changes."""
        texts = {path.name: path.read_text() for path in self.source.iterdir() if path.is_file()}
        edits = tomllib.loads(texts.pop("changes.toml"))
        for old, new in (edit for change in changes for edit in edits[change]):
            if not any(old in text for text in texts.values()):
                raise Failure(f"{self.name} has no {old!r} to replace")
            texts = {name: text.replace(old, new) for name, text in texts.items()}
        libraries = self._cached({self.manifest: texts[self.manifest]}, self.install)
        return self._cached(texts, self.compile, libraries)

    def _cached(self, texts, script, base=None):
        def make(folder):
            if base:
                shutil.copytree(base, folder, symlinks=True, copy_function=os.link)
                (folder / self.manifest).unlink()
            folder.mkdir(exist_ok=True)
            for name, text in texts.items():
                (folder / name).write_text(text)
            fetch.call(["sh", "-ec", script], folder)

        digest = hashlib.sha256(repr((sorted(texts.items()), script)).encode()).hexdigest()
        return fetch.cached(f"store-{self.name}-{digest[:8]}", make)

    def command_in(self, build: Path):
        return [word.format(build) for word in self.command]


_PYTHON = os.path.realpath(sys.executable)
STACKS = [
    Stack("go", postgresql, "go.mod", "", "go build -mod=mod -buildvcs=false", ("{}/store",)),
    Stack(
        "java",
        postgresql,
        "pom.xml",
        "mvn -q -B dependency:copy-dependencies -DoutputDirectory=lib",
        "javac -J-XX:TieredStopAtLevel=1 -cp 'lib/*' Store.java",
        ("java", "-XX:TieredStopAtLevel=1", "-cp", "{0}:{0}/lib/*", "Store"),
    ),
    Stack(
        "node",
        mariadb,
        "package.json",
        "npm install --ignore-scripts --no-audit --no-fund",
        "",
        ("node", "{}/store.js"),
    ),
    Stack(
        "python",
        postgresql,
        "requirements.txt",
        f"{sys.executable} -m pip install -q --only-binary=:all: --target . -r requirements.txt",
        "",
        (_PYTHON, "-SB", "{}/store.py"),
    ),
    Stack(
        "rust",
        postgresql,
        "Cargo.toml",
        "",
        "cargo build -q --target-dir ../cargo-target; cp ../cargo-target/debug/store .",
        ("{}/store",),
    ),
]

"""A PostgreSQL server that runs outside any recording."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scenarios.common.host import account, is_root, library_path, own_folder
from scenarios.framework import HOST, Failure, Stage, fetch

_PACKAGE = "postgresql-15"


@contextmanager
def postgres(stage: Stage, port: int, script: str = "") -> Iterator[None]:
    """Serve the database `postgres` to the user `shop`, with `script` run in it first."""
    programs = fetch.debian([_PACKAGE]) / "usr/lib/postgresql/15/bin"
    data, env = own_folder(stage, "postgres"), os.environ | library_path(_PACKAGE)
    env["PGDATA"] = str(data)
    user = account().pw_uid if is_root() else None

    def start(program: str, *arguments: str | Path) -> "subprocess.Popen[str]":
        pipe, command = subprocess.PIPE, [programs / program, *arguments]
        return subprocess.Popen(
            command,
            cwd=data,
            env=env,
            user=user,
            text=True,
            stdin=pipe,
            stderr=pipe,
            stdout=subprocess.DEVNULL,
        )

    def run(text: str, program: str, *arguments: str) -> None:
        with start(program, *arguments) as process:
            complaints = process.communicate(text)[1]
        if process.returncode:
            raise Failure(f"{program} failed: {complaints}")

    run("", "initdb", "--username=shop", "--no-sync", "--no-locale", "--encoding=UTF8")
    run(script, "postgres", "--single", "-F", "-j", "-cexit_on_error=on", "postgres")
    quiet = ["-clog_min_error_statement=panic", "-clog_checkpoints=off"]
    with start("postgres", "-F", "-h", HOST, "-p", str(port), "-k", data, *quiet) as server:
        try:
            assert server.stderr
            if not any("ready to accept connections" in line for line in server.stderr):
                raise Failure("postgres did not start")
            yield
        finally:
            server.send_signal(signal.SIGINT)
            server.communicate()

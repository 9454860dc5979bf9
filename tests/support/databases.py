"""Real database servers on loopback. With `keys`, a certificate and its key, they offer TLS."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg
from harness import free_port, installed, listening, wait_until

NOBODY = 65534
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@contextlib.contextmanager
def running(*command, ready, stop=signal.SIGTERM, **options):
    with subprocess.Popen(list(map(str, command)), **QUIET, **options) as server:
        try:
            wait_until(lambda: server.poll() is not None or ready())
            yield
        finally:
            server.send_signal(stop)


def postgres_program(name):
    folders = Path("/usr/lib/postgresql").glob("*/bin")
    return Path(installed("postgres", *folders)).resolve().with_name(name)


@contextlib.contextmanager
def postgres(keys=None):
    """Yields the port. The users `scram` and `md5` have the password "right"."""
    folder, port = Path(tempfile.mkdtemp(prefix="overdub-postgres-")), free_port()
    owner = {"cwd": folder}
    if os.geteuid() == 0:
        os.chown(folder, NOBODY, NOBODY)
        owner["user"] = NOBODY
    create = [postgres_program("initdb"), folder, "-U", "postgres", "-N", "--no-locale", "-EUTF8"]
    subprocess.run(create, check=True, **QUIET, **owner)
    (folder / "pg_hba.conf").write_text("host all postgres all trust\nhost all all all md5\n")
    probe = [postgres_program("pg_isready"), "-qh127.0.0.1", f"-p{port}"]
    command = [
        postgres_program("postgres"),
        "-D",
        folder,
        "-h127.0.0.1",
        "-p",
        port,
        "-k",
        "",
        "-F",
    ]
    if keys:
        (path := folder / "keys.pem").touch(0o600)
        path.write_text(keys)
        os.chown(path, folder.stat().st_uid, -1)
        command += ["-l", f"--ssl_cert_file={path}", f"--ssl_key_file={path}"]
    with running(*command, ready=lambda: not subprocess.call(probe), stop=signal.SIGINT, **owner):
        with psycopg.connect(host="127.0.0.1", port=port, user="postgres", autocommit=True) as db:
            db.execute(
                "create table items as select g id, g * 7 price from generate_series(1, 9) g"
            )
            db.execute("create user scram password 'right'")
            db.execute("set password_encryption = md5; create user md5 password 'right'")
        yield port
    shutil.rmtree(folder)


@contextlib.contextmanager
def mariadb(folder, keys=None):
    """Yields the port. Any login is taken."""
    port = free_port()
    options = ["--no-defaults", f"--datadir={folder}", f"--socket={folder}/socket", "--user=root"]
    options += ["--skip-grant-tables", "--skip-innodb", "--default-storage-engine=Aria"]
    options += ["--bind-address=127.0.0.1", f"--port={port}"]
    if keys:
        (path := folder / "keys.pem").write_text(keys)
        options += [f"--ssl-cert={path}", f"--ssl-key={path}"]
    with running(installed("mariadbd"), *options, ready=listening(port)):
        yield port

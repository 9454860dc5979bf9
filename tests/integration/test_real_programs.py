"""Real servers and runtimes, recorded under a small load on loopback."""

import contextlib
import http.client
import os
import secrets
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from harness import PROGRAMS, free_port, installed, listening, steady

NGINX_CONFIGURATION = """
daemon off;
master_process {master};
worker_processes 2;
pid nginx.pid;
events {{}}
http {{
    log_format line '{line}';
    access_log access.log line;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    scgi_temp_path .; uwsgi_temp_path .;
    server {{
        listen 127.0.0.1:{port};
        location / {{ return 200 '$request_id'; }}
    }}
}}
"""
NOBODY = 65534


def fetch(port, agents, per_connection=20):
    """Make one request as each user agent, and return the bodies."""
    bodies = []
    for first in range(0, len(agents), per_connection):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, 60)) as connection:
            for agent in agents[first : first + per_connection]:
                connection.request("GET", "/", headers={"User-Agent": agent})
                bodies.append(connection.getresponse().read().decode())
    return bodies


@pytest.mark.parametrize("master", ["off", "on"], ids=["one-process", "workers"])
def test_nginx_logs_what_it_did_not_log(studio, master):
    port = free_port()

    def configure(line):
        text = NGINX_CONFIGURATION.format(master=master, port=port, line=line)
        return studio.write("nginx.conf", text)

    command = (installed("nginx"), "-p", studio.folder, "-e", "stderr", "-c", configure("$status"))
    agents = [secrets.token_hex(8) for _ in range(300)]
    with studio.serve(*command, ready=listening(port), stop=signal.SIGQUIT) as take:
        bodies = fetch(port, agents)
    log = studio / "access.log"
    assert studio.replay_exactly(take).file(log) == log.read_text() == "200\n" * len(agents)

    replay = studio.mutate(take, swap=[configure("$http_user_agent $request_id")], only=["sockets"])
    logged = dict(line.split() for line in replay.file(log).splitlines())
    assert logged == dict(zip(agents, bodies, strict=True))
    assert replay.verdict == "same-output"


def test_java_threads(studio):
    assert studio.run(installed("javac"), "-d", ".", PROGRAMS / "Bank.java").status == 0
    take = studio.record(installed("java"), "-Xmx32m", "-cp", ".", "Bank")
    assert steady(take.stdout) == ["total 0"]
    studio.replay_exactly(take.path, take.stdout)


def test_node_server(studio):
    port = free_port()
    command = (installed("node"), PROGRAMS / "tokens.js", port)
    with studio.serve(*command, ready=listening(port)) as take:
        tokens = fetch(port, ["test"] * 200)
    assert studio.replay_exactly(take).stdout.split() == tokens


@pytest.fixture
def cluster():
    """A folder for PostgreSQL's data, and the words that run a command as its owner."""
    folder = Path(tempfile.mkdtemp(prefix="overdub-postgres-"))
    owner = ["env", "-C", folder]
    if os.geteuid() == 0:  # PostgreSQL refuses root.
        os.chown(folder, NOBODY, NOBODY)
        owner += ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    yield folder, owner
    shutil.rmtree(folder)


def test_postgresql_under_pgbench(studio, cluster):
    folder, owner = cluster
    postgres = Path(installed("postgres", *Path("/usr/lib/postgresql").glob("*/bin"))).resolve()
    initdb = (postgres.with_name("initdb"), "-D", folder, "-U", "postgres", "--no-sync")
    created = studio.run(*owner, *initdb, "--auth=trust", "--no-locale")
    assert created.status == 0, created.stderr
    port = free_port()

    def client(program, *arguments):
        server = ("PGHOST=127.0.0.1", f"PGPORT={port}", "PGUSER=postgres", "PGDATABASE=postgres")
        return studio.run("env", *server, postgres.with_name(program), *arguments)

    command = (*owner, postgres, "-D", folder, "-h", "127.0.0.1", "-p", port, "-k", "", "-F")
    fast_shutdown = signal.SIGINT
    with studio.serve(
        *command, "-B", "16MB", ready=lambda: client("pg_isready").status == 0, stop=fast_shutdown
    ) as take:
        filled = client("pgbench", "--initialize")
        assert filled.status == 0, filled.stderr
        load = client("pgbench", "--client=3", "--transactions=50")
        assert "processed: 150/150" in load.stdout, load.stderr
    replay = studio.replay_exactly(take)
    assert "database system is shut down" in replay.stderr
    assert sum(output.kind == "socket" for output in replay.report.outputs) > 3

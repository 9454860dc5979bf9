"""Real servers with small configurations. They listen on loopback and need no privileges.

Each function writes a configuration into `folder`, and returns the command to run there.
"""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from textwrap import dedent

from overdub.tools.bench import prebuilt
from overdub.tools.bench.processes import Command, Job, run, start

HOST = "127.0.0.1"
PAGE = "x" * 1024
ROWS = 10_000
TERSE = "$status"
VERBOSE = "$status $http_user_agent"

_APACHE_MODULES = "/usr/lib/apache2/modules"
_START_LIMIT = 30
_NOBODY = 65534


def nginx(
    folder: Path, port: int, *, workers: int = 0, log_format: str = TERSE, name: str = "nginx.conf"
) -> Command:
    """With no `workers`, one process does everything."""
    _write_page(folder)
    modules = ("client_body", "fastcgi", "proxy", "scgi", "uwsgi")
    configuration = f"""
        daemon off;
        master_process {"on" if workers else "off"};
        worker_processes {workers or 1};
        pid nginx.pid;
        events {{}}
        http {{
            {" ".join(f"{module}_temp_path temp;" for module in modules)}
            sendfile on;
            log_not_found off;
            keepalive_requests 1000000000;
            log_format chosen '{log_format}';
            access_log access.log chosen;
            server {{ listen {HOST}:{port}{" reuseport" if workers else ""}; root www; }}
        }}
        """
    (folder / name).write_text(dedent(configuration))
    return ["nginx", "-p", ".", "-e", "stderr", "-c", name]


def apache(folder: Path, port: int) -> Command:
    """Two processes under the event MPM.

    Each has a thread for every connection: one that runs out closes idle connections, and wrk
    counts those as errors.
    """
    _write_page(folder)
    (folder / "httpd.conf").write_text(f"""
        LoadModule mpm_event_module {_APACHE_MODULES}/mod_mpm_event.so
        LoadModule authz_core_module {_APACHE_MODULES}/mod_authz_core.so
        ServerName localhost
        Listen {HOST}:{port}
        User #65534
        Group #65534
        DefaultRuntimeDir .
        PidFile httpd.pid
        ErrorLog /dev/stderr
        CustomLog access.log "%>s"
        DocumentRoot www
        MaxKeepAliveRequests 0
        StartServers 2
        ServerLimit 2
        ThreadsPerChild 64
        MaxRequestWorkers 128
        """)
    return ["apache2", "-DFOREGROUND", "-d", folder, "-f", "httpd.conf"]


def redis(folder: Path, port: int) -> Command:
    (folder / "redis.conf").write_text(f'bind {HOST}\nport {port}\nsave ""\n')
    return ["redis-server", folder / "redis.conf"]


def memcached(folder: Path, port: int) -> Command:
    return ["memcached", "-l", HOST, "-p", str(port), "-U", "0", "-t", "4", "-u", "nobody"]


def postgresql(folder: Path, port: int) -> Command:
    user = []
    (folder / "data").mkdir()
    if os.geteuid() == 0:
        user = ["setpriv", f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
        os.chown(folder / "data", _NOBODY, _NOBODY)
    run([*user, "initdb", "--no-sync", "-A", "trust", "-U", "bench", "data"], folder)
    table = f"CREATE TABLE t AS SELECT id, md5(id::text) v FROM generate_series(1, {ROWS}) id;"
    fill = 'echo "$0" | postgres --single -F -D data postgres'
    run([*user, "sh", "-c", fill, f"{table} ALTER TABLE t ADD PRIMARY KEY (id);"], folder)
    return [*user, "postgres", "-F", "-D", "data", "-h", HOST, "-p", str(port), "-k", ""]


def mariadb(folder: Path, port: int) -> Command:
    (folder / "data").mkdir()
    (folder / "init.sql").write_text(
        "CREATE DATABASE bench;\nUSE bench;\n"
        f"CREATE TABLE t (id INT PRIMARY KEY) SELECT seq id, md5(seq) v FROM seq_1_to_{ROWS};\n"
    )
    options = f"--bind-address={HOST} --port={port} --skip-grant-tables --innodb-log-file-size=8M"
    # The folder has no system tables, and each query would look for the statistics on disk.
    options += " --use-stat-tables=never"
    paths = [
        f"--datadir={folder}/data",
        f"--socket={folder}/socket",
        f"--init-file={folder}/init.sql",
    ]
    user = ["--user=root"] if os.geteuid() == 0 else []
    return ["mariadbd", "--no-defaults", *options.split(), *paths, *user]


def go_service(folder: Path, port: int) -> Command:
    return [prebuilt.go_service(), f"{HOST}:{port}"]


def java_service(folder: Path, port: int) -> Command:
    return ["java", "-cp", prebuilt.java_classes(), "Service", HOST, str(port)]


def node_service(folder: Path, port: int) -> Command:
    return ["node", Path(__file__).with_name("service.js"), HOST, str(port)]


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def serving(command: Command, folder: Path, port: int) -> Iterator[Job]:
    """Run a server for the length of the block. It must then exit cleanly on SIGTERM."""
    with start(command, folder) as job:
        await_port(job, port)
        yield job
        if job.process.poll() is not None:
            raise job.failure(f"ended early, with status {job.process.returncode}")
        job.process.terminate()
        job.wait()


def await_port(job: Job, port: int) -> None:
    while time.monotonic() < job.started + _START_LIMIT:
        if job.process.poll() is not None:
            raise job.failure("ended before it listened")
        with suppress(OSError), socket.create_connection((HOST, port), timeout=1):
            return
        time.sleep(0.01)
    raise job.failure(f"did not listen in {_START_LIMIT} s")


def _write_page(folder: Path) -> None:
    page = folder / "www/index.html"
    page.parent.mkdir(exist_ok=True)
    page.write_text(PAGE)
    page.parent.chmod(0o755)
    page.chmod(0o644)

"""MariaDB with InnoDB, and three clients at once. Each has its own tables."""

import shutil
from functools import partial
from pathlib import Path

from scenarios.common import host
from scenarios.framework import HOST, Session, Stage, fetch, together

USERS = ("ann", "bob", "cy")
ORDERS = 40

_INNODB = [
    *("innodb_buffer_pool_size=16M", "innodb_log_file_size=4M", "innodb_log_buffer_size=2M"),
    "innodb_data_file_path=ibdata1:6M:autoextend",
]


def configuration(site: Path, port: int, *more: str) -> str:
    lines = ["[mariadbd]", f"datadir={site}/data", f"tmpdir={site}/data", "socket=socket"]
    lines += [f"bind_address={HOST}", f"port={port}", "skip_name_resolve", "pid_file=pid"]
    lines += [f"user={host.account().pw_name}", "log_error=error.log", *_INNODB]
    return "\n".join([*lines, *more, ""])


def statements(user: str) -> list[str]:
    orders = [
        f"INSERT INTO orders (item, price) VALUES ('item {n % 7}', {n * 1.25})"
        for n in range(ORDERS)
    ]
    return [
        *(f"CREATE DATABASE {user}", f"USE {user}"),
        "CREATE TABLE orders (id SERIAL, item VARCHAR(20), price DECIMAL(8, 2), KEY (item))",
        *orders,
        *("BEGIN", "UPDATE orders SET price = price * 2 WHERE id % 3 = 0", "COMMIT"),
        *("BEGIN", "DELETE FROM orders", "ROLLBACK"),
        "SELECT item, COUNT(*), SUM(price) FROM orders GROUP BY item ORDER BY item",
        "SELECT a.id, b.id FROM orders a JOIN orders b USING (item) ORDER BY 1, 2",
        "ALTER TABLE orders ADD note TEXT, ADD KEY (price)",
        "INSERT INTO orders (item) VALUES ('a name that is too long for its column')",
        "CREATE TABLE archive ENGINE=Aria SELECT * FROM orders WHERE price > 20",
        *("SELECT * FROM archive ORDER BY id", "SELECT * FROM missing", "DROP TABLE archive"),
    ]


def session(root: Path) -> Session:
    env = host.library_path("mariadb-server-core", "mariadb-client-core")
    template = _empty_database(root, env)
    program = fetch.debian(["mariadb-client-core"]) / "usr/bin/mariadb"
    variables = [f"{name}={value}" for name, value in env.items()]

    def client(stage: Stage, user: str) -> bytes:
        script = stage.write(f"{user}.sql", ";\n".join([*statements(user), ""]))
        options = ["--no-defaults", f"-h{HOST}", f"-P{stage.port}", "-uroot", "--force", "-n"]
        words = ["env", *variables, str(program), *options]
        return fetch.call(["sh", "-c", '"$@" <"$0" 2>&1', script, *words]).encode()

    def perform(stage: Stage) -> bytes:
        data = host.own_folder(stage, "data")
        shutil.copytree(template, data, dirs_exist_ok=True)
        for path in (data, *data.rglob("*")):
            shutil.chown(path, host.account().pw_uid, host.account().pw_gid)
        path = stage.write("my.cnf", configuration(stage.folder, stage.port))
        command = [f"{root}/usr/sbin/mariadbd", f"--defaults-file={path}", f"--basedir={root}/usr"]
        with stage.serve(command, env):
            return _version(stage) + together(partial(client, stage), USERS)

    return perform


def _version(stage: Stage) -> bytes:
    """The greeting, as far as its random part. The client does not show it."""
    with stage.connect() as connection, connection.makefile("rb") as reader:
        header = reader.read(4)
        greeting = reader.read(int.from_bytes(header[:3], "little"))
    return header + greeting[: greeting.index(0) + 1]


def _empty_database(root: Path, env: dict[str, str]) -> Path:
    """The system tables, with a root account that has no password."""

    def make(folder: Path) -> None:
        folder.mkdir()
        share = root / "usr/share/mysql"
        scripts = ("system_tables", "performance_tables", "system_tables_data")
        sql = "CREATE DATABASE mysql;\nUSE mysql;\nSET @auth_root_socket=NULL;\n"
        sql += "".join((share / f"mysql_{name}.sql").read_text() for name in scripts)
        options = [f"--basedir={root}/usr", f"--datadir={folder}", *(f"--{o}" for o in _INNODB)]
        words = ["env", *(f"{name}={value}" for name, value in env.items())]
        words += [f"{root}/usr/sbin/mariadbd", "--no-defaults", "--bootstrap", *options]
        (folder / "setup.sql").write_text(sql)
        fetch.call(["sh", "-c", '"$@" <setup.sql && rm setup.sql', "sh", *words], folder)

    return fetch.cached(f"data-{root.name}", make)

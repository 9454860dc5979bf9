"""MariaDB: many threads that hand work to each other, with timers and large files."""

from pathlib import Path

from scenarios.common import host
from scenarios.framework import Lab, check, fetch, scenario
from scenarios.mariadb.workload import ORDERS, USERS, configuration, session

PACKAGE = "mariadb-server-core"
VERSION = r"(?s)\A.{4}\n[^\x00]*"
"""A greeting begins with its length, and then the version."""
CHALLENGE = r"(?s)(?<=\x00.{4})[!-~]{8}\x00.{18}[!-~]{12}(?=\x00mysql_native_password)"
"""It goes on with a challenge, whose seed is in part the address of an object on the heap."""


@scenario("mariadb-log")
def statement_log(lab: Lab) -> None:
    take = lab.record(session(fetch.debian([PACKAGE], fetch.debian_versions(PACKAGE)[0])))

    def changed(name: str, *lines: str) -> dict[Path, Path]:
        return {lab.site / "my.cnf": lab.write(name, configuration(lab.site, lab.port, *lines))}

    prints = host.compile_library(Path(__file__).with_name("prints.c"))
    env = {"LD_PRELOAD": str(prints)}
    outcome = take.replay("Prints of removed files", env=env, ignore=[CHALLENGE], differs=False)
    errors = outcome.written(lab.site / "data/error.log")
    check(
        errors.count(b"archive.MAD") == len(USERS), "the prints do not tell of each dropped table"
    )

    swaps = changed("log.cnf", "general_log", "general_log_file=statements.log")
    take.replay(
        "The general log, which adds `-log` to the version", swaps, ignore=[CHALLENGE], differs=True
    )
    outcome = take.replay(
        "The same, less the version", swaps, ignore=[CHALLENGE, VERSION], differs=False
    )
    logged = outcome.written(lab.site / "data/statements.log").count(b"(item, price) VALUES")
    check(logged == len(USERS) * ORDERS, f"the log has {logged} orders")

    take.replay(
        "Strict mode off", changed("lax.cnf", "sql_mode="), ignore=[CHALLENGE], differs=True
    )


@scenario("mariadb-debian")
def security_update(lab: Lab) -> None:
    versions = fetch.debian_versions(PACKAGE)
    old, new = (fetch.debian([PACKAGE], version) for version in versions)
    take = lab.record(session(old))
    label = "Debian's {} to {}, less the version".format(*versions)
    take.replay(label, {old: new}, ignore=[CHALLENGE, VERSION], differs=False)

"""Redis and Valkey."""

from scenarios.framework import Lab, check, fetch, scenario
from scenarios.redis.workload import configuration, session


@scenario("redis-log", quick=True)
def verbose_log(lab: Lab) -> None:
    root = fetch.debian(["redis-server", "redis-tools"])
    take = lab.record(session(root / "usr/bin/redis-server"))
    verbose = lab.write("verbose.conf", configuration(lab.port, "debug"))
    outcome = take.replay("`loglevel debug`", {lab.site / "redis.conf": verbose}, differs=False)
    accepted = outcome.written(lab.site / "redis.log").count(b"Accepted")
    check(accepted == 6, f"the log tells of {accepted} connections, not 6")


@scenario("redis-debian", quick=True)
def security_update(lab: Lab) -> None:
    versions = fetch.debian_versions("redis-server")
    old, new = (fetch.debian(["redis-server", "redis-tools"], version) for version in versions)
    take = lab.record(session(old / "usr/bin/redis-server"))
    take.replay("Debian's {} to {}".format(*versions), {old: new}, differs=False)

"""Redis and Valkey."""

from collections.abc import Sequence
from pathlib import Path

from scenarios.framework import Lab, Take, check, fetch, scenario
from scenarios.redis.workload import COMMAND_COUNT, configuration, session

RELEASES = """
    6.2.5 6.2.6 7.0.0 7.0.4 7.0.10 7.0.11 7.0.12 7.2.0 7.2.1 7.2.2 7.2.3 7.2.4 7.2.5 7.2.7 7.2.8
    7.2.11 7.4.0 7.4.7 8.6.0 8.6.1 8.6.2 8.8.0
""".split()  # noqa: SIM905
VALKEY_RELEASES = ["9.0.3", "9.1.0"]

_PACKAGES = ["redis-server", "redis-tools"]
_MAKE = "make -j2 -C src OPTIMIZATION=-O0 MALLOC=libc redis-server"


@scenario("redis-log", quick=True)
def verbose_log(lab: Lab) -> None:
    take = lab.record(session(fetch.debian(_PACKAGES) / "usr/bin/redis-server"))
    verbose = lab.write("verbose.conf", configuration(lab.port, "debug"))
    outcome = take.replay("`loglevel debug`", {lab.site / "redis.conf": verbose}, differs=False)
    accepted = outcome.written(lab.site / "redis.log").count(b"Accepted")
    check(accepted == 6, f"the log tells of {accepted} connections, not 6")


@scenario("redis-prints")
def added_prints(lab: Lab) -> None:
    server = fetch.debian(_PACKAGES) / "usr/bin/redis-server"
    take = lab.record(session(server))
    take.replay("`-O0 -g`, and glibc's allocator", {server: _debug_build() / "src/redis-server"})
    patch = Path(__file__).with_name("prints.patch")
    printing = fetch.build("redis-prints", _debug_build(), _MAKE, [patch])
    outcome = take.replay("The same, logging each command", {server: printing / "src/redis-server"})
    logged = outcome.written(lab.site / "commands.log").count(b"\n")
    check(logged == COMMAND_COUNT, f"{logged} of {COMMAND_COUNT} commands were logged")


@scenario("redis-patch")
def security_patch(lab: Lab) -> None:
    """The fix keeps line breaks out of error replies."""
    revert = "patch -Rp1 <debian/patches/CVE-2025-67733.patch"
    old = fetch.build("redis-unfixed", _debug_build(), f"{revert}; {_MAKE}") / "src/redis-server"
    swap = {old: _debug_build() / "src/redis-server"}
    lab.record(session(old)).replay("The fix for CVE-2025-67733", swap, differs=False)
    take = lab.record(session(old, [r"EVAL error('two\rlines') 0"]))
    outcome = take.replay("The same, on an error with a line break", swap, differs=True)
    check("two lines" in outcome.sole_difference(), "the report does not show the new reply")


@scenario("redis-debian", quick=True)
def security_update(lab: Lab) -> None:
    versions = fetch.debian_versions("redis-server")
    old, new = (fetch.debian(_PACKAGES, version) for version in versions)
    take = lab.record(session(old / "usr/bin/redis-server"))
    take.replay("Debian's {} to {}".format(*versions), {old: new}, differs=False)


@scenario("redis-layout")
def other_threads_and_timers(lab: Lab) -> None:
    server = _release("8.8.0") / "bin/redis-server"

    def reconfigure(take: Take, change: str, settings: str) -> None:
        file = lab.write("new.conf", configuration(lab.port) + settings)
        take.replay(change, {lab.site / "redis.conf": file}, differs=False)

    take = lab.record(session(server))
    for settings in ("io-threads 3", "appendonly yes", "hz 100", "hz 1"):
        reconfigure(take, f"8.8.0, with `{settings}`", settings)
    take = lab.record(session(server, settings="io-threads 3"))
    reconfigure(take, "From 3 I/O threads to none", "")
    reconfigure(take, "From 3 I/O threads to 4", "io-threads 4")


@scenario("redis-series")
def every_release(lab: Lab) -> None:
    _upgrade(lab, RELEASES[0], RELEASES[1:])


@scenario("redis-downgrade")
def earlier_branches(lab: Lab) -> None:
    _upgrade(lab, "8.8.0", ["8.6.2", "7.4.7", "7.2.11", "7.0.12", "6.2.6"])


@scenario("redis-lpop", quick=True)
def lpop_of_a_missing_key(lab: Lab) -> None:
    """A null string became a null array."""
    _find_change(lab, ["LPOP missing 2"], "6.2.5", "6.2.6", "7.0.0", reply="*-1")


@scenario("redis-zscore")
def digits_of_a_score(lab: Lab) -> None:
    """0.10000000000000001 became 0.1."""
    commands = ["ZADD scores 0.1 member", "ZSCORE scores member"]
    _find_change(lab, commands, "7.0.0", "7.0.12", "7.2.0", reply="3\r\n0.1\r\n")


@scenario("redis-valkey")
def valkey(lab: Lab) -> None:
    redis = _release("7.2.4")
    prefixes = {version: fetch.conda("valkey-server", version) for version in VALKEY_RELEASES}
    take = lab.record(session(redis / "bin/redis-server"))
    for version, prefix in prefixes.items():
        command = [prefix / "bin/valkey-server", lab.site / "redis.conf"]
        take.replay(f"Redis 7.2.4 to Valkey {version}", command=command, differs=False)
    for old, new in (VALKEY_RELEASES, reversed(VALKEY_RELEASES)):
        take = lab.record(session(prefixes[old] / "bin/valkey-server"))
        take.replay(f"Valkey {old} to {new}", {prefixes[old]: prefixes[new]}, differs=False)


def _upgrade(lab: Lab, recorded: str, candidates: Sequence[str]) -> None:
    old = _release(recorded)
    take = lab.record(session(old / "bin/redis-server"))
    for version in candidates:
        take.replay(f"{recorded} to {version}", {old: _release(version)}, differs=False)


def _find_change(
    lab: Lab, commands: Sequence[str], recorded: str, same: str, changed: str, reply: str
) -> None:
    old = _release(recorded)
    take = lab.record(session(old / "bin/redis-server", commands))
    take.replay(f"{recorded} to {same}", {old: _release(same)}, differs=False)
    outcome = take.replay(f"{recorded} to {changed}", {old: _release(changed)}, differs=True)
    check(reply in outcome.sole_difference(), "the report does not show the new reply")


def _release(version: str) -> Path:
    return fetch.conda("redis-server", version)


def _debug_build() -> Path:
    return fetch.build("redis", fetch.debian_source("redis"), _MAKE)

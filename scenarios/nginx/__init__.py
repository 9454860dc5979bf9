"""nginx."""

from collections.abc import Sequence
from pathlib import Path

from scenarios.framework import DATE, Lab, check, fetch, scenario
from scenarios.nginx.workload import BANNER, REQUEST_COUNT, configuration, request, session

RELEASES = """
    1.21.3 1.22.0 1.23.3 1.25.3 1.29.2 1.29.3 1.29.4 1.29.5 1.29.6 1.29.7 1.30.0 1.31.1
""".split()  # noqa: SIM905

_MAKE = "./configure --with-debug --with-cc-opt='-O0 -w' --without-http_rewrite_module; make -j2"


@scenario("nginx-log", quick=True)
def debug_log(lab: Lab) -> None:
    take = lab.record(session(fetch.debian(["nginx"]) / "usr/sbin/nginx"))
    verbose = lab.write("verbose.conf", configuration(lab.port, "debug"))
    outcome = take.replay("`error_log` at `debug`", {lab.site / "nginx.conf": verbose})
    logged = outcome.written(lab.site / "error.log").count(b"http request line:")
    check(logged == REQUEST_COUNT, f"{logged} of {REQUEST_COUNT} requests were logged")


@scenario("nginx-rebuilt")
def debug_build(lab: Lab) -> None:
    server = fetch.debian(["nginx"]) / "usr/sbin/nginx"
    take = lab.record(session(server))
    take.replay("`-O0 -g`, and fewer modules", {server: _build("nginx", _MAKE)}, differs=False)


@scenario("nginx-patch")
def security_patch(lab: Lab) -> None:
    """The fix refuses a request with more than 1,000 headers."""
    old = _build("nginx-unfixed", f"patch -Rp1 <debian/patches/FIX-HTTP2bomb.patch; {_MAKE}")
    swap = {old: _build("nginx", _MAKE)}
    lab.record(session(old)).replay("The `max_headers` fix", swap, differs=False)
    take = lab.record(session(old, [request("GET /", *["X: y"] * 1100, "Connection: close")]))
    outcome = take.replay("The same, on 1,100 headers", swap, differs=True)
    check("400 Bad Request" in outcome.sole_difference(), "the report does not show the refusal")


@scenario("nginx-debian", quick=True)
def security_update(lab: Lab) -> None:
    versions = fetch.debian_versions("nginx")
    old, new = (fetch.debian(["nginx"], version) for version in versions)
    take = lab.record(session(old / "usr/sbin/nginx"))
    take.replay("Debian's {} to {}".format(*versions), {old: new}, differs=False)


@scenario("nginx-banner", quick=True)
def banner(lab: Lab) -> None:
    old, new = _release("1.29.2"), _release("1.31.1")
    take = lab.record(session(old / "sbin/nginx"))
    take.replay("1.29.2 to 1.31.1", {old: new}, differs=True)
    take.replay("The same, ignoring the version", {old: new}, ignore=[BANNER], differs=False)


@scenario("nginx-layout", quick=True)
def other_processes_and_threads(lab: Lab) -> None:
    take = lab.record(session(fetch.debian(["nginx"]) / "usr/sbin/nginx"))
    layouts = {
        "From 2 workers to 1": configuration(lab.port, main="worker_processes 1;"),
        "From 2 workers to 4": configuration(lab.port, main="worker_processes 4;"),
        "One process": configuration(lab.port, main="master_process off;"),
        "Files read by a thread pool": configuration(lab.port, http="aio threads;"),
        "Clock driven by a timer": configuration(
            lab.port, main="worker_processes 2; timer_resolution 1ms;"
        ),
    }
    for change, text in layouts.items():
        swap = {lab.site / "nginx.conf": lab.write("new.conf", text)}
        take.replay(change, swap, ignore=[DATE], differs=False)


@scenario("nginx-series")
def every_release(lab: Lab) -> None:
    _upgrade(lab, RELEASES[0], RELEASES[1:])


@scenario("nginx-downgrade")
def earlier_branches(lab: Lab) -> None:
    _upgrade(lab, "1.31.1", ["1.25.3", "1.21.3"])


def _upgrade(lab: Lab, recorded: str, candidates: Sequence[str]) -> None:
    old = _release(recorded)
    take = lab.record(session(old / "sbin/nginx"))
    for version in candidates:
        take.replay(f"{recorded} to {version}", {old: _release(version)}, ignore=[BANNER])


def _release(version: str) -> Path:
    return fetch.conda("nginx", version)


def _build(name: str, script: str) -> Path:
    source = fetch.debian_source("nginx", fetch.debian_versions("nginx")[0])
    return fetch.build(name, source, script) / "objs/nginx"

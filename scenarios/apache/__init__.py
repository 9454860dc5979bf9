"""Apache httpd: processes with many threads each, around a scoreboard in shared memory."""

import re
from email.utils import formatdate
from pathlib import Path

from scenarios.apache.workload import AGENTS, COMMON_LOG, VISIT, Apache
from scenarios.common import host, web
from scenarios.framework import Lab, check, fetch, scenario


def builds() -> tuple[str, Path, Path]:
    """Return a label for Debian's update, and the roots of its two builds."""
    versions = fetch.debian_versions("apache2-bin")
    old, new = (fetch.debian(["apache2-bin"], version) for version in versions)
    return "Debian's {} to {}".format(*versions), old, new


@scenario("apache-log", quick=True)
def log_format(lab: Lab) -> None:
    apache = Apache(fetch.debian(["apache2-bin"]))
    take = lab.record(apache.session())
    combined = COMMON_LOG + r" \"%{Referer}i\" \"%{User-Agent}i\""
    changed = lab.write("combined.conf", apache.configuration(lab.site, lab.port, combined))
    swaps = {lab.site / "httpd.conf": changed}
    outcome = take.replay("Referrers and user agents in the log", swaps, differs=False)
    log = lab.site / "access.log"
    entries = _entries(outcome.written(log))
    check(len(entries) == len(AGENTS) * len(VISIT), f"the log has {len(entries)} entries")
    check(entries == _entries(log.read_bytes()), "the log is not the native run's")


@scenario("apache-sec")
def security_update(lab: Lab) -> None:
    label, old, new = builds()
    _print_ranges(lab, Apache(old))
    for mpm in ("event", "worker", "prefork"):
        take = lab.record(Apache(old, mpm).session())
        take.replay(f"{label}, {mpm} MPM", {old: new}, differs=False)
    # Whether the date counts beside a matching tag is a thing that releases have changed.
    stale = {"If-None-Match": "*", "If-Modified-Since": formatdate(web.MODIFIED - 60, usegmt=True)}
    take = lab.record(Apache(old).session([*VISIT, web.Request("/index.html", stale), *VISIT]))
    take.replay("The same, with two conditions in one request", {old: new})


def _print_ranges(lab: Lab, apache: Apache) -> None:
    headers = fetch.debian(["apache2-dev", "libapr1-dev", "libaprutil1-dev"]) / "usr/include"
    includes = (f"-I{headers}/apache2", f"-I{headers}/apr-1.0")
    module = host.compile_library(Path(__file__).with_name("mod_ranges.c"), *includes)
    printing = apache.configuration(lab.site, lab.port, more=f"LoadModule ranges_module {module}")
    swaps = {lab.site / "httpd.conf": lab.write("ranges.conf", printing)}
    outcome = lab.record(apache.session()).replay("Prints of each `Range`", swaps, differs=False)
    printed = outcome.written(lab.site / "error.log").count(b"range of /photo.bin: bytes=1000-1999")
    asked = len(AGENTS) * sum("Range" in request.headers for request in VISIT)
    check(printed == asked, f"{printed} ranges were printed, of {asked}")


def _entries(log: bytes) -> list[bytes]:
    return sorted(re.sub(rb"\[.*?\]", b"", log).splitlines())

"""ProFTPD: a process for each session, which changes its root and opens data connections."""

from pathlib import Path

from scenarios.framework import Lab, Replayed, check, fetch, scenario
from scenarios.proftpd.workload import ARCHIVE, USERS, configuration, session

PACKAGE = "proftpd-core"
PROGRAM = "usr/sbin/proftpd"


@scenario("proftpd-debug")
def debug_build(lab: Lab) -> None:
    proftpd = fetch.debian([PACKAGE]) / PROGRAM
    take = lab.record(session(proftpd))
    swaps = {proftpd: _build() / "proftpd"}
    _check_uploads(lab, take.replay("Debian's build to `-O0 -g`", swaps, differs=False))
    tracing = f"TraceLog {lab.site}/trace.log\nTrace DEFAULT:10"
    text = configuration(lab.site, lab.port, tracing)
    swaps[lab.site / "proftpd.conf"] = lab.write("tracing.conf", text)
    outcome = take.replay("The same, with `Trace DEFAULT:10`", swaps, differs=False)
    log = outcome.written(lab.site / "trace.log")
    fetches = log.count(b"dispatching CMD command 'RETR archive.bin' to mod_xfer.c")
    check(fetches == 3 * len(USERS), f"the log tells of {fetches} downloads")


@scenario("proftpd-patch")
def parser_fix(lab: Lab) -> None:
    fixed = _build()
    revert = "patch -R -p1 -i debian/patches/97bbe68363cc*.diff\nmake proftpd"
    broken = fetch.build("proftpd-reverted", fixed, revert) / "proftpd"
    swaps = {broken: fixed / "proftpd"}
    take = lab.record(session(broken))
    _check_uploads(lab, take.replay("The fix for CVE-2023-51713", swaps, differs=False))
    take = lab.record(session(broken, ['"NOOP"']))
    take.replay("The same, with a command in quotes", swaps, differs=True)


@scenario("proftpd-debian", quick=True)
def security_update(lab: Lab) -> None:
    versions = fetch.debian_versions(PACKAGE)
    old, new = (fetch.debian([PACKAGE], version) for version in versions)
    take = lab.record(session(old / PROGRAM))
    label = "Debian's {} to {}".format(*versions)
    _check_uploads(lab, take.replay(label, {old: new}, differs=False))


def _check_uploads(lab: Lab, outcome: Replayed) -> None:
    for user in USERS:
        stored = outcome.written(lab.site / user / "notes/first")
        check(stored == ARCHIVE[::50], f"{user}'s upload is not what was sent")


def _build() -> Path:
    script = "./configure CFLAGS='-O0 -g' --disable-auth-pam --enable-nls\nmake proftpd"
    return fetch.build("proftpd", fetch.debian_source("proftpd-dfsg"), script)

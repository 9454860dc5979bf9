"""Exim: a process for each connection and each delivery, with alarms and locked files."""

import re
from pathlib import Path

from scenarios.common import host
from scenarios.exim.workload import MESSAGES, SENDERS, session
from scenarios.framework import Lab, Replayed, check, fetch, scenario

PACKAGE = "exim4-daemon-light"
BUILT = "build-Linux-x86_64/exim"


@scenario("exim-debug")
def debug_build(lab: Lab) -> None:
    exim = fetch.debian([PACKAGE], fetch.debian_versions(PACKAGE)[0]) / "usr/sbin/exim4"
    take = lab.record(session(_installed(lab, exim)))
    swaps = {lab.folder / "exim": _build() / BUILT}
    _check_mail(lab, take.replay("Debian's build to `-O0 -g`", swaps, differs=False))


@scenario("exim-patch")
def crash_fix(lab: Lab) -> None:
    fixed = _build()
    revert = "sed -n '/^--- a.src/,$p' debian/patches/76-10-Fix-tr*.patch | patch -R -p1"
    broken = fetch.build("exim-reverted", fixed, f"{revert}\nmake")
    exim = _installed(lab, broken / BUILT)
    take = lab.record(session(exim))
    label = "The fix for bug 3023, a crash in `${tr}`"
    _check_mail(lab, take.replay(label, {exim: fixed / BUILT}, differs=False))
    take = lab.record(session(exim, untitled=True))
    check(b"hung up" in take.seen.output, "Exim did not crash")
    outcome = take.replay("The same, with a crash recorded", {exim: fixed / BUILT}, differs=True)
    inbox = outcome.written(lab.site / "mail/inbox")
    check(b"No subject." in inbox, "the fixed Exim did not deliver the message")


@scenario("exim-debian", quick=True)
def security_update(lab: Lab) -> None:
    versions = fetch.debian_versions(PACKAGE)
    old, new = (fetch.debian([PACKAGE], version) / "usr/sbin/exim4" for version in versions)
    exim = _installed(lab, old)
    swaps = {exim: lab.write("new", new.read_bytes())}
    swaps[exim].chmod(0o755)
    take = lab.record(session(exim))
    _check_mail(lab, take.replay("Debian's {} to {}".format(*versions), swaps, differs=False))


def _installed(lab: Lab, exim: Path) -> Path:
    """A copy without the set-uid bit, which would keep it from being recorded."""
    copy = lab.write("exim", exim.read_bytes())
    copy.chmod(0o755)
    return copy


def _check_mail(lab: Lab, outcome: Replayed) -> None:
    inbox = lab.site / "mail/inbox"
    replayed, native = (
        sorted(re.findall(rb"^Subject: .*", mail, re.MULTILINE))
        for mail in (outcome.written(inbox), inbox.read_bytes())
    )
    check(len(replayed) == len(SENDERS) * MESSAGES, f"{len(replayed)} messages were delivered")
    check(replayed == native, "the mailbox is not the native run's")


def _build() -> Path:
    source = fetch.debian_source("exim4", fetch.debian_versions(PACKAGE)[0])
    root = fetch.debian(["libpcre2-dev", "libgdbm-dev", "libssl-dev", "libidn-dev"])
    settings = [
        *("BIN_DIRECTORY=/usr/sbin", "CONFIGURE_FILE=/etc/exim4/exim4.conf"),
        *("EXIM_USER=ref:Debian-exim", "SPOOL_DIRECTORY=/var/spool/exim4"),
        *("ROUTER_ACCEPT=yes", "TRANSPORT_APPENDFILE=yes", "TRANSPORT_SMTP=yes"),
        *("USE_OPENSSL=yes", "TLS_LIBS=-l:libssl.so.3 -l:libcrypto.so.3", "USE_GDBM=yes"),
        f"DBMLIB={root / host.LIBRARIES}/libgdbm.a",
        *("SUPPORT_I18N=yes", f"EXTRALIBS_EXIM={root / host.LIBRARIES}/libidn.a"),
        f"PCRE_LIBS={root / host.LIBRARIES}/libpcre2-8.a",
        f"CFLAGS=-O0 -g -D_FILE_OFFSET_BITS=64 -I{root}/usr/include"
        f" -I{root}/usr/include/x86_64-linux-gnu",
    ]
    makefile = "\n".join(settings)
    return fetch.build("exim", source, f"cat >Local/Makefile <<END\n{makefile}\nEND\nmake")

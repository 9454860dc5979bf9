"""Squid: one event loop, which also connects to an origin server."""

import os
from collections.abc import Sequence
from http.client import HTTPConnection
from pathlib import Path

from scenarios.common import host, web
from scenarios.framework import HOST, Lab, Session, Stage, check, fetch, scenario, together

AGENTS = ("Firefox/128", "Chrome/126", "Safari/17", "curl/8")
VISIT = web.VISIT * 5


@scenario("squid-log", quick=True)
def full_requests(lab: Lab) -> None:
    with web.origin() as origin:
        take = lab.record(session(fetch.debian(["squid"]), origin))

        def changed(name: str, *lines: str) -> dict[Path, Path]:
            text = configuration(lab.site, lab.port, lines)
            return {lab.site / "squid.conf": lab.write(name, text)}

        swaps = changed("headers.conf", "debug_options ALL,1 11,2")
        outcome = take.replay("Each request's headers in the debug log", swaps, differs=False)
        logged = outcome.written(lab.site / "logs/cache.log").count(b"HTTP Client REQUEST")
        sent = len(web.VISIT) + len(AGENTS) * len(VISIT)
        check(logged == sent, f"the log has {logged} requests, of {sent}")
        swaps = changed("deny.conf", "acl photos urlpath_regex photo", "http_access deny photos")
        take.replay("A rule that denies one page", swaps, differs=True)


@scenario("squid-debian")
def security_update(lab: Lab) -> None:
    versions = fetch.debian_versions("squid")
    old, new = (fetch.debian(["squid"], version) for version in versions)
    with web.origin() as origin:
        take = lab.record(session(old, origin))
        take.replay("Debian's {} to {}".format(*versions), {old: new}, differs=False)


def configuration(site: Path, port: int, more: Sequence[str] = ()) -> str:
    share = fetch.debian(["squid-common", "squid-langpack"]) / "usr/share"
    lines = [f"http_port {HOST}:{port}", "visible_hostname proxy", f"dns_nameservers {HOST}"]
    lines += [f"udp_incoming_address {HOST}", "pinger_enable off", "netdb_filename none"]
    lines += [f"mime_table {share}/squid/mime.conf", f"icon_directory {share}/squid/icons"]
    lines += [f"error_directory {share}/squid-langpack/en", "err_page_stylesheet /dev/null"]
    lines += [f"cache_log {site}/logs/cache.log", f"access_log stdio:{site}/logs/access.log"]
    lines += ["pid_filename none", "shutdown_lifetime 0 seconds", "max_filedescriptors 1024"]
    lines += ["unlinkd_program /bin/true", "logfile_daemon /bin/true"]
    lines += [f"cache_effective_user {host.account().pw_name}", *more]
    lines += [f"acl origin dst -n {HOST}", "http_access allow origin", "http_access deny all"]
    return "\n".join([*lines, ""])


def session(root: Path, origin: int) -> Session:
    """One browser fills the cache, and then four use it at once."""
    env = host.library_path("squid")

    def perform(stage: Stage) -> bytes:
        def client(agent: str, requests: Sequence[web.Request] = VISIT) -> bytes:
            proxy = HTTPConnection(HOST, stage.port, timeout=60)
            return web.browse(proxy, agent, requests, f"http://{HOST}:{origin}")

        host.own_folder(stage, "logs")
        path = stage.write("squid.conf", configuration(stage.folder, stage.port))
        # The name keeps its shared memory apart from any other Squid's.
        command = [root / "usr/sbin/squid", "-N", "-n", f"scenario{os.getpid()}", "-f", path]
        with stage.serve(list(map(str, command)), env):
            return client(AGENTS[0], web.VISIT) + together(client, AGENTS)

    return perform

"""Caddy as a reverse proxy that compresses, and gives each request an id."""

from functools import partial
from pathlib import Path

from scenarios.common.browser import Browser
from scenarios.common.web import PAGES, origin
from scenarios.framework import HOST, Lab, Session, Stage, fetch, scenario, together

_CONFIGURATION = """
    {{
        admin off
        auto_https off
        persist_config off
    }}
    http://:{port} {{
        bind {host}
        encode gzip
        header X-Request-Id {{http.request.uuid}}
        respond /health "up since {{time.now.unix_ms}}"
        reverse_proxy {host}:{origin} {{
            header_up X-Request-Id {{http.request.uuid}}
        }}
        {site}
    }}
"""


@scenario("caddy-proxy")
def proxy(lab: Lab) -> None:
    old, new = (fetch.conda("caddy", version) / "bin/caddy" for version in ("2.11.1", "2.11.2"))
    with origin() as port:

        def configuration(name: str, site: str = "") -> Path:
            values = {"host": HOST, "port": lab.port, "origin": port, "site": site}
            return lab.write(name, _CONFIGURATION.format_map(values))

        path = configuration("Caddyfile")
        take = lab.record(_session(old, path))
        take.replay("2.11.1 to 2.11.2", {old: new}, differs=False)
        take.replay("An access log", {path: configuration("logged", "log")}, differs=False)
        lossy = configuration("lossy", "header /docs/* >Cache-Control no-store")
        found = take.replay(
            "2.11.2, and one page is not cached", {old: new, path: lossy}, differs=True
        )
        found.blames_only("GET /docs/guide.html")


def _session(caddy: Path, configuration: Path) -> Session:
    def perform(stage: Stage) -> bytes:
        homes = dict.fromkeys(("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(stage.folder))
        with stage.serve([caddy, "run", "--config", configuration], homes):
            return together(partial(_visitor, stage), range(4))

    return perform


def _visitor(stage: Stage, number: int) -> bytes:
    browser = Browser(stage, r"X-Request-Id: .*|since \d+")
    for encoding in ("identity", "gzip"):
        headers = {"Accept-Encoding": encoding, "User-Agent": f"visitor/{number}"}
        for path in (*PAGES, "/health"):
            browser.ask(path, headers=headers)
        browser.ask("/missing.html", 404, headers=headers)
    return browser.leave()

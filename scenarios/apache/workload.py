"""Apache httpd with a static site, and four browsers at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

from scenarios.common import host, web
from scenarios.framework import HOST, Session, Stage, together

AGENTS = ("Firefox/128", "Chrome/126", "Safari/17", "curl/8")
COMMON_LOG = r"%h %t \"%r\" %>s %b"
VISIT = [*web.VISIT, web.Request("/docs"), web.Request("/")] * 5


@dataclass(frozen=True)
class Apache:
    root: Path
    mpm: str = "event"

    def configuration(self, site: Path, port: int, log: str = COMMON_LOG, more: str = "") -> str:
        modules = (f"mpm_{self.mpm}", "authz_core", "dir", "status")
        lines = [f"LoadModule {name}_module {self.module(name)}" for name in modules]
        lines += [f"ServerRoot {site}", "ServerName localhost", "ServerTokens Prod"]
        lines += [f"Listen {HOST}:{port}", "DefaultRuntimeDir .", "PidFile httpd.pid"]
        lines += [f"User #{host.account().pw_uid}", f"Group #{host.account().pw_gid}"]
        lines += ["DocumentRoot www", "StartServers 2", "ErrorLog error.log"]
        return "\n".join([*lines, f'CustomLog access.log "{log}"', more, ""])

    def module(self, name: str) -> Path:
        return self.root / f"usr/lib/apache2/modules/mod_{name}.so"

    def command(self, stage: Stage, more: str = "") -> list[str | Path]:
        """Set up the stage, and return the words that start the server on it."""
        web.publish(stage.folder / "www")
        path = stage.write("httpd.conf", self.configuration(stage.folder, stage.port, more=more))
        return [self.root / "usr/sbin/apache2", "-f", path, "-DFOREGROUND"]

    def session(self, requests: Sequence[web.Request] = VISIT) -> Session:
        env = host.library_path("apache2-bin")

        def perform(stage: Stage) -> bytes:
            def client(agent: str) -> bytes:
                return web.browse(HTTPConnection(HOST, stage.port, timeout=60), agent, requests)

            with stage.serve(self.command(stage), env):
                return together(client, AGENTS)

        return perform

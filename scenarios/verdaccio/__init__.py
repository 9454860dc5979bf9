"""Verdaccio, a registry for npm: users sign up and publish, and the rest comes from upstream."""

import base64
import gzip
import hashlib
import io
import json
import tarfile
import threading
from functools import partial
from pathlib import Path

from scenarios.common.browser import Browser
from scenarios.common.web import origin
from scenarios.framework import HOST, Lab, Session, Stage, fetch, scenario, together

_CONFIGURATION = """
    storage: {site}/storage
    listen: {host}:{port}
    web: {{enable: false}}
    auth:
      htpasswd: {{file: {site}/htpasswd, algorithm: sha1}}
    uplinks:
      public: {{url: "http://{host}:{origin}/"}}
    packages:
      "own-*": {{access: $authenticated, publish: $authenticated}}
      "**": {{access: $all, proxy: public}}
    log: {{type: stdout, format: json, level: {level}}}
    {extra}
"""
_VOLATILE = (
    r'"token": ?"[^"]*"|"_rev": ?"[^"]*"|\d{4}-\d\d-\d\dT[\d:.]+Z|(?i:etag|x-ratelimit-\w+): .*'
)
_USERS = 3
_SIGNING_UP = threading.Lock()
"""Verdaccio refuses a new user while it adds another."""


@scenario("verdaccio-registry")
def registry(lab: Lab) -> None:
    old, new = (fetch.npm("verdaccio", version) for version in ("6.10.3", "6.10.4"))
    node = fetch.conda("nodejs", "22.13.0") / "bin/node"
    public = {
        f"/public-{at}": json.dumps(_manifest(f"public-{at}")).encode() for at in range(_USERS)
    }
    with origin(public) as port:

        def configuration(name: str, level: str = "warn", extra: str = "") -> Path:
            places = {"site": lab.site, "host": HOST, "port": lab.port, "origin": port}
            return lab.write(name, _CONFIGURATION.format(**places, level=level, extra=extra))

        path = configuration("config.yaml")
        take = lab.record(_session([node, old / "verdaccio/bin/verdaccio", "--config", path]))
        take.replay("6.10.3 to 6.10.4", {old: new}, differs=False)
        take.replay(
            "A log of each request", {path: configuration("http.yaml", "http")}, differs=False
        )
        moved = configuration("moved.yaml", "http", "url_prefix: /npm/")
        take.replay("A log, and tarballs at another address", {path: moved}, differs=True)


def _session(command: list[Path | str]) -> Session:
    def perform(stage: Stage) -> bytes:
        with stage.serve(command, {"HOME": str(stage.folder)}):
            return together(partial(_user, stage), range(_USERS))

    return perform


def _user(stage: Stage, number: int) -> bytes:
    browser, name, own = Browser(stage, _VOLATILE), f"user{number}", f"own-{number}"
    headers = {"Content-Type": "application/json"}
    account = json.dumps({"name": name, "password": "open sesame"})
    browser.ask(f"/{own}", 401)
    with _SIGNING_UP:
        welcome = browser.ask(f"/-/user/org.couchdb.user:{name}", 201, "PUT", account, headers)
    headers["Authorization"] = f"Bearer {json.loads(welcome)['token']}"
    tarball = _tarball(own)
    upload = {"data": base64.b64encode(tarball).decode(), "length": len(tarball)}
    package = _manifest(own) | {"_attachments": {f"{own}-1.0.0.tgz": upload}}
    browser.ask(f"/{own}", 201, "PUT", json.dumps(package), headers)
    for path in ("/-/whoami", f"/{own}", f"/{own}/-/{own}-1.0.0.tgz", f"/public-{number}"):
        browser.ask(path, headers=headers)
    browser.ask(f"/absent-{number}", 404, headers=headers)
    return browser.leave()


def _manifest(name: str) -> dict[str, object]:
    url = f"http://registry.example/{name}/-/{name}-1.0.0.tgz"
    dist = {"tarball": url, "shasum": hashlib.sha1(_tarball(name)).hexdigest()}
    release = {"name": name, "version": "1.0.0", "dist": dist}
    return {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": release}}


def _tarball(name: str) -> bytes:
    text, archive = json.dumps({"name": name, "version": "1.0.0"}).encode(), io.BytesIO()
    member = tarfile.TarInfo("package/package.json")
    member.size = len(text)
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.addfile(member, io.BytesIO(text))
    return gzip.compress(archive.getvalue(), mtime=0)

"""wget: a client, whose server is gone by the time of a replay."""

import re
from pathlib import Path

from scenarios.common import web
from scenarios.framework import HOST, Lab, Replayed, Session, Stage, check, fetch, scenario


@scenario("wget-language")
def other_language(lab: Lab) -> None:
    locales = fetch.cached("locales-it-ja", _compile_locales)
    with web.origin() as origin:
        url = f"http://{HOST}:{origin}/index.html"
        env = {"LOCPATH": str(locales), "LC_ALL": "it_IT.UTF-8"}
        take = lab.record(session(_build() / "src/wget", [url], env))
        check("Salvataggio in" in take.seen.output.decode(errors="replace"), "it is not Italian")
        japanese = {"LC_ALL": "ja_JP.UTF-8"}
        outcome = take.replay("Italian to Japanese", env=japanese, only=(), differs=True)
    _check_mirror(lab, outcome)
    saved = outcome.written(lab.site / "wget.log").decode().count("に保存中")
    check(saved == len(web.PAGES), f"the log tells in Japanese of {saved} files")


@scenario("wget-patch")
def userinfo_fix(lab: Lab) -> None:
    fixed = _build()
    revert = "patch -R -p1 <debian/patches/CVE-2024-38428.patch\nmake -C src wget"
    broken = fetch.build("wget-reverted", fixed, revert) / "src/wget"
    swaps = {broken: fixed / "src/wget"}
    with web.origin() as origin:
        url = f"http://{HOST}:{origin}/index.html"
        take = lab.record(session(broken, [url]))
        _check_mirror(lab, take.replay("The fix for CVE-2024-38428", swaps, differs=False))
        # Without the fix, what follows the first colon is taken for a port, and refused.
        with_password = f"http://ann:semi;colon@{HOST}:{origin}/large.html"
        take = lab.record(session(fixed / "src/wget", [url, with_password]))
        label = "Its reversal, with a semicolon in a password"
        take.replay(label, {fixed / "src/wget": broken}, differs=True)


def session(wget: Path, urls: list[str], env: dict[str, str] | None = None) -> Session:
    """Mirror the site. What it saw is its log, less all numbers."""

    def perform(stage: Stage) -> bytes:
        stage.run(
            [wget, "--no-config", "-r", "-nH", "--progress=dot:giga", "-o", "wget.log", *urls],
            env or {},
        )
        log = (stage.folder / "wget.log").read_bytes()
        return re.sub(rb"[ =]*[\d.,]+ ?(?:[KMG]B?)?", b"", log)

    return perform


def _check_mirror(lab: Lab, outcome: Replayed) -> None:
    for path, contents in web.PAGES.items():
        check(outcome.written(lab.site / path[1:]) == contents, f"{path} is not what was served")


def _compile_locales(folder: Path) -> None:
    folder.mkdir()
    sources = fetch.debian(["locales"]) / "usr/share/i18n"
    for name in ("it_IT", "ja_JP"):
        command = ["localedef", "-i", name, "-f", "UTF-8", f"{folder}/{name}.UTF-8"]
        fetch.call(["env", f"I18NPATH={sources}", *command])


def _build() -> Path:
    """With the messages of Debian's package, wherever that is unpacked."""
    messages = fetch.debian(["wget"]) / "usr/share/locale"
    options = f"--localedir={messages} --without-ssl --without-libpsl --disable-iri --disable-pcre2"
    script = f"./configure CFLAGS='-O0 -g' {options}\nmake -C lib\nmake -C src"
    return fetch.build("wget", fetch.debian_source("wget"), script)

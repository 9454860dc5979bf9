"""Assembles the pages from the modules in web/. Each is one document that loads nothing else."""

import base64
import hashlib
import html
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files

from overdub.explorer.diff.diff import Diff
from overdub.explorer.diff.index import SIDES, index_diff
from overdub.explorer.diff.rows import Alignment
from overdub.explorer.engine.watch import Progress
from overdub.explorer.host.scratch import private_directory
from overdub.explorer.index.contents import index_contents
from overdub.explorer.index.index import Index
from overdub.explorer.model.options import Comparison
from overdub.explorer.model.text import printable
from overdub.logfmt import Recording
from overdub.tools.render import diff_view, terminal

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "\./(\w+\.js)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async )?\w+ (\w+))", re.MULTILINE)
_LONG_TEXTS = re.compile(r"(buffers|values)\.\d+")
_ROOM = 32 << 20
"""The compressed bytes of each list of long texts that one file holds."""
_DOCUMENT = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<link rel="icon" href="data:,">
<style>{style}</style>
<body>
{body}
<script type="module">{script}</script>
</html>"""


@cache
def script(entry: str) -> str:
    """Join a module and all that it imports, each as a block of its own."""
    joined: dict[str, str] = {}

    def add(name: str) -> None:
        if name not in joined:
            source = _source(name)
            for _, imported in _IMPORT.findall(source):
                add(imported)
            exports = ", ".join(exported for _, exported in _EXPORT.findall(source))
            body = _EXPORT.sub(r"\1", _IMPORT.sub(r'const \1 = modules["\2"];', source))
            joined[name] = f'{{\n{body}modules["{name}"] = {{ {exports} }};\n}}'

    add(entry)
    return "\n".join(["const modules = {};", *joined.values()])


@cache
def entrance() -> str:
    body = "<noscript>This page needs JavaScript, and the service's token.</noscript>"
    return _document("overdub", body, [script("entrance.js"), script("app.js")], connect="'self'")


def diff_page(
    diff: Diff,
    alignment: Alignment,
    recordings: tuple[Recording, Recording],
    names: tuple[str, str],
    progress: Progress | None = None,
    show_secrets: bool = False,
    replays: bool = True,
    timeout: float | None = None,
) -> str:
    """Return the page of `diff --html`. Without `replays`, it has no exchanges."""
    with private_directory() as scratch:
        index_diff(
            diff.to_json(), alignment, recordings, names, scratch / "index", progress, show_secrets
        )
        index_contents(
            dict(zip(SIDES, recordings, strict=True)),
            scratch / "contents",
            Comparison(show_secrets=show_secrets),
            replays=replays,
            timeout=timeout,
            progress=progress,
        )
        listing = map(terminal.plain, diff_view.lines(diff, names, everything=True))
        return standalone(Index(scratch / "index"), Index(scratch / "contents"), listing)


def standalone(index: Index, contents: Index | None = None, listing: Iterable[str] = ()) -> str:
    """Return a diff as one file. Without JavaScript, it shows the lines of `listing`."""
    parts = {
        name: base64.b64encode(data).decode()
        for one in filter(None, (index, contents))
        for name, data in _embedded(one)
    }
    text = html.escape("\n".join(listing) or "This page needs JavaScript.")
    body = (
        f"<noscript><pre>{text}</pre></noscript>\n"
        f'<script type="application/json" id="parts">{json.dumps(parts)}</script>'
    )
    title = printable(" and ".join(index.json("summary")["names"]))
    return _document(title, body, [script("standalone.js")], connect="'none'")


def _embedded(index: Index) -> Iterator[tuple[str, bytes]]:
    """The page says so where it needs a long text that was left out."""
    used: Counter[str] = Counter()
    for name in index.names():
        long = _LONG_TEXTS.fullmatch(name)
        if name != "diff" and not name.endswith(".time") and not (long and used[long[1]] > _ROOM):
            data = index.part(name)
            used[long[1] if long else ""] += len(data)
            yield name, data


def _document(title: str, body: str, scripts: list[str], connect: str) -> str:
    """The first of `scripts` runs. The policy lets no others run than those given."""
    style = _source("style.css")
    policy = (
        f"default-src 'none'; script-src {' '.join(map(_digest, scripts))}; "
        f"style-src {_digest(style)}; img-src data:; connect-src {connect}; "
        "base-uri 'none'; form-action 'none'"
    )
    return _DOCUMENT.format(
        policy=policy, title=html.escape(title), style=style, body=body, script=scripts[0]
    )


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _source(name: str) -> str:
    return (files("overdub.tools.service") / "web" / name).read_text(encoding="utf-8")

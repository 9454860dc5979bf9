"""The files that an exploration's replay wrote.

They are kept under numbers, beside a list of their paths, so that no name, mode or link of the
program's choosing is among the service's own files.
"""

import codecs
import json
import os
import shutil
import stat
from pathlib import Path
from typing import Any
from urllib.parse import quote as url_quote

from overdub.explorer.engine.spool import mapped
from overdub.explorer.host.scratch import walk
from overdub.explorer.model.masking import quote
from overdub.explorer.sandbox.layers import opened
from overdub.tools.service.errors import Conflict, NotFound

FOLDER = "files"
_LIST = "list.json"
_PAGE = 1 << 16


def keep(exported: Path, results: Path) -> None:
    """Take the files out of what `replay --export` has made, if it has."""
    (folder := results / FOLDER).mkdir()
    listed: list[dict[str, Any]] = []
    for path, status in walk(exported) if exported.exists() else ():
        if stat.S_ISDIR(status.st_mode):
            continue
        source, is_link = f"{exported}{path}", stat.S_ISLNK(status.st_mode)
        if not is_link:
            os.chmod(source, 0o600)
            shutil.move(source, folder / str(len(listed)))
        entry = {"path": path, "size": status.st_size, "mode": stat.S_IMODE(status.st_mode)}
        listed.append(entry | {"link": os.readlink(source) if is_link else None})
    (folder / _LIST).write_text(json.dumps(listed))


def listing(results: Path) -> list[dict[str, Any]]:
    try:
        listed = json.loads((results / FOLDER / _LIST).read_text())
    except FileNotFoundError:
        raise Conflict("this exploration did not keep its files: run it again") from None
    return [one | {"route": f"files{url_quote(os.fsencode(one['path']))}"} for one in listed]


def find(results: Path, path: str) -> Path:
    for number, one in enumerate(listing(results)):
        if one["path"] == path:
            if one["link"] is not None:
                raise Conflict(f"{path} is a symbolic link to {one['link']}")
            return results / FOLDER / str(number)
    raise NotFound(f"the replay wrote no file {path!r}")


def page_of_text(file: Path, start: int, show_secrets: bool) -> dict[str, Any]:
    """A page does not end inside a character. Bytes that are not UTF-8 read as "\\xNN"."""
    with opened(file, os.O_RDONLY) as fd:
        data = mapped(fd)
    start = min(start, len(data))
    end = min(start + _PAGE, len(data))
    decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
    text = decoder.decode(quote(data, start, end, show_secrets), final=end == len(data))
    end -= len(decoder.getstate()[0])
    return {"total": len(data), "next": end if end < len(data) else None, "text": text}

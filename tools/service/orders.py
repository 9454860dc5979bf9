"""Turns a request into what a job stores: checked, with absolute paths and all its limits.

The library's own parsers do the checking, so a mistake is refused at once and in the same words as
on the command line.
"""

import glob
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from overdub.explorer.model.options import Changes, Comparison
from overdub.explorer.model.sizes import read_size
from overdub.explorer.validate.candidates import candidates
from overdub.logfmt.errors import BadInput
from overdub.tools.service import schemas
from overdub.tools.service.catalog import Catalog
from overdub.tools.service.errors import NotFound
from overdub.tools.service.settings import JobLimits
from overdub.tools.service.stamps import file_stamp, stamp
from overdub.tools.service.uploads import UploadStore

_BUILD = "=build:"


class Orders:
    def __init__(self, catalog: Catalog, builds: UploadStore, limits: JobLimits) -> None:
        self._catalog, self._builds, self._limits = catalog, builds, limits

    def exploration(self, request: schemas.ExplorationRequest) -> dict[str, Any]:
        path = self._catalog.resolve(request.recording)
        changes = self._changes(request)
        own = {"recording": str(path), "stamp": stamp(path), "swap": _texts(changes)}
        return self._common(request) | self._inputs([path], [changes]) | own

    def validation(self, request: schemas.ValidationRequest) -> dict[str, Any]:
        recordings = dict.fromkeys(str(self._catalog.resolve(name)) for name in request.recordings)
        changes = self._changes(request)
        found = candidates(list(map(self._with_builds, request.each)), changes)
        inputs = self._inputs(map(Path, recordings), (one.changes for one in found))
        return (
            self._common(request)
            | inputs
            | {
                "recordings": list(recordings),
                "swap": _texts(changes),
                "candidates": [
                    {
                        "name": one.name,
                        "swap": _texts(one.changes),
                        "own": one.swap and str(one.swap),
                    }
                    for one in found
                ],
            }
        )

    def diff(self, request: schemas.DiffRequest) -> dict[str, Any]:
        first, second = map(self._catalog.resolve, (request.first, request.second))
        inputs = self._inputs((first, second), ())
        names = [inputs["labels"][str(path)] for path in (first, second)]
        own = {"first": str(first), "second": str(second), "names": names}
        return self._common(request) | inputs | own

    def _inputs(self, recordings: Iterable[Path], changes: Iterable[Changes]) -> dict[str, Any]:
        """What the recordings are called now, and how to tell later that an input has changed."""
        names = {entry.path: entry.name for entry in self._catalog.entries()}
        labels = {str(path): names.get(path, path.name) for path in recordings}
        swapped = (Path(swap.new) for one in changes for swap in one.swaps)
        return {
            "labels": labels,
            "stamps": {path: stamp(Path(path)) for path in labels},
            "swap_stamps": {str(path): file_stamp(path) for path in swapped},
        }

    def _common(self, request: schemas.JobRequest) -> dict[str, Any]:
        lower = {
            name: read_size(value, f"limits.{name}") if isinstance(value, str) else value
            for name, value in request.limits.model_dump(exclude_none=True).items()
        }
        for name, value in lower.items():
            if value > (most := getattr(self._limits, name)):
                raise BadInput(f"limits.{name} may be at most {most} on this service")
        return request.model_dump() | {"limits": asdict(replace(self._limits, **lower))}

    def _changes(self, request: schemas.ReplayRequest) -> Changes:
        Comparison.parse(request.only, request.ignore, ignore_fields=request.ignore_field)
        return Changes.parse(map(self._with_build, request.swap), request.env, request.command)

    def _with_build(self, swap: str) -> str:
        """Read "OLD=build:NAME", or "OLD=build:NAME/PATH" for a part of an archive."""
        old, is_build, new = swap.partition(_BUILD)
        if not is_build:
            return swap
        name, _, inner = new.partition("/")
        try:
            return f"{old}={self._builds.find(name) / Path(inner.lstrip('/'))}"
        except NotFound as error:
            raise BadInput(str(error)) from None

    def _with_builds(self, each: str) -> str:
        return each.replace(_BUILD, f"={glob.escape(str(self._builds.directory))}/", 1)


def _texts(changes: Changes) -> list[str]:
    return list(map(str, changes.swaps))

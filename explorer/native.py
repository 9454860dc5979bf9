"""Where the built binaries are."""

import os
from pathlib import Path

import overdub
from overdub.logfmt.errors import OverdubError


def program(name: str) -> Path:
    """Return the binary `name`, such as "overdub-drain", from the package's libexec folder."""
    for folder in overdub.__path__:
        path = Path(folder, "libexec", name)
        if os.path.isfile(path):
            return path
    raise OverdubError(f"{name} is not built: run `make` in the checkout, or install again")

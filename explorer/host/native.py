"""Where the built binaries are."""

import os

from overdub.about import DIRECTORY
from overdub.logfmt.errors import OverdubError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path


def locate(name: str) -> str:
    """Return the binary `name`, such as "overdub-drain", from the package's libexec folder."""
    path = os.path.join(DIRECTORY, "libexec", name)
    if os.path.isfile(path):
        return path
    raise OverdubError(f"{name} is not built: run `make` in the checkout, or install again")


def program(name: str) -> "Path":
    from pathlib import Path  # `overdub record` has no time for it, and uses `locate`.

    return Path(locate(name))

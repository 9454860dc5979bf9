"""The command lines of `make kernel-deb` and `make checkpatch`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from overdub.logfmt.errors import BadInput, OverdubError
from overdub.tools.render import status
from overdub.tools.vm import build, packages, source
from overdub.tools.vm.options import Linux
from overdub.tools.vm.progress import build_progress

_RUNNING = Path(f"/boot/config-{os.uname().release}")
_DISTRIBUTION_OBJECTS = 20_000

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.command()
def deb(
    destination: Path,
    config: Annotated[Path, typer.Option(help="The configuration to start from.")] = _RUNNING,
    linux: Linux = None,
) -> None:
    """Build Debian packages of the patched kernel, for a real machine."""
    if not config.is_file():
        raise BadInput(f"there is no {config}: name a kernel's configuration with CONFIG=FILE")
    packages.require(packages.TO_BUILD | packages.TO_PACKAGE)
    settings = "\n".join(path.read_text() for path in (config, source.OURS / "config.deb"))
    destination.mkdir(parents=True, exist_ok=True)
    linux = build.find_source(linux)
    with (
        build_progress() as progress,
        build.work_tree(linux, source.identify(linux), progress) as tree,
    ):
        output = tree.with_name("deb")
        build.configure(tree, output, "alldefconfig", settings)
        build.make(tree, output, ["bindeb-pkg"], progress, _DISTRIBUTION_OBJECTS)
        for package in sorted(output.parent.glob("*.deb")):
            print(shutil.move(package, destination / package.name))


@app.command()
def checkpatch(linux: Linux = None) -> None:
    """Run Linux's style checker on the patches, and on the files that only its host uses."""
    linux = build.find_source(linux)
    glue = [place for place, path in source.additions().items() if source.OURS in path.parents]
    command = ["perl", "scripts/checkpatch.pl", "--no-tree", "--quiet", "--show-types"]
    with (
        build_progress() as progress,
        build.work_tree(linux, source.identify(linux), progress) as tree,
    ):
        # Signing off is for whoever submits the patches.
        runs = (["--no-signoff", *source.patches()], ["--file", *glue])
        failures = [subprocess.call([*command, *map(str, words)], cwd=tree) for words in runs]
    raise typer.Exit(int(any(failures)))


if __name__ == "__main__":
    try:
        app()
    except (OverdubError, OSError) as error:
        print(f"overdub: {error}", file=sys.stderr)
        sys.exit(status.BAD_INPUT)

from pathlib import Path
from typing import Annotated

import typer

from overdub.logfmt.errors import BadInput
from overdub.tools.cli.commands.common import positive_timeout
from overdub.tools.render.status import CommandEnded
from overdub.tools.vm.options import Linux


def vm(
    command: Annotated[list[str], typer.Argument(metavar="CMD", help="What to run, after --.")],
    linux: Linux = None,
    kernel: Annotated[
        Path | None,
        typer.Option(metavar="IMAGE", envvar="OVERDUB_KERNEL", help="Boot this, and build none."),
    ] = None,
    debug: Annotated[
        bool, typer.Option("--debug", help="Build the kernel with lockdep, KASAN and kmemleak.")
    ] = False,
    emulate: Annotated[
        bool, typer.Option("--emulate", envvar="OVERDUB_EMULATE", help="Do not try KVM.")
    ] = False,
    root: Annotated[
        bool, typer.Option("--root", help="Be root in the guest. It gains no rights on the host.")
    ] = False,
    memory: Annotated[int, typer.Option(metavar="MIB", min=128, help="The guest's memory.")] = 2048,
    log: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the kernel's log here.")
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS", callback=positive_timeout, help="Stop the guest after this long."
        ),
    ] = None,
) -> None:
    """Run a command under the patched kernel, in QEMU.

    Builds that kernel on first use. The guest sees this machine's files, and can write only to
    the current directory. Exits as the command did, or with 125 if the guest failed.
    """
    from overdub.tools.vm import build, machine
    from overdub.tools.vm.progress import build_progress

    machine.check_host()
    if kernel is None:
        with build_progress() as progress:
            kernel = build.kernel(build.DEBUG if debug else build.PLAIN, linux, progress)
    elif debug:
        raise BadInput("--debug chooses a kernel to build, so it cannot go with --kernel")
    elif not kernel.is_file():
        raise BadInput(f"{kernel} is not a kernel's image")
    guest = machine.Machine(kernel, emulate, root, memory, log, timeout)
    raise CommandEnded(machine.run(guest, command))

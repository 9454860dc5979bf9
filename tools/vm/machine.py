"""Boots a kernel in QEMU for the length of one command, and judges the kernel's log."""

import ctypes
import os
import re
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from overdub.logfmt.errors import BadInput, OverdubError
from overdub.tools.render import wording
from overdub.tools.vm import kvm, packages, protocol
from overdub.tools.vm.relay import Relay

_PROCESSOR = "Nehalem,+rdtscp"
"""It has no XSAVE, so glibc's stack use is the same on any host that replays, and no rdrand."""
_PARAMETERS = (
    "console=ttyS0 quiet panic=-1 oops=panic softlockup_panic=1 watchdog_thresh=30"
    " rcupdate.rcu_cpu_stall_timeout=60 sysctl.kernel.hung_task_panic=1"
    " sysctl.debug.exception-trace=0 no_timer_check"
    " tsc=reliable maxcpus=1 noreplace-smp OVERDUB_GUEST=1"
)
_POWER_OFF_SECONDS = 30
_PR_SET_PDEATHSIG = 1
_REPORT_LINES = 60
_TROUBLE = re.compile(
    r"^\[[ \d.]+\] (?:WARNING:|BUG[: ]|kernel BUG|Oops|Kernel panic|INFO: (?!NMI handler)"
    r"|rcu: INFO:|watchdog: BUG|Out of memory|kmemleak: \d+ new)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Machine:
    kernel: Path
    emulate: bool = False
    as_root: bool = False
    memory: int = 2048
    """In MiB."""
    log: Path | None = None
    timeout: float | None = None
    count_instructions: bool = False
    """Emulate one processor, whose clock advances a nanosecond for each instruction."""


def check_host() -> None:
    """Fail before a kernel is built, and not after, if it could not be booted here."""
    packages.require(packages.TO_BOOT)
    if os.getcwd() == "/":
        raise BadInput("the guest may write to the current directory, so that cannot be /")


def run(machine: Machine, command: Sequence[str]) -> int:
    """Return the command's status. Raises OverdubError if the kernel so much as warned."""
    with ExitStack() as stack:
        _occupy_standard_descriptors()
        files = stack.enter_context(tempfile.TemporaryFile())
        files.write(protocol.initial_files(command, os.getcwd(), machine.as_root))
        files.flush()
        log: IO[bytes]
        if machine.log:
            log = stack.enter_context(machine.log.open("w+b"))
        else:
            log = stack.enter_context(tempfile.TemporaryFile())
        try:
            status = _boot_and_relay(machine, files, log)
        except OverdubError as error:
            text = _read(log)
            raise OverdubError(_report(str(error), trouble(text) or _tail(text))) from None
        if lines := trouble(_read(log)):
            raise OverdubError(_report("the guest's kernel reported a fault", lines))
        return status


def trouble(log: str) -> list[str]:
    """Return the start of the first warning, oops or panic in a kernel's log."""
    found = _TROUBLE.search(log)
    return log[found.start() :].splitlines()[:_REPORT_LINES] if found else []


def _boot_and_relay(machine: Machine, files: IO[bytes], log: IO[bytes]) -> int:
    tries_kvm = not machine.emulate and kvm.may_work()
    for accelerator in ("kvm", "tcg") if tries_kvm else ("tcg",):
        log.seek(0)
        log.truncate()
        with _qemu(machine, accelerator, files, log) as (process, port):
            relay = Relay(port, machine.timeout)
            if relay.await_boot(kvm.BOOT_SECONDS) if accelerator == "kvm" else relay.await_boot():
                if tries_kvm and accelerator != "kvm":
                    kvm.note_failure()
                status = relay.run()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_POWER_OFF_SECONDS)
                return status
    raise OverdubError(
        f"the guest did not boot from {machine.kernel} (QEMU: {wording.status(process.returncode)})"
    )


@contextmanager
def _qemu(
    machine: Machine, accelerator: str, files: IO[bytes], log: IO[bytes]
) -> Iterator[tuple[subprocess.Popen[bytes], socket.socket]]:
    ours, theirs = socket.socketpair()
    prctl = ctypes.CDLL(None).prctl
    with ours:
        with theirs:
            process = subprocess.Popen(
                _command(machine, accelerator, files.fileno(), theirs.fileno()),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=(files.fileno(), theirs.fileno()),
                # Ctrl-C is for the command. QEMU ends with us, however we end.
                start_new_session=True,
                preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
            )
        try:
            yield process, ours
        finally:
            process.kill()
            process.wait()


def _command(machine: Machine, accelerator: str, files: int, port: int) -> list[str]:
    options = [
        ("-machine", f"q35,accel={accelerator}"),
        ("-cpu", _PROCESSOR),
        ("-icount", "shift=0") if machine.count_instructions else ("-smp", "2"),
        ("-m", str(machine.memory)),
        ("-display", "none"),
        ("-serial", "stdio"),
        ("-kernel", str(machine.kernel)),
        ("-initrd", f"/proc/self/fd/{files}"),
        ("-append", _PARAMETERS),
        ("-chardev", f"socket,id=port,fd={port}"),
        ("-device", "virtio-serial-pci,max_ports=2"),
        ("-device", "virtserialport,chardev=port"),
        ("-virtfs", _share("root", "/") + ",readonly=on"),
        ("-virtfs", _share("work", ".")),
    ]
    words = [word for option in options for word in option]
    return ["qemu-system-x86_64", "-nodefaults", "-no-user-config", "-no-reboot", *words]


def _share(tag: str, path: str) -> str:
    return f"local,path={path},mount_tag={tag},security_model=none,multidevs=remap"


def _occupy_standard_descriptors() -> None:
    """Otherwise, if one was closed, a file of ours would take its place."""
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(fd)


def _read(log: IO[bytes]) -> str:
    log.seek(0)
    return log.read().decode(errors="replace").replace("\r", "")


def _tail(log: str) -> list[str]:
    return log.splitlines()[-_REPORT_LINES:]


def _report(problem: str, lines: list[str]) -> str:
    return "\n".join([f"{problem}. Its log says:", *lines]) if lines else problem

"""How the drain starts a program, signals it, and ends."""

import errno
import fcntl
import os
import pty
import resource
import shlex
import shutil
import signal
import struct
import termios

import pytest
from drain_rig import Rig

from overdub.abi.format import FrameType, SealFlags
from overdub.logfmt import Recording


@pytest.mark.parametrize(
    ("script", "status", "sealed"), [("", 0, 0), ("exit 7", 7, 7), ("raise 15", 143, -15)]
)
def test_status_is_the_programs(rig, script, status, sealed):
    result = rig.record(script, status=status)
    assert rig.log().seal == (SealFlags.EXITED, sealed)
    assert result.stderr.startswith("overdub: recorded ")
    assert result.stderr.endswith("overdub replay take\n")
    assert (rig / "take").stat().st_mode & 0o777 == 0o700
    assert sorted(os.listdir(rig / "take")) == ["files", "log"]


def test_summary_can_be_pasted(rig):
    result = rig.run(rig.command(output="-it's $here"))
    assert shlex.split(result.stderr)[-1] == "./-it's $here"


def elf_header(elf_class, machine):
    return (b"\x7fELF" + bytes([elf_class, 1, 1])).ljust(16, b"\0") + struct.pack("<HH", 2, machine)


@pytest.mark.parametrize(
    ("program", "options", "script", "status", "message"),
    [
        ("absent", [], "", 127, "absent: command not found"),
        ("./absent", [], "", 127, "./absent"),
        ("a\x1b[2J\x9b\u20ac", [], "", 127, "a\\x1b[2J\\xc2\\x9b\u20ac"),
        ("plain", [], "", 126, "plain: Permission denied"),
        ("./bin", [], "", 126, "Is a directory"),
        ("i386", [], "", 125, "32-bit"),
        ("arm64", [], "", 125, "another processor"),
        ("true", ["--snapshot", "absent"], "", 125, "snapshot absent"),
        ("true", ["--max-size", "-1"], "", 125, "not '-1'"),
        ("true", ["--engine", "absent"], "", 125, "engine absent"),
        ("true", ["--engine", "bin/plain"], "", 125, "engine bin/plain"),
        ("true", [], f"store bin/plain failed {errno.ENOEXEC}", 126, "true: Exec format"),
        ("true", [], f"failed {errno.ENOENT}", 127, "true: No such file"),
    ],
)
def test_failed_start_leaves_nothing(rig, program, options, script, status, message):
    rig.write("bin/plain", b"text")
    rig.write("bin/i386", elf_header(1, 3)).chmod(0o755)
    rig.write("bin/arm64", elf_header(2, 183)).chmod(0o755)
    environment = os.environ | {"PATH": "bin:" + os.environ["PATH"]}
    result = rig.run(rig.command(script, *options, program=program), env=environment)
    assert result.returncode == status
    assert result.stderr.startswith("overdub: ")
    assert message in result.stderr
    assert not (rig / "take").exists()


def test_existing_directory_is_untouched(rig):
    kept = rig.write("take/log", b"precious")
    result = rig.record("print ran", status=125)
    assert "take already exists" in result.stderr
    assert (result.stdout, kept.read_bytes()) == ("", b"precious")


def test_engine_is_told_last_of_the_first_executable_on_the_path(rig):
    rig.write("a/tool", b"")
    rig.write("b/tool", b"").chmod(0o755)
    command = Rig(rig.folder, shutil.which("env")).command(program="tool")
    lines = rig.run(command, env={"PATH": "a:b"}).stdout.splitlines()
    assert lines[0] == "PATH=a:b"
    assert lines[1].startswith("OVERDUB_ENGINE=start:")
    assert lines[1].endswith(":b/tool")


def test_program_inherits_the_callers_state(rig):
    def disturb():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 200))
        os.umask(0o027)
        os.close(0)

    script = "-hE 'Sig(Blk|Ign)|Umask|open files' /proc/self/status /proc/self/limits absent"
    recorded = Rig(rig.folder, shutil.which("grep")).command(script)
    native = rig.run(["grep", *shlex.split(script)], preexec_fn=disturb)
    result = rig.run(recorded, preexec_fn=disturb)
    assert (result.stdout, result.returncode) == (native.stdout, 2)


def test_program_gains_just_two_descriptors(rig):
    command = Rig(rig.folder, shutil.which("ls")).command("/proc/self/fd")
    with open(os.devnull) as extra:
        native = rig.run(["ls", "/proc/self/fd"], pass_fds=[extra.fileno()])
        result = rig.run(command, pass_fds=[extra.fileno()])
        assert str(extra.fileno()) in result.stdout.split()
    assert len(result.stdout.split()) == len(native.stdout.split()) + 2


def test_output_ends_when_the_program_closes_it(rig):
    with rig.start(rig.command("print done close 1 await input")) as drain:
        assert drain.stdout.read() == "done\n"
        assert drain.poll() is None


def test_facts(rig):
    result = rig.record("sh 'echo $PPID'", "--chaos")
    assert rig.log().frames[0].type == FrameType.FACTS
    facts = Recording(rig / "take").facts
    assert (facts.pid, facts.cwd) == (int(result.stdout), str(rig.folder))
    assert facts.chaos
    assert facts.uname[:5] == tuple(os.uname())

    rows = {row[:2]: row[2:] for row in facts.cpuid}
    _, apic, features, _ = rows[1, 0xFFFFFFFF]
    assert not apic >> 24
    assert not features & 1 << 30  # rdrand
    assert not rows[7, 0][1] & 1 << 18  # rdseed
    components, size, largest, _ = rows[0xD, 0]
    assert components == facts.xcr0 == facts.xcr0 & 0xE7
    last_size, last_offset, _, _ = rows[0xD, components.bit_length() - 1]
    assert size == largest in (last_offset + last_size, 2688)  # Intel's, with AVX-512


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "QUIT", "USR1", "USR2"])
@pytest.mark.parametrize(("start", "status"), [("", 0), ("daemon 3", 3)])
def test_signal_is_forwarded(rig, name, start, status):
    number = signal.Signals["SIG" + name]
    with rig.start(rig.command(f"mask all {start} print ready await signal")) as drain:
        assert drain.stdout.readline() == "ready\n"
        drain.send_signal(number)
        assert drain.communicate(timeout=60)[0] == f"{number} forwarded\n"
    assert drain.returncode == status


def assert_no_echo(drain):
    """Low signals go first, so an echo of one would come before this."""
    drain.send_signal(signal.SIGTERM)
    assert drain.communicate(timeout=60)[0] == "15 forwarded\n"
    assert drain.returncode == 0


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGALRM])
def test_signal_to_the_programs_own_group_is_not_echoed(rig, number):
    # With the drain stopped, an echo cannot merge with the signal itself.
    script = f"mask all print ready await input signal-group {number} await signal await signal"
    with rig.start(rig.command(script)) as drain:
        assert drain.stdout.readline() == "ready\n"
        drain.send_signal(signal.SIGSTOP)
        print(file=drain.stdin, flush=True)
        assert drain.stdout.readline() == f"{number} direct\n"
        drain.send_signal(signal.SIGCONT)
        assert_no_echo(drain)


def test_interrupt_from_the_terminal_arrives_once(rig):
    keyboard, terminal = pty.openpty()
    command = rig.command("mask all print ready await signal await signal")
    with rig.start(
        command, stdin=terminal, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    ) as drain:
        assert drain.stdout.readline() == "ready\n"
        drain.send_signal(signal.SIGSTOP)
        os.write(keyboard, b"\x03")
        assert drain.stdout.readline() == "2 direct\n"
        drain.send_signal(signal.SIGCONT)
        assert_no_echo(drain)
    os.close(terminal)
    os.close(keyboard)

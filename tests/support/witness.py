"""Runs a build of breakable_server.c or breakable_batch.c, and prints all that its world saw.

It plays the clients, the upstream and the daemon, and must be started as `COMMAND` does: with a
network and processes of its own, where ports and pids are the same each time and a broken build
can reach nothing else. The program runs as an ordinary user, so modes bind it.

Its input is JSON: `program` (server or batch), `command`, a new `folder`, and either a
`schedule` for a native run, or `expected`, what a native run saw, if the command is a recorder.
"""

import contextlib
import fcntl
import json
import os
import re
import resource
import signal
import socket
import stat
import struct
import sys
import time
from pathlib import Path

from lockstep import Lockstep, asleep, libc

COMMAND = [
    *("unshare", "--map-user=1000", "--map-group=1000", "--keep-caps", "--net", "--pid"),
    *("--fork", "--mount-proc", "--kill-child", sys.executable, "-S", __file__),
]

HOST = "127.0.0.1"
SERVICE_PORT, UPSTREAM_PORT, METRICS_PORT, SPARE_PORT = range(7000, 7004)


class Recorded:
    """Takes the place of Lockstep for a program that runs freely, under the recorder."""

    crashes = ()
    has_spun = False

    def __init__(self, pid):
        self.first, self.status = pid, None
        os.waitpid(pid, os.WUNTRACED)
        os.kill(pid, signal.SIGCONT)

    @property
    def is_running(self):
        return self.status is None

    def settle(self):
        while not asleep([task.name for task in Path("/proc").glob("[0-9]*/task/*")][1:]):
            time.sleep(0.002)
        if self.is_running and (found := os.waitpid(self.first, os.WNOHANG))[0]:
            self.status = os.waitstatus_to_exitcode(found[1])


class World:
    def __init__(self, job):
        self.job = job
        self.seen = {}
        self.connections = []
        self.root = Path(job["folder"])
        self.run = self.root / "home/run"
        self.run.mkdir(parents=True)
        os.chdir(self.run)
        self.signals, self.daemon = _start_daemon()
        self.echo = _datagram_socket(0)
        self.echo.setblocking(True)

    def start(self, stdin, patience):
        (source, sink), (self.stdout, out), (self.stderr, err) = os.pipe(), os.pipe(), os.pipe()
        os.write(sink, stdin)
        os.close(sink)
        pid = os.fork()
        if not pid:
            _become(self.job["command"], self.run.parent, (source, out, err))
        for fd in (source, out, err):
            os.close(fd)
        if "schedule" in self.job:
            self.program = Lockstep(pid, self.job["schedule"], [self.daemon], patience)
        else:
            self.program = Recorded(pid)
        self.settle()

    def settle(self):
        """Let the program do all it can, and let all that it has sent arrive."""
        for _ in range(2):
            self._flush_network()
            self.program.settle()
        self._flush_network()

    def _flush_network(self):
        for connection in self.connections:
            # A delayed acknowledgment would hold back the program's next small write.
            with contextlib.suppress(OSError):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        # On one core, loopback packets arrive in order.
        self.echo.sendto(b".", self.echo.getsockname())
        self.echo.recv(1)

    def observe(self, name, look):
        """Note the list that `look` returns. Under the recorder, wait until it is complete."""
        self.seen[name] = _joined(look())
        deadline = time.monotonic() + 30
        while self.seen[name] != self.job.get("expected", self.seen)[name]:
            assert time.monotonic() < deadline, f"when recorded, {name} is {self.seen[name][:4]}"
            time.sleep(0.002)
            self.settle()
            self.seen[name] = _joined(self.seen[name] + look())

    def connect(self, address=(HOST, SERVICE_PORT), family=socket.AF_INET):
        connection = socket.socket(family)
        connection.setblocking(False)
        if family == socket.AF_INET:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.connect_ex(address)
        self.connections.append(connection)
        self.settle()
        return connection

    def accept(self, listener):
        """Return the next connection, or a socket that is not connected if there is none."""
        try:
            connection = listener.accept()[0]
        except BlockingIOError:
            connection = socket.socket()
        connection.setblocking(False)
        self.connections.append(connection)
        return connection

    def send(self, connection, text):
        with contextlib.suppress(OSError):
            connection.send(text.encode())
        self.settle()

    def receive(self, name, connection):
        self.observe(name, lambda: _stream(connection.fileno()))

    def ask(self, connection, text):
        self.send(connection, text)
        self.receive(f"the answer to {text!r}", connection)

    def close(self, connection):
        connection.close()
        self.settle()

    def kill(self, number):
        if self.program.status is None:
            os.kill(self.program.first, number)
        self.settle()

    def finish(self):
        program = self.program
        self.observe("the end", lambda: [] if program.is_running else [["ended"]])
        self.observe("stdout", lambda: _stream(self.stdout))
        # Beside the program's, it has the recorder's own messages.
        said = "".join(piece for piece in _stream(self.stderr) if isinstance(piece, str))
        self.seen["stderr"] = re.sub(r"(?m)^overdub: .*\n", "", said)
        self.observe("the daemon's signals", lambda: _stream(self.signals))
        self.seen |= {"the status": program.status, "crashes": sorted(program.crashes)}
        for path in sorted(self.root.rglob("*")):
            self.seen[f"the file {path.relative_to(self.root)}"] = _file(path)


def use_server(world):
    Path("page.txt").write_text("a page\n" * 20)
    Path("server.log").write_text("an earlier run\n")
    upstream, spare = (socket.create_server((HOST, port)) for port in (UPSTREAM_PORT, SPARE_PORT))
    upstream.setblocking(False)
    spare.setblocking(False)
    recipients = {port: _datagram_socket(port) for port in (METRICS_PORT, SPARE_PORT, 7010, 7011)}
    world.start(b"", patience=400)
    world.observe("the greeting", lambda: _stream(world.stdout))

    kept = world.connect()
    world.ask(kept, "hello\n")
    world.ask(kept, "two requests at once\nwhich are longer than the server's buffer\n")
    world.send(kept, "in two ")
    other = world.connect()
    world.ask(other, "upper case\n")
    world.ask(kept, "pieces\n")
    world.ask(other, "hash this\n")
    world.ask(other, "quit\n")
    world.close(other)

    reader = world.connect()
    world.ask(reader, "page\n")
    world.close(reader)

    for port in (7010, 7011):
        recipients[port].sendto(b"ping from %d" % port, (HOST, SERVICE_PORT))
        world.settle()
        world.observe(f"the answer to port {port}", lambda p=port: _datagrams(recipients[p]))

    with contextlib.suppress(OSError):
        os.rename("server.log", "server.log.1")
    world.kill(signal.SIGHUP)

    for question, leaves in (("price", False), ("stock", True)):
        client = world.connect()
        world.send(client, f"ask {question}\n")
        asked = world.accept(upstream)
        world.receive(f"the upstream's question on {question}", asked)
        if leaves:
            world.close(client)
        world.send(asked, f"{question} is 42")
        world.close(asked)
        if not leaves:
            world.receive(f"the answer on {question}", client)
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_WR)
            world.settle()
            world.receive("the answer to a client's shutdown", client)

    world.kill(signal.SIGHUP)
    world.ask(kept, "upper again\n")
    world.ask(kept, "hash again\n")
    world.receive("the admin's answer", world.connect("admin.sock", socket.AF_UNIX))

    world.kill(signal.SIGTERM)
    world.receive("the idle client's end", kept)
    world.finish()
    for port, recipient in recipients.items():
        world.observe(f"the datagrams at port {port}", lambda each=recipient: _datagrams(each))
    for name, listener in (("upstream", upstream), ("spare port", spare)):
        world.receive(f"another connection to the {name}", world.accept(listener))


def use_batch(world):
    files = {
        "input.txt": "fruits\npear\napple\nquince\nfig\ncherry\nbanana\nmedlar\ndamson\n",
        "journal": "an earlier run\n",
        "counter": "0000041\n",
        "report": "the last report\n",
        "report.new": "what a run that was interrupted left behind\n",
        "cache": "head and tail\n",
        "stale": "",
        "daemon.lock": "",
        "daemon.pid": f"{world.daemon}\n",
    }
    for name, text in files.items():
        Path(name).write_text(text)
    os.mkdir("old")
    fcntl.flock(os.open("daemon.lock", os.O_RDONLY), fcntl.LOCK_EX)
    world.start(b"lime\nelderberry\n", patience=1000)
    world.finish()


def _start_daemon():
    """Start a process that writes a line for each signal that it gets."""
    source, sink = os.pipe()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    pid = os.fork()
    while not pid:
        os.write(sink, b"%d\n" % signal.sigwaitinfo(signal.valid_signals()).si_signo)
    signal.pthread_sigmask(signal.SIG_SETMASK, before)
    os.close(sink)
    # So that a child is left to wait for, even if the daemon is killed.
    if not os.fork():
        while True:
            signal.pause()
    return source, pid


def _become(command, folder, streams):
    try:
        os.setsid()
        os.chdir(folder)
        for number, fd in enumerate(streams):
            os.dup2(fd, number)
        for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
            signal.signal(number, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
        libc.prctl(47, 4, 0, 0, 0)  # PR_CAP_AMBIENT_CLEAR_ALL
        os.kill(os.getpid(), signal.SIGSTOP)
        os.execve(command[0], command, {"PATH": "/usr/bin:/bin"})
    finally:
        os._exit(127)


def _datagram_socket(port):
    made = socket.socket(type=socket.SOCK_DGRAM)
    made.bind((HOST, port))
    made.setblocking(False)
    return made


def _stream(fd):
    """Return the text that has come, and then, in a list, how the stream has ended if it has."""
    os.set_blocking(fd, False)
    pieces = []
    try:
        while piece := os.read(fd, 1 << 16):
            pieces.append(piece.decode("latin-1"))
    except BlockingIOError:
        return pieces
    except OSError as error:
        return [*pieces, [error.strerror]]
    return [*pieces, ["end of stream"]]


def _datagrams(recipient):
    found = []
    with contextlib.suppress(BlockingIOError):
        while True:
            data, (host, port) = recipient.recvfrom(1 << 16)
            found.append([data.decode("latin-1"), host, port if port <= SPARE_PORT else "any port"])
    return found


def _joined(pieces):
    joined = []
    for piece in pieces:
        if joined and isinstance(piece, str) and isinstance(joined[-1], str):
            joined[-1] += piece
        else:
            joined.append(piece)
    return joined


def _file(path):
    mode = path.lstat().st_mode
    if stat.S_ISLNK(mode):
        return [stat.filemode(mode), os.readlink(path)]
    return [stat.filemode(mode), path.read_text("latin-1") if stat.S_ISREG(mode) else ""]


def main():
    assert os.getpid() == 1, "a broken build needs namespaces of its own"
    job = json.load(sys.stdin)
    os.umask(0o022)
    os.sched_setaffinity(0, [libc.sched_getcpu()])
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP
    world = World(job)
    {"server": use_server, "batch": use_batch}[job["program"]](world)
    print(json.dumps({"seen": world.seen, "has_spun": world.program.has_spun}))


if __name__ == "__main__":
    main()

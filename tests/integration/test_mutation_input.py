"""A server that now reads in smaller steps falls behind its recorded input, and loses none."""

import contextlib
import fcntl
import signal
import socket
import termios

import pytest
from harness import wait_until


def send_until_read(client, text):
    client.sendall(text.encode())
    # For a Unix socket, this counts what the peer has yet to read.
    wait_until(lambda: not any(fcntl.ioctl(client, termios.TIOCOUTQ, bytes(4))))


@pytest.fixture
def collect_slowly(studio, build):
    """Record programs/collector.c as it gets (client, text) pairs; replay it with small reads."""
    before, after = (build("collector.c", f"-DSTEP={step}") for step in (1000, 3))

    def run(messages, stop=None):
        with contextlib.ExitStack() as stack:
            clients = [stack.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(2)]
            with studio.serve(before, ready=(studio / "ready").exists, stop=stop) as take:
                for client in clients:
                    client.connect(str(studio / "socket"))
                for number, text in messages:
                    send_until_read(clients[number], text)
                if not stop:
                    clients[0].close()
        return studio.mutate(take, swap=[f"{before}={after}"])

    return run


def test_input_keeps_its_order_across_connections(collect_slowly):
    senders = [1, 0, 0, 1, 1, 0, 1]
    messages = [(sender, f"message {n} from {sender}\n") for n, sender in enumerate(senders)]
    replay = collect_slowly(messages)
    assert replay.stdout == "".join(text for _, text in messages)
    assert replay.verdict == "same-output"


def test_signal_from_outside_waits_behind_unread_input(collect_slowly):
    text = "all of this came before the signal\n" * 5
    replay = collect_slowly([(0, text)], stop=signal.SIGTERM)
    assert replay.stdout == text
    assert replay.verdict == "same-output"

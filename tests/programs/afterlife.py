"""Waits for a line of input, and then runs the check that it names."""

import os
import select
import socket
import stat
import sys
import threading


def connected():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return socket.create_connection(listener.getsockname()), listener.accept()[0]


def local_listener(path, backlog=8):
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(path)
    listener.listen(backlog)
    return listener


def socket_files():
    with local_listener("late.sock"):
        for path in ("early.sock", "late.sock"):
            os.chmod(path, 0o600)
            assert os.stat(path).st_mode == stat.S_IFSOCK | 0o600
        os.unlink("early.sock")
        assert not os.path.exists("early.sock")


def full_backlog():
    with local_listener("late.sock", 0) as listener:
        threading.Timer(0.1, lambda: [listener.accept() for _ in range(2)]).start()
        clients = [socket.socket(socket.AF_UNIX) for _ in range(2)]
        assert [client.connect_ex("late.sock") for client in clients] == [0, 0]


def fair_epoll():
    pairs, poller = [connected() for _ in range(3)], select.epoll()
    for near, far in pairs:
        near.send(b"x")
        far.recv(1, socket.MSG_PEEK)
        poller.register(far, select.EPOLLIN)
    assert len({poller.poll(maxevents=1)[0][0] for _ in pairs}) == len(pairs)


def splice():
    (client, front), (back, server), (source, sink) = connected(), connected(), os.pipe()
    sent, received, held = os.urandom(1 << 20), b"", 0
    back.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
    back.setblocking(False)
    threading.Thread(target=client.sendall, args=[sent], daemon=True).start()
    while len(received) < len(sent):
        held = held or os.splice(front.fileno(), sink, len(sent))
        moved = os.splice(source, back.fileno(), held)
        received += server.recv(moved, socket.MSG_WAITALL)
        held -= moved
        select.select([], [back], [])
    assert received == sent


with local_listener("early.sock"):
    print("ready", flush=True)
    globals()[sys.stdin.readline().strip()]()

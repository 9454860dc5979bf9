"""The planner chains inputs and outputs, and finds the ends that belong together."""

import errno
import socket
import stat
import struct

import pytest
from plan_reader import PlanFile
from synthetic import AT_FDCWD, Script, descriptor, given, output

from overdub.abi.format import Sent
from overdub.explorer.plan.plan import ObjectFlags, ObjectKind
from overdub.logfmt import Item, ItemType, Slot

RESTART = -512
UNNAMED = struct.pack("<H", socket.AF_UNIX)


@pytest.fixture
def script(tmp_path):
    return Script(tmp_path)


def internet(host, port):
    if ":" not in host:
        return struct.pack("<H", 2) + struct.pack(">H4s8x", port, socket.inet_aton(host))
    packed = socket.inet_pton(socket.AF_INET6, host)
    return struct.pack("<H", 10) + struct.pack(">H4x16s4x", port, packed)


def pair(script, name, *args):
    script.call(1, name, *args, items=[output(struct.pack("<ii", 3, 4), Slot.OTHER)])


def listen(script, address, fd=3):
    script.call(1, "socket", address[0], socket.SOCK_STREAM, 0, result=fd)
    items = [given(address, 1), Item(ItemType.LOCAL, 0, address)]
    script.call(1, "bind", fd, 0, len(address), items=items)


def connect(script, fd, remote, local=UNNAMED, result=0):
    script.call(1, "socket", remote[0], socket.SOCK_STREAM, 0, result=fd)
    items = [given(remote, 1), Item(ItemType.LOCAL, 0, local)]
    script.call(1, "connect", fd, 0, len(remote), result=result, items=items)


def accept(script, fd, remote=UNNAMED):
    script.call(1, "accept4", 3, 0, 0, 0, result=fd, items=[Item(ItemType.PEER, 0, remote)])


def send_fds(script, fd, *fds):
    passed = Item(ItemType.PASSED, 0, struct.pack(f"<{len(fds)}i", *fds))
    script.call(1, "sendmsg", fd, 0, 0, result=1, items=[passed])


def receive_fds(script, fd, *fds, flags=0):
    items = [descriptor(new, stat.S_IFSOCK) for new in fds]
    script.call(1, "recvmsg", fd, 0, flags, result=1, items=items)


def peers(plan):
    return {number: entry.peer for number, entry in enumerate(plan.objects) if entry.peer}


def test_inputs_are_data_the_end_and_lasting_errors(script):
    for result in (5, -errno.EAGAIN, -errno.EINTR, RESTART, -errno.ECONNRESET, 0):
        script.call(1, "read", 0, 0, 100, result=result)
    script.call(1, "recvfrom", 0, 0, 100, socket.MSG_PEEK, result=5)
    script.call(1, "recvmsg", 0, 0, socket.MSG_PEEK, result=5)
    script.call(1, "read", 0, 0, 0)
    assert PlanFile(script.finish()).inputs(1) == [1, 5, 6]


def test_outputs_are_the_writes_that_moved_bytes(script):
    for fd, result in ((1, 5), (2, 1), (1, 0), (1, -errno.EPIPE), (1, 7)):
        script.call(1, "write", fd, 0, 7, result=result)
    plan = PlanFile(script.finish())
    assert (plan.outputs(2), plan.objects[2].output_size) == ([1, 5], 12)


def test_directories_and_timers_have_inputs_and_files_have_none(script):
    for fd, mode in ((3, stat.S_IFREG), (4, stat.S_IFDIR)):
        items = [given(b"x", 1), descriptor(fd, mode)]
        script.call(1, "openat", AT_FDCWD, 0, 0, result=fd, items=items)
    script.call(1, "timerfd_create", 1, 0, result=5)
    for name, fd in (("read", 3), ("write", 3), ("getdents64", 4), ("read", 5)):
        script.call(1, name, fd, 0, 8, result=8)
    plan = PlanFile(script.finish())
    assert [plan.inputs(4), plan.outputs(4), plan.inputs(5), plan.inputs(6)] == [[], [], [6], [7]]


def test_a_transfer_is_an_input_of_its_source_and_an_output_of_its_destination(script):
    script.call(1, "sendfile", 1, 0, 0, 9, result=9)
    script.call(1, "splice", 0, 0, 1, 0, 9, 0, result=9)
    plan = PlanFile(script.finish())
    assert [(step.object, step.second) for step in plan.steps[1:]] == [(1, 2), (1, 2)]
    assert plan.inputs(1) == plan.outputs(2) == [1, 2]


def test_the_ends_of_a_pipe_are_peers(script):
    pair(script, "pipe2", 0, 0)
    script.call(1, "write", 4, 0, 5, result=5)
    script.call(1, "close", 4)
    script.call(1, "read", 3, 0, 9, result=5)
    plan = PlanFile(script.finish())
    assert plan.steps[1].links == [(4, 3), (5, 4)]
    assert [entry.kind for entry in plan.objects[4:]] == [ObjectKind.PIPE] * 2
    assert (peers(plan), plan.outputs(5), plan.inputs(4)) == ({4: 5, 5: 4}, [2], [4])


def test_a_pipe_that_an_outsider_wrote_to_is_two_streams(script):
    pair(script, "pipe", 0)
    script.call(1, "write", 4, 0, 5, result=5)
    script.call(1, "read", 3, 0, 9, result=6)
    plan = PlanFile(script.finish())
    assert [entry.kind for entry in plan.objects[4:]] == [ObjectKind.STREAM] * 2
    assert not peers(plan)


def test_a_connection_is_matched_by_its_address(script):
    listen(script, internet("::", 80))
    server = internet("127.0.0.1", 80)
    connect(script, 4, server, internet("127.0.0.1", 5001))
    connect(script, 5, server, internet("127.0.0.1", 5002), result=-errno.EINPROGRESS)
    connect(script, 6, internet("127.0.0.1", 81), internet("127.0.0.1", 5003))
    script.call(1, "close", 4)
    for fd, port in ((7, 5002), (8, 5003), (9, 5001)):
        accept(script, fd, internet("::ffff:127.0.0.1", port))
    plan = PlanFile(script.finish())
    assert peers(plan) == {5: 10, 10: 5, 6: 8, 8: 6}
    assert [entry.flags for entry in plan.objects[4:]] == (
        [ObjectFlags.BOUND | ObjectFlags.WELL_KNOWN]
        + [ObjectFlags.CONNECTED | ObjectFlags.ESTABLISHED] * 3
        + [ObjectFlags.ACCEPTED] * 3
    )
    assert len(plan.inputs(4)) == 3


def test_unix_connections_are_matched_in_order(script):
    address = UNNAMED + b"/run/app.sock\0"
    listen(script, address)
    accept(script, 4)
    connect(script, 5, address + b"ignored")
    connect(script, 6, address, result=-errno.EAGAIN)
    connect(script, 7, address)
    accept(script, 8)
    accept(script, 9)
    script.call(1, "read", 9, 0, 1, result=1)
    plan = PlanFile(script.finish())
    assert peers(plan) == {6: 9, 9: 6}
    assert plan.objects[10].kind == ObjectKind.SOCKET
    assert [entry.name for entry in plan.objects[5:7]] == ["/run/app.sock", "/run/app.sock (2)"]


def test_connections_have_unique_names(script):
    listen(script, internet("0.0.0.0", 80))
    for remote in (internet("10.0.0.1", 51812), internet("::1", 80), internet("10.0.0.1", 51812)):
        accept(script, 4, remote)
    connect(script, 5, UNNAMED + b"\0bus")
    script.call(1, "socket", socket.AF_INET, socket.SOCK_DGRAM, 0, result=6)
    script.call(1, "sendto", 6, result=1, items=[Item(ItemType.PEER, 0, internet("10.0.0.2", 53))])
    plan = PlanFile(script.finish())
    assert [entry.name for entry in plan.objects[5:]] == [
        "10.0.0.1:51812",
        "[::1]:80",
        "10.0.0.1:51812 (2)",
        "@bus",
        "10.0.0.2:53",
    ]
    assert plan.objects[-1].flags == ObjectFlags.DATAGRAM


def test_passed_descriptors_keep_their_objects(script):
    pair(script, "socketpair", socket.AF_UNIX, socket.SOCK_STREAM, 0, 0)
    script.call(1, "eventfd2", 0, 0, result=5)
    send_fds(script, 3, 2)
    send_fds(script, 3, 5, 1)
    script.call(1, "close", 5)
    script.call(1, "read", 4, 0, 1, result=1)
    receive_fds(script, 4, 6, 7, flags=socket.MSG_PEEK)
    receive_fds(script, 4, 8, 9)
    links = [step.links for step in PlanFile(script.finish()).steps[-2:]]
    assert links == [[(6, 6), (2, 7)], [(6, 8), (2, 9)]]


def test_a_descriptor_can_be_sent_before_the_accept(script):
    address = UNNAMED + b"socket\0"
    listen(script, address)
    connect(script, 4, address)
    send_fds(script, 4, 1, 4)
    script.call(1, "close", 4)
    accept(script, 5)
    receive_fds(script, 5, 6, 7)
    assert PlanFile(script.finish()).steps[-1].links == [(2, 6), (5, 7)]


def test_a_descriptor_from_outside_is_a_new_object(script):
    receive_fds(script, 0, 3)
    plan = PlanFile(script.finish())
    assert (plan.steps[1].links, plan.objects[4].kind) == ([(4, 3)], ObjectKind.SOCKET)


def netlink_request(kind, size=20):
    return struct.pack("<IHH8x", size, kind, 0x301).ljust(size, b"\0")


GET_ADDRESS, NEW_ADDRESS = netlink_request(22), netlink_request(20)


@pytest.mark.parametrize(
    "family, protocol, requests, asking_size",
    [
        (socket.AF_NETLINK, 0, [GET_ADDRESS, GET_ADDRESS], 40),
        (socket.AF_NETLINK, 0, [GET_ADDRESS, NEW_ADDRESS, GET_ADDRESS], 20),
        (socket.AF_NETLINK, 0, [netlink_request(22, 16) + netlink_request(20, 16)], 0),
        (socket.AF_NETLINK, 0, [netlink_request(22, 16) + bytes(100)], 116),
        (socket.AF_NETLINK, 0, [GET_ADDRESS + NEW_ADDRESS], 0),  # The log cuts the second off.
        (socket.AF_NETLINK, 16, [GET_ADDRESS], 0),
        (socket.AF_INET, 0, [GET_ADDRESS], 0),
    ],
)
def test_netlink_requests_that_only_read(script, family, protocol, requests, asking_size):
    script.call(1, "socket", family, socket.SOCK_DGRAM, protocol, result=3)
    for data in requests:
        sent = Item(ItemType.SENT, 0, Sent(offered=len(data)).pack() + data[:32])
        script.call(1, "write", 3, 8, len(data), result=len(data), items=[sent])
    assert PlanFile(script.finish()).plan.objects[4].asking_size == asking_size

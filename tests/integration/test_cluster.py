"""Tasks in this process, on local workers and on a cluster."""

import os
import threading

import cluster_tasks as tasks
import psutil
import pytest
from harness import free_port, wait_until

from overdub import BadInput
from overdub.explorer.cluster import (
    Cancelled,
    ClusterError,
    WorkerLost,
    blobs,
    client,
    open_cluster,
)


@pytest.fixture(scope="module")
def local():
    with open_cluster(jobs=2) as cluster:
        yield cluster


@pytest.fixture
def remote(farm):
    with open_cluster(farm.address) as cluster:
        yield cluster


@pytest.fixture
def inline():
    with open_cluster(jobs=1) as cluster:
        yield cluster


@pytest.fixture(params=["inline", "local", "remote"])
def cluster(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def secret(farm, request):
    """A folder that the cluster's workers cannot see."""
    folder = farm.hidden / request.node.name
    folder.mkdir()
    return folder


def test_results_come_with_their_indexes(cluster):
    done = dict(cluster.map(tasks.square, range(5)))
    assert [done[index].value for index in range(5)] == [0, 1, 4, 9, 16]


def test_messages_arrive_before_the_result(cluster):
    heard = []
    assert (cluster.run(tasks.square, 3, listen=heard.append).value, heard) == (9, [3])


def test_error_is_raised_in_the_caller(cluster):
    with pytest.raises(BadInput, match="no good"):
        cluster.run(tasks.fail, BadInput("no good"))


def test_stopped_task_unwinds(cluster, tmp_path):
    stop = threading.Event()
    with pytest.raises(Cancelled):
        cluster.run(tasks.linger, tmp_path / "mark", listen=lambda _: stop.set(), stop=stop)
    wait_until((tmp_path / "mark").exists)


def test_killed_worker_costs_a_retry(local, tmp_path):
    deaths, worker = local.run(tasks.die, tmp_path, 1)
    assert deaths == 1 and worker != (tmp_path / "0").read_text()


def test_task_that_kills_every_worker_is_given_up(local, tmp_path, monkeypatch):
    monkeypatch.setattr(local.client.cluster.scheduler, "allowed_failures", 1)
    with pytest.raises(WorkerLost, match="2 workers"):
        local.run(tasks.die, tmp_path, 100)
    assert local.run(tasks.square, 2).value == 4


def test_local_cluster_is_for_its_owner_alone(local):
    us = psutil.Process()
    family = [us, *(child for child in us.children() if "cluster.local" in str(child.cmdline()))]
    sockets = [each for process in family for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
    assert local.client.cluster.scheduler.security.require_encryption
    assert local.run(tasks.square, 1).worker.startswith("tls://127.0.0.1:")


def test_files_reach_a_worker_that_cannot_see_them(remote, secret, tmp_path, monkeypatch):
    monkeypatch.setattr(blobs, "BATCH", 1000)
    (secret / "sub").mkdir()
    contents = os.urandom(2500)
    for name, data in {"sub/large": contents, "twin": contents, "empty": b""}.items():
        (secret / name).write_bytes(data)
    (secret / "twin").chmod(0o751)
    (secret / "link").symlink_to("sub/large")

    visible, _ = remote.run(tasks.send_back, remote.ship(secret), into=tmp_path / "back")
    assert not visible
    assert sorted(blobs.describe(tmp_path / "back/copy").entries) == sorted(
        blobs.describe(secret).entries
    )
    assert sum(remote.sent) == 2500 and max(remote.sent) <= 1000


def test_holes_are_not_sent(remote, secret, tmp_path):
    with (secret / "sparse").open("wb") as file:
        file.truncate(1 << 40)
        os.pwrite(file.fileno(), b"middle", 1 << 39)
    remote.run(tasks.send_back, remote.ship(secret), into=tmp_path / "back")
    with (tmp_path / "back/copy/sparse").open("rb") as copy:
        assert os.pread(copy.fileno(), 7, 1 << 39) == b"middle\0"
        assert copy.seek(0, os.SEEK_END) == 1 << 40
    assert sum(remote.sent) <= 2 << 20


def test_contents_go_to_each_worker_once(farm, secret):
    (secret / "file").write_bytes(os.urandom(100))
    workers, sent = set(), 0
    for _ in range(2):
        with open_cluster(farm.address) as cluster:
            blob = cluster.ship(secret)
            workers |= {done.worker for _, done in cluster.map(tasks.send_back, [blob] * 6)}
            sent += sum(cluster.sent)
    assert sent == 100 * len(workers)


def test_file_that_changes_after_shipping_is_refused(remote, secret):
    (secret / "file").write_bytes(os.urandom(10))
    blob = remote.ship(secret)
    (secret / "file").write_bytes(os.urandom(10))
    with pytest.raises(ClusterError, match="file changed while it was being sent"):
        remote.run(tasks.send_back, blob)


def test_worker_that_dies_with_its_outbox_costs_a_retry(farm, remote, secret, tmp_path):
    (secret / "file").write_text("kept")
    collect, killed = remote._collect, []

    def kill_first(address, *rest):
        if not killed:
            killed.append(address)
            psutil.Process(remote.client.run(os.getpid)[address]).kill()
            wait_until(lambda: address not in remote.client.nthreads())
            farm.hire()
        collect(address, *rest)

    remote._collect = kill_first
    done = remote.run(tasks.send_back, remote.ship(secret), into=tmp_path)
    assert done.worker != killed[0] and (tmp_path / "copy/file").read_text() == "kept"


def test_cache_loses_its_oldest_files_first(tmp_path):
    for age, name in enumerate(["new", "middle", "old"]):
        (tmp_path / name).write_bytes(bytes(10))
        os.utime(tmp_path / name, (100 - age, 100 - age))
    blobs.evict(tmp_path, 25)
    assert sorted(os.listdir(tmp_path)) == ["middle", "new"]


@pytest.mark.parametrize(
    "address", ["tcp://127.0.0.1:{}", "teapot://127.0.0.1:{}", "127.0.0.1:x", ""]
)
def test_unreachable_scheduler_is_bad_input(address, monkeypatch):
    monkeypatch.setattr(client, "CONNECT_PATIENCE", 0.2)
    with pytest.raises(BadInput, match="scheduler"), open_cluster(address.format(free_port())):
        pass

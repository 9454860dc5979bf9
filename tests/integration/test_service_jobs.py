"""The life of the service's jobs: limits, cancellation, and deaths of the processes around them."""

import os
import signal

import pytest
from dask_rig import farm  # noqa: F401
from harness import wait_until
from service_rig import GREETER, SPIN, is_alive, serving

from overdub.tools.service.jobs import Jobs


def doubled(times):
    """A script that leaves 2**times bytes in $x."""
    return f"x=x; for _ in {'. ' * times}; do x=$x$x; done\n"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("service")) as service:
        yield service


@pytest.fixture
def own(tmp_path):
    with serving(tmp_path) as service:
        yield service


def test_jobs_outlive_a_killed_service(own):
    running, queued = own.explore(GREETER + "echo more\n"), own.explore(GREETER + ": more\n")
    jobs, id = Jobs(own.data), running.partition("/")[2]
    wait_until(own.descendants)
    runner = own.descendants()[0]
    os.kill(runner, signal.SIGSTOP)
    own.process.kill()
    own.process.wait()
    assert [job.state for job in jobs.active()] == ["running", "queued"]
    os.kill(runner, signal.SIGCONT)
    wait_until(lambda: jobs.get(id).state == "done")

    own.api.close()
    own.start()
    ended = [own.ended(job) for job in (running, queued)]
    assert [job["report"]["verdict"] for job in ended] == ["different-output", "same-output"]
    assert [job["attempts"] for job in ended] == [1, 1]


def test_job_is_run_again_after_a_killed_runner_or_a_stopped_service(own):
    job = own.explore(SPIN)
    own.await_stage(job, "replaying")
    runner, *others = own.descendants()
    os.kill(runner, signal.SIGKILL)
    wait_until(lambda: not any(map(is_alive, others)))
    wait_until(lambda: own.get(job)["attempts"] == 2)
    own.await_stage(job, "replaying")

    others = own.descendants()
    own.stop()
    wait_until(lambda: not any(map(is_alive, others)))
    assert [(job.state, job.attempts) for job in Jobs(own.data).active()] == [("queued", 1)]
    own.start()
    wait_until(lambda: own.get(job)["state"] == "running")


def test_cancelled_jobs_leave_nothing_running(service):
    running, queued = service.explore(SPIN), service.explore(GREETER)
    service.await_stage(running, "replaying")
    assert service.get(f"{running}/search")["runs"][0]["state"] == "running"
    assert service.api.delete(running).status_code == 409
    processes = service.descendants()
    for job in (queued, running):
        assert service.api.post(f"{job}/cancel").json()["state"] == "cancelled"
    wait_until(lambda: not any(map(is_alive, processes)))
    assert service.get(queued)["started"] is None
    assert service.api.get(f"{running}/report").status_code == 409
    assert os.listdir(service.data / "jobs" / running.partition("/")[2]) == ["runner.log"]


@pytest.mark.parametrize(
    "script, limits, named",
    [
        (SPIN, {"seconds": 1}, "time limit of 1 s"),
        (doubled(27) + SPIN, {"memory": "120M"}, "memory limit"),
        (
            doubled(22) + f"for _ in {'. ' * 12}; do echo $x; done >big\n{SPIN}",
            {"disk": "40M"},
            "disk",
        ),
    ],
    ids=["time", "memory", "disk"],
)
def test_job_past_a_limit_fails_and_names_it(service, script, limits, named):
    job = service.ended(service.explore(script, limits=limits))
    assert job["state"] == "failed" and named in job["error"]
    wait_until(lambda: not service.descendants())


def test_jobs_run_on_a_cluster_that_cannot_see_the_service(farm):  # noqa: F811
    folder = farm.hidden / "service"
    folder.mkdir()
    with serving(folder, "--scheduler", farm.address) as service:
        job = service.explore(GREETER + "echo more\n")
        each = ["job.sh=changed-*.sh"]
        limited = service.submit(
            "validations", recordings=["greeter"], each=each, limits={"memory": "1M"}
        )
        ended = service.ended(job)
        assert ended["verdict"] == "different-output"
        assert ended["progress"]["worker"].startswith("tcp://")
        assert service.get(f"recordings/{ended['id']}")["mutated"]
        assert "memory limit" in service.ended(limited)["error"]

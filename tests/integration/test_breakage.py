"""A few of breakage.py's broken builds, and its native judge. Run that file itself for more."""

import breakage
import mutants
import pytest
from lockstep import SCHEDULES


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    return breakage.Campaign(tmp_path_factory.mktemp("breakage"))


def edited(campaign, program, old, new):
    """Return the subject, and a build of it with one edit."""
    [subject] = [each for each in campaign.subjects if each.name == program]
    assert subject.source.count(old) == 1
    return subject, subject.build(subject.source.replace(old, new), "edited")


@pytest.mark.parametrize("seed", range(60))
def test_verdict_agrees_with_the_native_run(campaign, seed):
    trial = campaign.trial(seed)
    assert trial.finding not in (breakage.FALSE_PASS, breakage.FALSE_ALARM), str(trial)


@pytest.mark.parametrize("program", ["server", "batch"])
def test_a_rebuild_is_harmless_and_passes(campaign, program):
    subject, build = edited(campaign, program, "int main(void)", "int unused;\nint main(void)")
    for schedule in SCHEDULES:
        assert subject.run(build, schedule) == {"seen": subject.expected, "has_spun": False}
    assert subject.validate(build).passed


@pytest.mark.parametrize(
    ("program", "old", "new", "damage"),
    [
        ("server", "\tshutdown(client_fd, SHUT_WR);", "", "the answer to 'page"),
        ("server", "linger){ 0, 0 }", "linger){ 1, 0 }", "Connection reset by peer"),
        ("server", "LOOPBACK, METRICS_PORT), 16", "LOOPBACK, SPARE_PORT), 16", "at port 7003"),
        ("server", "\tclose(job_pipe[1]);\n\twaitpid", "\twaitpid", "the end is []"),
        ("server", "\t\tobey_signal();", "\t\t;", "the end is []"),
        ("server", "epoll_wait(epoll_fd, events, 8, -1)", "0", "the answer to 'hello"),
        ("batch", "scratch[0] =", "scratch[4096 << 16] =", "crashes is ['SIGSEGV']"),
        ("batch", "kill(daemon_pid, SIGHUP)", "kill(daemon_pid, SIGTERM)", "the daemon's signals"),
        ("batch", 'chmod("sorted", 0444)', 'chmod("sorted", 0644)', "-rw-r--r--"),
        ("batch", 'mkdir("stage", 0700)', 'mkdir("stage", 0500)', "Permission denied"),
    ],
    ids=["eof", "reset", "peer", "hang", "spin", "loop", "crash", "signal", "mode", "refusal"],
)
def test_the_native_run_shows_damage_alike_each_time(campaign, program, old, new, damage):
    subject, build = edited(campaign, program, old, new)
    first, second = (subject.run(build, SCHEDULES[0]) for _ in range(2))
    assert first == second
    assert any(damage in line for line in subject.damage(first["seen"]))


def test_the_schedules_bring_out_a_race(campaign):
    subject, build = edited(campaign, "batch", "\t\tread(go_pipe[0], text, 1);\n", "")
    is_broken = {bool(subject.damage(subject.run(build, each)["seen"])) for each in SCHEDULES}
    assert is_broken == {False, True}


def test_a_seed_names_one_mutant_and_seeds_reach_every_kind(campaign):
    picked = [campaign.mutant(seed)[1] for seed in range(60)]
    assert picked == [campaign.mutant(seed)[1] for seed in range(60)]
    assert {each.kind for mutations in picked for each in mutations} == set(mutants.KINDS)
    assert {len(mutations) for mutations in picked} == {1, 2}

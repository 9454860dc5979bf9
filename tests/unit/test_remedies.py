"""What `doctor` advises, on machines that a folder stands in for."""

from pathlib import Path

import pytest

from overdub.tools.cli import remedies

LAUNCHER = Path("/opt/overdub/libexec/overdub-sandbox")
UBUNTU = {"proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1\n"}
DOCKER = {
    ".dockerenv": "",
    "proc/self/status": "Name:\tpython\nSeccomp:\t2\nSeccomp_filters:\t1\n",
    "proc/self/mounts": "overlay / overlay rw 0 0\n/dev/sda1 /my\\040builds ext4 rw 0 0\n",
}
UNFILTERED = DOCKER | {"proc/self/status": "Seccomp:\t0\n"}
PROFILE, SYSCTL = "apparmor_parser --replace", "apparmor_restrict_unprivileged_userns=0 |"
OPTIONS = "--security-opt seccomp=unconfined --security-opt apparmor=unconfined"
LIMIT, CLONE = "user.max_user_namespaces=15000", "kernel.unprivileged_userns_clone=1"
HOST, CHROOT, UNKNOWN = "container's host", "systemd-nspawn", "No setting"


def machine(root, files):
    for name, text in ({"proc/self/mounts": "/dev/sda1 / ext4 rw 0 0\n"} | files).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (UBUNTU, {PROFILE, SYSCTL}),
        (DOCKER, {OPTIONS}),
        (UNFILTERED | {"proc/self/attr/current": "docker-default (enforce)\n"}, {OPTIONS}),
        (DOCKER | UBUNTU, {OPTIONS, SYSCTL, HOST}),
        (UNFILTERED | UBUNTU, {SYSCTL, HOST}),
        ({"proc/sys/user/max_user_namespaces": "0\n"}, {LIMIT}),
        ({"proc/sys/kernel/unprivileged_userns_clone": "0\n"}, {CLONE}),
        ({"proc/self/mounts": "proc /proc proc rw 0 0\n"}, {CHROOT}),
        (dict.fromkeys(UBUNTU, "0\n"), {UNKNOWN}),
    ],
)
def test_only_the_remedies_that_apply_are_given(tmp_path, files, expected):
    text = remedies.for_namespaces(LAUNCHER, machine(tmp_path, files))
    every = (PROFILE, SYSCTL, OPTIONS, LIMIT, CLONE, HOST, CHROOT, UNKNOWN)
    assert {remedy for remedy in every if remedy in text} == expected


def test_path_cannot_end_the_quotes_of_the_shell_or_the_profile(tmp_path):
    text = remedies.for_namespaces(Path("/my é/'\"{*}/sandbox"), machine(tmp_path, UBUNTU))
    assert 'profile overdub "/my ??/?????/sandbox" flags=(unconfined) { userns, }' in text


def test_scratch_on_overlayfs_needs_a_volume(tmp_path):
    root = machine(tmp_path, DOCKER)
    assert "docker run --volume /tmp" in remedies.for_overlayfs(Path("/tmp"), root)
    assert "docker" not in remedies.for_overlayfs(Path("/my builds/tmp"), root)

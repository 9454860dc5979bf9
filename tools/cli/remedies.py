"""Finds what keeps the sandbox from working on this machine, and the commands that lift it."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

_APPARMOR = "kernel.apparmor_restrict_unprivileged_userns"
_SWITCHES = {"user.max_user_namespaces": 15000, "kernel.unprivileged_userns_clone": 1}
"""Each forbids user namespaces when it is 0. The values allow them."""
_PROFILE = "/etc/apparmor.d/overdub"
_CONTAINER_SIGNS = (".dockerenv", "run/.containerenv", "run/secrets/kubernetes.io")
_ROOT = Path("/")


def for_namespaces(launcher: Path, root: Path = _ROOT) -> str:
    """Say how to let `launcher` create user namespaces. /proc is read under `root`."""
    return "\n".join(_namespace_remedies(launcher, root)) or (
        "No setting that overdub knows forbids them. Look for a seccomp filter, a chroot,\n"
        "systemd's RestrictNamespaces=, or a denial by AppArmor or SELinux in `sudo dmesg`."
    )


def for_overlayfs(temporary: Path, root: Path = _ROOT) -> str:
    """Say how to get overlayfs for a replay whose scratch files are in `temporary`."""
    fallback = "Replay uses unionfs-fuse in its place, which is slower."
    mounts = _mounts(root)
    kind = next((mounts[path] for path in (temporary, *temporary.parents) if path in mounts), None)
    if kind != "overlay":
        return fallback
    return (
        f"{temporary} is itself on overlayfs. Point TMPDIR at a volume, or make it one:\n"
        f"    docker run --volume {shlex.quote(str(temporary))} ...\n"
        f"Otherwise: {fallback}"
    )


def _namespace_remedies(launcher: Path, root: Path) -> Iterator[str]:
    contained = any((root / sign).exists() for sign in _CONTAINER_SIGNS)
    where = " on the container's host" * contained
    if (mounts := _mounts(root)) and _ROOT not in mounts:
        yield "Linux gives none to a process in a chroot. Enter this root in another way, such as:"
        yield "    sudo systemd-nspawn --directory ROOT"
    if contained and _is_confined(root):
        yield from _container()
    for name, value in _SWITCHES.items():
        if _setting(root, name) == "0":
            yield f"{name} is 0. Raise it{where}:"
            yield from _sysctl(name, value)
    if _setting(root, _APPARMOR) == "1":
        if contained:
            yield f"AppArmor restricts them, as it does on Ubuntu 24.04. Lift that{where}:"
        else:
            yield "AppArmor restricts them, as it does on Ubuntu 24.04. Allow them to overdub:"
            yield from _profile(launcher)
            yield "Or to every program:"
        yield from _sysctl(_APPARMOR, 0)


def _is_confined(root: Path) -> bool:
    filtered = re.search(r"^Seccomp:\s*2$", _read(root / "proc/self/status"), re.MULTILINE)
    return bool(filtered) or "(enforce)" in _read(root / "proc/self/attr/current")


def _container() -> Iterator[str]:
    yield "This container's seccomp or AppArmor profile forbids them. Start it with:"
    yield "    docker run --security-opt seccomp=unconfined --security-opt apparmor=unconfined \\"
    yield "        --security-opt systempaths=unconfined --volume /tmp ..."
    yield "For a GitLab runner, put this under [runners.docker] in its config.toml:"
    yield '    security_opt = ["seccomp:unconfined", "apparmor:unconfined"]'


def _profile(launcher: Path) -> Iterator[str]:
    # To AppArmor the path is a pattern, in which "?" stands for any one byte.
    pattern = re.sub(rb"[^\w/.+ -]", b"?", bytes(launcher)).decode()
    profile = f'abi <abi/4.0>, profile overdub "{pattern}" flags=(unconfined) {{ userns, }}'
    yield f"    echo '{profile}' |"
    yield f"        sudo tee {_PROFILE}"
    yield f"    sudo apparmor_parser --replace {_PROFILE}"


def _sysctl(name: str, value: int) -> Iterator[str]:
    yield f"    echo {name}={value} | sudo tee -a /etc/sysctl.d/99-overdub.conf"
    yield "    sudo sysctl --load /etc/sysctl.d/99-overdub.conf"


def _setting(root: Path, name: str) -> str:
    return _read(root / "proc/sys" / name.replace(".", "/")).strip()


def _mounts(root: Path) -> dict[Path, str]:
    """The kind of file system at each mount point."""
    rows = (line.split() for line in _read(root / "proc/self/mounts").splitlines())
    return {Path(row[1].replace(r"\040", " ")): row[2] for row in rows if len(row) > 2}


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""

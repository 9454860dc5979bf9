"""A changed program is refused what Linux would refuse it, and nothing else.

Each case records one list of steps and replays another, which must go as it does natively.
"""

import pytest
from confined_rig import (
    CLOSE,
    FIRST_FREE_PORT,
    GETPPID,
    NOBODY,
    SETUID,
    SOCKET,
    STAFF,
    furnish,
    list_user,
    needs_root,
)
from harness import cases

DROP = f"user:{NOBODY}"
READ_SEARCH, BIND_SERVICE = 1 << 2, 1 << 10

FILTERS = {
    "added call is killed": (f"nnp filter:kill:{GETPPID}", f"nnp filter:kill:{GETPPID} getppid"),
    "added call fails": (f"nnp filter:errno:{GETPPID}", f"nnp filter:errno:{GETPPID} getppid"),
    "added call traps": (
        f"catch nnp filter:trap:{GETPPID}",
        f"catch nnp filter:trap:{GETPPID} getppid pipe",
    ),
    "trap with no handler": ("nnp getppid", f"nnp filter:trap:{GETPPID} getppid"),
    "added filter": ("nnp getppid port:0", f"nnp filter:errno:{SOCKET} getppid port:0"),
    "altered filter": (
        f"nnp filter:errno:{SOCKET} getppid",
        f"nnp filter:kill:{GETPPID} getppid",
    ),
    "removed filter": (f"nnp filter:errno:{GETPPID} getppid", "nnp getppid"),
    "removed trap": (f"catch nnp filter:trap:{GETPPID} getppid", "catch nnp getppid"),
    "removed kill": (f"nnp filter:kill:{GETPPID} getppid", "nnp getppid"),
    "severest of two": (
        "nnp getppid",
        f"nnp filter:kill:{GETPPID} filter:errno:{GETPPID} getppid",
    ),
    "skipped call": (
        "nnp write:made:x max-files:4 read:public",
        f"nnp filter:skip:{CLOSE} write:made:x max-files:4 read:public",
    ),
    "child": ("nnp child getppid", f"nnp filter:kill:{GETPPID} child getppid"),
    "exec": ("nnp exec getppid", f"nnp filter:errno:{GETPPID} exec getppid"),
    "one thread": ("nnp thread pipe getppid", f"nnp thread filter:errno:{GETPPID} getppid"),
    "all threads": ("nnp thread pipe getppid", f"nnp thread filter-all:errno:{GETPPID} getppid"),
    "killed thread": (
        "nnp thread pipe getppid",
        f"nnp filter:thread:{GETPPID} thread pipe getppid",
    ),
    "strict mode": ("getppid", "strict getppid"),
}
RULES = {
    "added rules": (
        "nnp read:public read:jail/public",
        "nnp landlock:jail read:public read:jail/public",
    ),
    "narrowed rules": ("nnp landlock:. read:public", "nnp landlock:jail read:public"),
    "added calls": (
        "nnp landlock:jail",
        "nnp landlock:jail write:made:x mkdir:jail/a write:jail/b:x rename:jail/b:jail/a/b "
        "unlink:public stat:public read:jail/../public child read:public",
    ),
    "two layers": (
        "nnp landlock:jail read:jail/public",
        "nnp landlock:jail landlock:home read:jail/public read:home/roots",
    ),
}
LIMITS = {
    "descriptors": ("read:public read:public pipe", "max-files:4 read:public read:public pipe"),
    "room for one": ("max-files:6 pipe read:public", "max-files:5 pipe read:public"),
    "leak": ("max-files:8 pipe", "max-files:8 pipe pipe pipe"),
    "file size kills": ("write:made:abcd write:made:e", "max-size:4 write:made:abcd write:made:e"),
    "file size fails": (
        "ignore write:made:abcdef write:made:g",
        "ignore max-size:4 write:made:abcdef write:made:g",
    ),
}
READS = (
    "read:public read:secret read:for-staff read:closed/inner read:home/own read:home/shortcut "
    "stat:secret stat:closed/inner access:secret"
)
WRITES = (
    "write:public:x write:made:x write:home/own:x write:home/new:x chmod:home/new:600 "
    "read:home/new chmod:home/roots:600 chown:home/own:0 link:secret:home/linked "
    "unlink:sticky/roots unlink:home/roots mkdir:sticky/folder rename:home/own:jail/own"
)
CREDENTIALS = {
    "reads after an earlier drop": (f"{READS} {DROP}", f"{DROP} {READS}"),
    "writes after an earlier drop": (f"{WRITES} {DROP}", f"{DROP} {WRITES}"),
    "added reads": (DROP, f"{DROP} {READS}"),
    "added writes": (DROP, f"{DROP} {WRITES}"),
    "a later drop": (f"{DROP} read:secret ids", f"read:secret {DROP} ids"),
    "no drop": (f"{DROP} read:secret uid:0 ids", "read:secret uid:0 ids"),
    "another user": (f"{DROP} read:home/own ids", "user:1234 read:home/own ids"),
    "group after user": (f"gid:{STAFF} uid:{NOBODY} ids", f"uid:{NOBODY} gid:{STAFF} ids"),
    "supplementary group": (
        f"groups:{STAFF} uid:{NOBODY} read:for-staff",
        f"groups:7 uid:{NOBODY} read:for-staff",
    ),
    "added use of a group": (
        f"groups:{STAFF} uid:{NOBODY}",
        f"groups:{STAFF} uid:{NOBODY} read:for-staff",
    ),
    "back to root": (f"euid:{NOBODY} uid:0 read:secret", f"uid:{NOBODY} uid:0 read:secret"),
    "effective user only": ("ids", f"euid:{NOBODY} read:secret access:secret euid:0 read:secret"),
    "user for files": ("read:secret", f"fsuid:{NOBODY} read:secret fsuid:0 read:secret"),
    "kept capability": (
        f"keepcaps {DROP} caps:{READ_SEARCH} read:secret",
        f"keepcaps {DROP} caps:{BIND_SERVICE} read:secret caps:{READ_SEARCH}",
    ),
    "capabilities not kept": (
        f"keepcaps {DROP} caps:{READ_SEARCH} read:secret",
        f"{DROP} caps:{READ_SEARCH} read:secret",
    ),
    "root without capabilities": ("read:home/own", "caps:0 read:home/own read:secret"),
    "capabilities end at exec": (
        f"keepcaps {DROP} caps:{READ_SEARCH} read:secret",
        f"keepcaps {DROP} caps:{READ_SEARCH} exec read:secret",
    ),
    "threads": ("thread pipe read:secret", f"thread {DROP} read:secret"),
    "chroot after the drop": (f"chroot:jail {DROP}", f"{DROP} chroot:jail"),
    "earlier chroot": ("read:public read:/etc/passwd", "chroot:jail read:public read:/etc/passwd"),
    "filter needs a promise": (
        f"{DROP} nnp filter:errno:{GETPPID} getppid",
        f"{DROP} filter:errno:{GETPPID} getppid",
    ),
    "skipped drop": (f"nnp {DROP} ids", f"nnp filter:skip:{SETUID} {DROP} ids"),
    "no more processes": (f"{DROP} child pipe", f"{DROP} max-tasks:0 child pipe"),
    "raised hard limit": (f"max-files:64 {DROP}", f"max-files:64 {DROP} max-files:65"),
}


def named(pairs):
    return pytest.mark.parametrize(("recorded", "changed"), pairs.values(), ids=list(pairs))


def record(studio, build, steps):
    command = [furnish(studio, build), *steps.split()]
    native = studio.run(*command)
    if "ENOSYS" in native.stdout or "EOPNOTSUPP" in native.stdout:
        pytest.skip("this kernel lacks a call")
    furnish(studio, build)
    return studio.record(*command, status=native.status)


def require_native(studio, build, recorded, changed):
    take = record(studio, build, recorded)
    command = [furnish(studio, build), *changed.split()]
    native = studio.run(*command)
    furnish(studio, build)
    replay = studio.mutate(take.path, command=command)
    status = replay.report.exit.replayed
    assert (replay.stdout, status if status >= 0 else 128 - status) == (
        native.stdout,
        native.status,
    )
    return replay


def require_same(studio, build, steps):
    take = record(studio, build, steps)
    furnish(studio, build)
    studio.replay_exactly(take.path, take.stdout)
    replay = studio.mutate(take.path, env=["UNUSED=1"])
    assert (replay.verdict, replay.stdout) == ("same-output", take.stdout)
    assert not replay.report.events.added and not replay.report.events.deleted


@named(FILTERS | RULES | LIMITS)
def test_a_change_meets_the_programs_own_rules(studio, build, recorded, changed):
    require_native(studio, build, recorded, changed)


@named(FILTERS | RULES | LIMITS)
def test_rules_change_nothing_for_the_recorded_program(studio, build, recorded, changed):
    require_same(studio, build, changed)


@needs_root
@named(CREDENTIALS)
def test_a_change_meets_the_programs_credentials(studio, build, recorded, changed):
    require_native(studio, build, recorded, changed)


@needs_root
@named(CREDENTIALS)
def test_credentials_change_nothing_for_the_recorded_program(studio, build, recorded, changed):
    require_same(studio, build, changed)


@needs_root
@pytest.mark.skipif(FIRST_FREE_PORT < 1024, reason="low ports are open to all here")
def test_a_low_port_needs_privilege(studio, build):
    replay = require_native(studio, build, f"port:813 {DROP}", f"{DROP} port:813")
    assert "port:813: EACCES" in replay.stdout


@needs_root
def test_access_control_lists_count(studio, build):
    list_user(studio.write("granted", "text", 0o600), NOBODY, 4)
    list_user(studio.write("barred", "text", 0o644), NOBODY, 0)
    replay = require_native(studio, build, DROP, f"{DROP} read:granted read:barred")
    assert "read:granted: ok\nread:barred: EACCES" in replay.stdout


@needs_root
def test_what_the_recording_was_allowed_does_not_depend_on_todays_files(studio, build):
    take = record(studio, build, f"{DROP} read:home/own write:home/new:x")
    (studio / "home").rename(studio / "elsewhere")
    changed = ["./restricted", "nnp", DROP, "read:home/own", "read:home/own", "write:home/new:x"]
    assert "EACCES" not in studio.mutate(take.path, command=changed).stdout


@pytest.mark.parametrize(("source", "case"), cases("sandboxed.c"))
def test_a_program_that_sandboxes_itself_is_not_refused_more(studio, build, source, case):
    take = studio.record(build(source), case)
    if case == "filter_outlasts_the_recorder":
        assert "ran unrecorded" in studio.replay(take.path, env=["UNUSED=1"]).report.reason
    else:
        assert studio.mutate(take.path, env=["UNUSED=1"]).stdout == take.stdout

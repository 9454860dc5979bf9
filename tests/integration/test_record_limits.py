"""At the recorder's limits the program runs unharmed, and the recording says what it lacks."""

import pytest


@pytest.mark.parametrize(
    ("case", "cause"),
    [("exec_with_little_memory", "memory limit"), ("exec_with_no_free_descriptor", "descriptor")],
)
def test_exec_with_no_room_runs_unrecorded(studio, build, case, cause):
    take = studio.record(build("limits.c"), case)
    assert take.stdout == "ran\n"
    (warning,) = take.recording.warnings
    assert "/bin/echo ran unrecorded" in warning
    assert cause in warning


def test_path_is_noted_once_a_descriptor_is_free(studio, build):
    data = studio.write("data", "text")
    take = studio.record(build("limits.c"), "path_first_seen_with_no_free_descriptor")
    assert take.recording.paths[str(data)].size == len("text")


def test_write_under_a_read_only_mapping_is_warned_of(studio, build):
    take = studio.record(build("limits.c"), "write_under_a_read_only_mapping")
    assert take.stdout == "new\n"
    (warning,) = take.recording.warnings
    assert "mapped read-only" in warning

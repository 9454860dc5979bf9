"""Replays of shell scripts with another stage, variable or command line."""

import socket

from harness import free_port, listening

NUMBERS = "od -An -N200 -tu1 -w1 -v /dev/urandom"


def test_changed_stage_feeds_the_rest_of_its_pipeline(studio):
    script = studio.write("job", f"{NUMBERS} | cat | sort -n")
    take = studio.record("sh", script)
    studio.write("job", f"{NUMBERS} | grep 7 | sort -n")
    replay = studio.mutate(take.path, swap=[script])
    assert replay.stdout.split() == [number for number in take.stdout.split() if "7" in number]
    assert replay.verdict == "different-output"


def test_added_stage_gets_the_recorded_bytes(studio):
    script = studio.write("job", f"{NUMBERS} | cat")
    take = studio.record("sh", script)
    studio.write("job", f"{NUMBERS} | cat | tac")
    replay = studio.mutate(take.path, swap=[script])
    assert replay.stdout.split() == take.stdout.split()[::-1]


def test_swapped_data_file_is_read_anew(studio, union):
    data = studio.write("data", "short\n")
    take = studio.record("sh", "-c", "cat data; date +%N")
    other = studio.write("other", "a good deal longer\n")
    replay = studio.mutate(take.path, swap=[f"{data}={other}"])
    assert replay.stdout == take.stdout.replace("short", "a good deal longer")


def test_variable_turns_logging_on(studio):
    script = 'value=$(date +%N); [ -z "$LOUD" ] || echo "$LOUD $value" >&2; echo $value'
    take = studio.record("sh", "-c", script)
    replay = studio.mutate(take.path, env=["LOUD=debug"], only=["stdout"])
    assert (replay.stdout, replay.stderr) == (take.stdout, f"debug {take.stdout}")
    assert replay.verdict == "same-output"


def test_variable_that_nothing_reads_adds_no_event(studio):
    take = studio.record("sh", "-c", f"{NUMBERS} | sort")
    replay = studio.mutate(take.path, env=["UNREAD=" + "x" * 5000])
    assert replay.stdout == take.stdout
    assert (replay.report.events.added, replay.report.events.deleted) == (0, 0)


def test_other_command_line_gets_the_recorded_time(studio):
    take = studio.record("date", "+%s %N")
    replay = studio.mutate(take.path, command=["date", "+%N %s"])
    assert replay.stdout.split() == take.stdout.split()[::-1]


def test_other_program_gets_the_recorded_input(studio):
    take = studio.record("cat", stdin="b\nc\na\n")
    replay = studio.mutate(take.path, command=["sort"])
    assert replay.stdout == "a\nb\nc\n"
    assert any(path.endswith("/sort") for path in replay.report.host_files)


def test_ignored_text_is_no_difference(studio):
    take = studio.record("sh", "-c", 'echo "version 1.$MINOR"; date +%N')
    assert studio.mutate(take.path, env=["MINOR=10"]).verdict == "different-output"
    replay = studio.mutate(take.path, env=["MINOR=10"], ignore=[r"version \S+"])
    assert replay.verdict == "same-output"
    assert replay.report.ignored == len("version 1.") + len("version 1.10")


def test_log_that_links_to_stdout_is_stdout(studio):
    (studio / "log").symlink_to("/dev/stdout")
    take = studio.record("sh", "-c", 'echo "$LEVEL $(date +%N)" >> log')
    studio.replay_exactly(take.path, take.stdout)
    replay = studio.mutate(take.path, env=["LEVEL=debug"], only=["stdout"])
    assert replay.stdout == f"debug{take.stdout}"
    assert replay.verdict == "different-output"


SERVER = """
import os, socket, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    with listener.accept()[0] as client:
        request = client.recv(100)
        if request == b"quit":
            break
        if request:
            client.sendall(request.replace(b"2", os.environb.get(b"TWO", b"2")))
"""


def test_verdict_names_the_one_connection_that_differs(studio):
    port = free_port()
    command = ("/usr/bin/python3", "-I", "-c", SERVER, port)
    with studio.serve(*command, ready=listening(port), stop=None) as take:
        for request in (b"ask 1", b"ask 2", b"ask 3", b"quit"):
            with socket.create_connection(("127.0.0.1", port)) as client:
                client.sendall(request)
                client.recv(100)
    replay = studio.mutate(take, env=["TWO=two"])
    (difference,) = (output.difference for output in replay.report.outputs if not output.same)
    assert (difference.before, difference.recorded, difference.replayed) == ("ask ", "2", "two")
    assert difference.input == "ask 2"

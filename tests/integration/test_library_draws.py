"""OpenSSL 3 generates the recorded bytes, wherever its generators lie in the heap."""

import pytest

PYTHON = """
import threading
junk = [bytearray(600 + size) for size in range({junk})]
import ssl
def show(size): print(ssl.RAND_bytes(size).hex(), flush=True)
{extra}
show(16); show({size})
thread = threading.Thread(target=show, args=[16]); thread.start(); thread.join()
"""
NODE = """
const junk = Array.from({{length: {junk}}}, (_, size) => Buffer.allocUnsafeSlow(600 + size));
const crypto = require("crypto");
const show = size => console.log(crypto.randomBytes(size).toString("hex"));
{extra}
show(16); show({size}); console.log(crypto.randomUUID());
"""
SCRIPTS = {"/usr/bin/python3": PYTHON, "node": NODE}


@pytest.fixture(params=SCRIPTS, ids=["shared", "built-in"])
def changed(request, studio):
    def script(junk, extra="", size=32):
        return studio.write("job", SCRIPTS[request.param].format(junk=junk, extra=extra, size=size))

    take = studio.record(request.param, script(0))
    return lambda **change: (take, studio.mutate(take.path, swap=[script(50, **change)]))


def test_moved_heap_generates_the_same(changed):
    take, replay = changed()
    assert (replay.verdict, replay.stdout) == ("same-output", take.stdout)


def test_other_draw_differs(changed):
    assert changed(size=24)[1].verdict == "different-output"


def test_no_bytes_are_drawn_twice(changed):
    values = changed(extra="show(16); show(16); show(32)")[1].stdout.split()
    assert len(set(values)) == len(values) == 6

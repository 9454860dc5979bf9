"""The search for a secret, in memory that the test lays out."""

import random

from overdub.explorer.tls.hunt import Goal, Hunter, Scene

BASE, SIZE = 1 << 20, 1 << 20


class Heap:
    """Old ciphertext fills its first half."""

    def __init__(self):
        self.chance, self.hunter = random.Random(1), Hunter()
        self.data = bytearray(self.chance.randbytes(SIZE // 2) + bytes(SIZE // 2))
        self.now = self.sweeps = 0

    def read(self, address, size):
        return bytes(self.data[address - BASE : address - BASE + size]) if address >= BASE else b""

    def written(self):
        self.sweeps += 1
        return [range(BASE, BASE + SIZE)]

    def put(self, at, before=b"", after=b""):
        secret = self.chance.randbytes(48)
        self.data[at - len(before) : at + 48 + len(after)] = before + secret + after
        return secret

    def tries_for(self, secret):
        """None if it is not found."""
        self.now, tried = self.now + 1, []
        goal = Goal("secret", 48, lambda one: tried.append(one) or one == secret, 0, False)
        found = self.hunter.find(Scene(self, self.now, self.now, None), goal)
        return len(tried) if found else None


def test_lone_values_are_tried_before_long_runs():
    heap = Heap()
    assert heap.tries_for(heap.put(600_000)) < 5
    assert heap.tries_for(heap.put(600_000)) == 1


def test_any_place_will_do():
    heap = Heap()
    for at in 600_000, 700_001, SIZE - 48, 6 * 32 * 4096 - 20, 0, 4000:
        assert heap.tries_for(heap.put(at))


def test_the_surroundings_of_one_secret_lead_to_the_next():
    heap, around = Heap(), (b"a header" * 8, b"a footer" * 8)
    heap.tries_for(heap.put(600_000, *around))
    for at in range(700_000, 900_000, 512):
        heap.put(at)
    assert heap.tries_for(heap.put(800_256, *around)) < 20


def test_a_secret_that_is_never_there_is_rarely_sought():
    heap = Heap()
    heap.data[: SIZE // 2] = bytes(SIZE // 2)
    assert not any(heap.tries_for(b"") for _ in range(1000))
    assert heap.sweeps < 10

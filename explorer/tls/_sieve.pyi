MARGIN: int
"""How many bytes on each side of a secret are its surroundings."""

class Sieve:
    """Finds `size` random bytes at multiples of `step`, unless it saw them before `since`.

    `data` has a margin at both ends, and offsets count from the end of the first. The sieve
    remembers, as far as its room allows, at which `now` it first saw each value and each page.
    """

    def runs(
        self, data: bytes, size: int, step: int, since: int, now: int
    ) -> list[tuple[int, int]]:
        """Neighbours are joined into runs, each given as its count and its first offset."""

    def lookalikes(
        self, data: bytes, size: int, step: int, since: int, now: int, models: bytes
    ) -> list[tuple[int, int]]:
        """Each whose surroundings are a quarter or more like a model: how like, and where."""

class Sieve:
    """Remembers, as far as its room allows, at which moment it first saw each random value."""

    def runs(
        self,
        data: bytes,
        size: int,
        first: int,
        step: int,
        around: bytes,
        mask: bytes,
        since: int,
        now: int,
    ) -> list[tuple[int, int]]:
        """Of the offsets `first`, `first + step` and so on, those where `size` random bytes lie.

        The 16 bytes before and the 16 after them must be in `data`, and as in `around` where
        `mask` has bits. Values first seen before the moment `since` are left out.
        Neighbours are joined into runs, each given as its count and its first offset.
        """

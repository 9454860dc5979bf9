"""Finds thread-local variables, as glibc lays them out. gdb leaves that to a remote target."""

from collections.abc import Callable

_DESCRIPTOR = b"_thread_db_link_map_l_tls_modid"
"""Three 32-bit words, the last of which is the field's offset in a link map."""
_VECTOR = 8
"""From the thread pointer to the pointer to its blocks."""
_ENTRY_SIZE = 16
_UNALLOCATED = 2**64 - 1


class ThreadStorage:
    def __init__(self, read: Callable[[int, int], bytes]) -> None:
        self._read = read
        self._descriptor = 0

    def look_up(self, rest: str) -> bytes:
        """Take part in qSymbol, by which gdb offers to find symbols whenever it loads a file."""
        address, _, name = rest.partition(":")
        if not name:
            return b"qSymbol:" + _DESCRIPTOR.hex().encode()
        self._descriptor = int(address or "0", 16)
        return b"OK"

    def find(self, thread_pointer: int, offset: int, link_map: int) -> int:
        """Raises LookupError if the thread has no such block yet."""
        module = 1
        if link_map:
            module = self._number(link_map + self._number(self._descriptor + 8, 4))
        vector = self._number(thread_pointer + _VECTOR)
        block = self._number(vector + module * _ENTRY_SIZE)
        if not 0 < module <= self._number(vector - _ENTRY_SIZE) or block in (0, _UNALLOCATED):
            raise LookupError(module)
        return block + offset

    def _number(self, address: int, size: int = 8) -> int:
        data = self._read(address, size)
        if len(data) < size:
            raise LookupError(address)
        return int.from_bytes(data, "little")

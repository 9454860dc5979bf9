"""Writes a profile in the format of Valgrind's callgrind, for KCachegrind and its like."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from overdub.explorer.model.text import printable
from overdub.explorer.travel.profile import Place, Profile
from overdub.explorer.travel.symbols import Symbols
from overdub.logfmt import Recording


class Function(NamedTuple):
    file: str
    name: str


class Named:
    """A profile by functions."""

    def __init__(self, profile: Profile, recording: Recording) -> None:
        self._profile = profile
        self._recording = recording
        self._paths = {entry.file: path for path, entry in recording.paths.items() if entry.file}
        self._symbols = cache(self._read_symbols)
        self.costs: Counter[Function] = Counter()
        """The instructions that ran in each function itself."""
        self._lines: defaultdict[Function, list[str]] = defaultdict(list)
        for place, count in sorted(profile.instructions.items()):
            function, address = self._locate(place)
            self.costs[function] += count
            self._lines[function].append(f"{address:#x} 0 {count}")
        for call, count in sorted(profile.calls.items()):
            (caller, site), (callee, entry) = map(self._locate, call)
            self._lines[caller] += (
                *_names(callee, "c"),
                f"calls={count} {entry:#x} 0",
                f"{site:#x} 0 {profile.call_costs[call]}",
            )

    def callgrind(self) -> Iterator[str]:
        yield from ("# callgrind format", "version: 1", "creator: overdub")
        yield f"cmd: {printable(' '.join(self._recording.command))}"
        yield from ("positions: instr line", "events: Ir", f"summary: {self.costs.total()}")
        for function, lines in sorted(self._lines.items()):
            yield from ("", *_names(function, ""), *lines)
        yield f"totals: {self.costs.total()}"

    def _locate(self, place: Place) -> tuple[Function, int]:
        symbols = self._symbols(place.file)
        address = symbols.address(place.offset)
        file = self._paths.get(place.file, f"[file {place.file}]" if place.file else "[no file]")
        return Function(file, symbols.function(address)), address

    def _read_symbols(self, file: int) -> Symbols:
        stored = self._recording.files.get(file)
        called = (target.offset for _, target in self._profile.calls if target.file == file)
        return Symbols(stored.path if stored else None, called)


def _names(function: Function, prefix: str) -> tuple[str, ...]:
    """Viewers tell functions apart by their source files, so each object stands for those."""
    file, name = printable(function.file), printable(function.name)
    source = f"{'cfi' if prefix else 'fl'}=[{file.rpartition('/')[2]}]"
    return f"{prefix}ob={file}", source, f"{prefix}fn={name}"

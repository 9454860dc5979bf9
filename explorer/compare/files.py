"""The outputs that are files, which count by what they are and hold when the run has ended."""

import os
import posixpath
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from overdub.explorer.compare.baseline import Baseline
from overdub.explorer.compare.file_contents import Contents, judge_contents
from overdub.explorer.compare.streams import judge_bytes
from overdub.explorer.engine.driver import Run
from overdub.explorer.model.masking import quote_value
from overdub.explorer.model.options import Comparison
from overdub.explorer.model.report import Kind, Output
from overdub.explorer.model.text import quoted
from overdub.explorer.plan.plan import Plan
from overdub.explorer.sandbox.notes import Note
from overdub.explorer.sandbox.tree import Node, Tree
from overdub.explorer.sandbox.upper import Effects, File

_TYPES = {
    stat.S_IFREG: "a file",
    stat.S_IFDIR: "a directory",
    stat.S_IFLNK: "a symbolic link",
    stat.S_IFIFO: "a FIFO",
    stat.S_IFSOCK: "a socket",
    stat.S_IFCHR: "a character device",
    stat.S_IFBLK: "a block device",
}
_UNKNOWN = "no replay of the original has repeated what it did to files"
_SHOWN = 40
_Attributes = Mapping[str, bytes | None]


def list_files(run: Run, comparison: Comparison, same: bool | None) -> Iterator[Output]:
    """Yield the files that `run` wrote or removed, without looking into them."""
    for path, node in sorted(run.written.items()):
        size = _size(node)
        decides = comparison.decides(Kind.FILE)
        yield Output(Kind.FILE, path, same, decides, size if same else None, size)


def files_by_ledger(plan: Plan, run: Run, comparison: Comparison) -> Iterator[Output]:
    """Likewise, for a run of the very program that a parallel recording shows."""
    results = run.results
    yield from list_files(run, comparison, results.files_repeated or None)
    if not results.files_repeated:
        name = plan.object_at(results.unrepeated).name if results.unrepeated else ""
        yield Output(Kind.FILE, name or "a file", False, comparison.decides(Kind.FILE), None, None)


def judge_files(
    recorded: Run | Baseline, replayed: Run, comparison: Comparison, truncated: bool
) -> Iterator[Output]:
    """Compare all that either run changed. What holds no bytes is listed only if it differs."""
    before = recorded.effects if isinstance(recorded, Baseline) else recorded.upper.effects()
    after = replayed.upper.effects()
    old = _Side("the recorded run", recorded.tree, before, recorded.tree, after)
    new = _Side("the replay", replayed.tree, after, recorded.tree, after)
    for path in sorted({*old.effects.files, *new.effects.files}):
        output = _judge(path, old, new, comparison, truncated)
        if isinstance(recorded, Baseline) and not recorded.has_recorded_files:
            output = replace(output, same=None, note=_UNKNOWN, difference=None)
        if not output.same or path in old.effects.written or path in new.effects.written:
            yield output


@dataclass(frozen=True)
class _Side:
    name: str
    tree: Tree
    effects: Effects
    recorded: Tree
    replayed: Effects
    """Both runs began with what the replay took from this machine."""

    def start(self, origin: str | None) -> Node | None:
        sources = self.tree.nodes, self.replayed.taken, self.tree.deferred
        return next((nodes[origin] for nodes in sources if origin and origin in nodes), None)

    def final(self, path: str) -> File | None:
        if path in self.effects.files:
            return self.effects.files[path]
        origin = self._origin(path)
        node = self.start(origin)
        # The other run may have taken what this one never asked for.
        if origin and node and (origin in self.tree.nodes or self._place(origin) == path):
            return File(node, Note(origin))
        return None

    def contents(self, file: File) -> Contents:
        origin = file.note.origin
        start, today = self.start(origin), self.replayed.taken.get(origin or "")
        if start and start.is_hollow and today and today.source and not file.is_written:
            return Contents(today, file.note, 0)
        return Contents(file.node, file.note, start.size if start and start.is_hollow else 0)

    def mode(self, file: File) -> int:
        note, model = file.note, self._model(file)
        mode = (model or file.node).true_mode
        if note.mode:
            return stat.S_IFMT(mode) | stat.S_IMODE(note.mode) if model else note.mode
        if (note.uid, note.gid) == (None, None) or stat.S_ISDIR(mode):
            return mode
        return mode & ~(stat.S_ISUID | (stat.S_ISGID if mode & stat.S_IXGRP else 0))

    def owner(self, path: str, file: File) -> tuple[int, int]:
        note, (uid, gid) = file.note, self.recorded.user
        if note.origin and (model := self._model(file)):
            uid, gid = self.recorded.owner_of(note.origin, model)
        elif note.gid is None and (parent := self.final(posixpath.dirname(path))):
            _, gid = self.owner(posixpath.dirname(path), parent)
        return uid if note.uid is None else note.uid, gid if note.gid is None else note.gid

    def describe(self, path: str, file: File) -> dict[str, str]:
        """Word all that counts of a file, but for its type, contents and attributes."""
        (uid, gid), device = self.owner(path, file), file.note.device
        return {
            "mode": f"{stat.S_IMODE(self.mode(file)):04o}",
            "owner": f"{uid}:{gid}",
            "device": f"{os.major(device)},{os.minor(device)}",
            "hard links": _links(path, file),
        }

    @cached_property
    def moves(self) -> dict[str, str]:
        """Where things went, by origin."""
        files = self.effects.files.items()
        return {
            file.note.origin: path
            for path, file in files
            if file and file.note.origin and file.note.origin != path
        }

    def _model(self, file: File) -> Node | None:
        """A swap brings other bytes, and not another mode or owner."""
        return self.recorded.nodes.get(file.note.origin or "") or self.start(file.note.origin)

    def _origin(self, path: str) -> str | None:
        if path in self.effects.files:
            file = self.effects.files[path]
            return file.note.origin if file else None
        if path in self.tree.nodes:
            return path
        folder, name = posixpath.split(path)
        above = self._origin(folder)
        return above and posixpath.join(above, name)

    def _place(self, origin: str) -> str:
        folder, name = posixpath.split(origin)
        return self.moves.get(origin) or (
            posixpath.join(self._place(folder), name) if name else "/"
        )


def _judge(path: str, old: _Side, new: _Side, comparison: Comparison, truncated: bool) -> Output:
    before, after = old.final(path), new.final(path)
    old_size, new_size = (_size(file.node if file else None) for file in (before, after))
    output = Output(Kind.FILE, path, True, comparison.decides(Kind.FILE), old_size, new_size)
    if not before or not after:
        if not before and not after:
            return output
        sides = (old, new) if before else (new, old)
        return replace(output, same=False, note=_one_sided(path, *sides))
    types = [stat.S_IFMT(mode) for mode in (old.mode(before), new.mode(after))]
    if types[0] != types[1]:
        kinds = [_TYPES.get(kind, "of no known type") for kind in types]
        return replace(output, same=False, note=f"it was {kinds[0]}, and now is {kinds[1]}")
    if types[0] == stat.S_IFLNK:
        targets = os.fsencode(before.node.target), os.fsencode(after.node.target)
        output, _ = judge_bytes(output, *targets, comparison)
    elif types[0] == stat.S_IFREG and (before.is_written or after.is_written):
        contents = old.contents(before), new.contents(after)
        output = judge_contents(output, *contents, comparison, truncated)
    was, now = old.describe(path, before), new.describe(path, after)
    notes = [f"{what} {was[what]}, now {now[what]}" for what in was if was[what] != now[what]]
    notes += _attribute_changes(before.note.attributes, after.note.attributes, comparison)
    if not notes:
        return output
    return replace(output, same=False, note="; ".join(filter(None, (*notes, output.note))))


def _one_sided(path: str, having: _Side, lacking: _Side) -> str:
    file = having.final(path)
    assert file
    if file.note.origin == path:
        there = lacking.moves.get(path)
        if there or path in lacking.effects.files:
            return f"only {lacking.name} {f'renames it to {there}' if there else 'removes it'}"
    elif file.note.origin and not file.names:
        return f"only {having.name} renames {file.note.origin} to it"
    if file.names:
        return f"only {having.name} makes it, as a hard link to {_links(path, file)}"
    kind = stat.S_IFMT(having.mode(file))
    if kind in (stat.S_IFREG, stat.S_IFLNK):
        return f"only {having.name} writes it"
    return f"only {having.name} makes it, as {_TYPES.get(kind, 'a special file')}"


def _links(path: str, file: File) -> str:
    return " and ".join(name for name in file.names if name != path) or "none"


def _attribute_changes(old: _Attributes, new: _Attributes, comparison: Comparison) -> Iterator[str]:
    def text(attributes: _Attributes, name: str, changed: int | None = None) -> str:
        if (value := attributes.get(name)) is None:
            return "removed" if name in attributes else "not set"
        shown = quote_value(name, value, _SHOWN, comparison.show_secrets, changed)
        return quoted(shown, size=len(value))

    for name in sorted({*old, *new}):
        before, after = old.get(name), new.get(name)
        if (name in old, before) == (name in new, after):
            continue
        at = _first_difference(before, after) if before and after else None
        unseen = f", which differs at byte {at}" if at and at >= _SHOWN else ""
        yield f"attribute {name} {text(old, name)}, now {text(new, name, at)}{unseen}"


def _first_difference(old: bytes, new: bytes) -> int:
    size = min(len(old), len(new))
    return next((at for at in range(size) if old[at] != new[at]), size)


def _size(node: Node | None) -> int | None:
    if node is None or node.is_directory or node.special:
        return None
    return len(os.fsencode(node.target)) if node.is_link else node.size

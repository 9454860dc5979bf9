"""Unpacks a candidate build that was uploaded as a tar archive."""

import lzma
import os
import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath

from overdub.logfmt.errors import BadInput
from overdub.tools.render import wording
from overdub.tools.service.errors import TooLarge

_ENTRY_COST = 4096
"""What each entry counts for besides its bytes, so that countless empty ones are refused too."""
_DEEPEST = 100
_CHUNK = 1 << 20


def unpack(archive: Path, directory: Path, limit: int) -> None:
    """Fill the new `directory` with at most `limit` bytes.

    Symbolic links are kept whatever their targets, since a replay resolves them in its sandbox.
    Nothing is written through one. Owners, and modes but for the execute bit, are dropped.
    """
    directory.mkdir()
    size = 0
    try:
        with tarfile.open(archive, "r:*") as tar:
            for member in tar:
                size += member.size + _ENTRY_COST
                if size > limit:
                    raise TooLarge(f"the archive unpacks to more than {wording.size(limit)}")
                _extract(tar, member, directory)
            _check_end(tar, limit)
    except tarfile.ReadError as error:
        cause = str(error).partition(":")[0]
        raise BadInput(f"the body is not a whole tar archive: {cause}") from None
    except (tarfile.TarError, EOFError, OSError, ValueError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise BadInput(f"cannot unpack the archive: {cause}") from None


def _check_end(tar: tarfile.TarFile, limit: int) -> None:
    """tarfile takes a bad header for the end, and stops short of the compression's checksum."""
    assert tar.fileobj
    tar.fileobj.seek(tar.offset)
    size = 0
    while chunk := tar.fileobj.read(_CHUNK):
        size += len(chunk)
        if chunk.strip(b"\0"):
            raise BadInput(f"the archive is damaged: it has no valid entry at byte {tar.offset}")
        if size > limit:
            raise TooLarge(f"the archive unpacks to more than {wording.size(limit)}")
    if size < tarfile.BLOCKSIZE:
        raise BadInput("the body is not a whole tar archive: it has no end")


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo, directory: Path) -> None:
    path = _place(directory, member.name)
    if member.isdir() and path.is_dir() and not path.is_symlink():
        return
    if os.path.lexists(path):
        raise BadInput(f"the archive has {member.name!r} twice")
    if member.isdir():
        path.mkdir()
    elif member.issym():
        path.symlink_to(member.linkname)
    elif member.islnk():
        os.link(_place(directory, member.linkname), path, follow_symlinks=False)
    elif member.isreg() and (source := tar.extractfile(member)):
        with path.open("xb") as file:
            shutil.copyfileobj(source, file)
        path.chmod(0o755 if member.mode & 0o111 else 0o644)
        os.utime(path, (member.mtime, member.mtime))
    else:
        raise BadInput(f"the archive's {member.name!r} is not a file, a directory or a link")


def _place(directory: Path, name: str) -> Path:
    """Return the path of an entry, whose parents are then real directories."""
    parts = PurePosixPath(name.lstrip("/")).parts
    if ".." in parts:
        raise BadInput(f"the archive's {name!r} leads out of it")
    if len(parts) > _DEEPEST:
        raise BadInput(f"the archive has directories more than {_DEEPEST} deep")
    for part in parts[:-1]:
        directory /= part
        if directory.is_symlink():
            raise BadInput(f"the archive's {name!r} lies behind a symbolic link")
        directory.mkdir(exist_ok=True)
    return directory.joinpath(*parts[-1:])

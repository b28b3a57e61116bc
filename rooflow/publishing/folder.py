"""Putting a submission among a user's files, of which none is changed.

The first line of the index is a comment with a digest of each file that was written. A file is replaced
or removed only while it still has that digest.
"""

import hashlib
import json
import shutil
import tarfile
from contextlib import suppress
from pathlib import Path

from rooflow._files import replacing
from rooflow._types import FilePath
from rooflow.errors import ModelError, RooflowError, first_few

INDEX = "submission.yaml"
_MARK = b"# Written by rooflow: "


def _digest(file: Path) -> str | None:
    """None for what is not a plain file."""
    if file.is_symlink() or not file.is_file():
        return None
    content = file.read_bytes()
    if file.name == INDEX and content.startswith(_MARK):
        content = content.partition(b"\n")[2]
    return hashlib.sha256(content).hexdigest()


def _own_files(folder: Path) -> set[str]:
    """Those of an earlier submission that nobody has changed since."""
    with suppress(OSError, ValueError, AttributeError):
        line = (folder / INDEX).read_bytes().partition(b"\n")[0]
        digests = json.loads(line.removeprefix(_MARK)) if line.startswith(_MARK) else {}
        return {f.name for f in folder.iterdir() if digests.get(f.name) and digests[f.name] == _digest(f)}
    return set()


def seal(draft: Path) -> None:
    """Record the digests in the index."""
    digests = {file.name: _digest(file) for file in sorted(draft.iterdir())}
    index = draft / INDEX
    index.write_bytes(_MARK + json.dumps(digests).encode() + b"\n" + index.read_bytes())


def install(draft: Path, folder: Path) -> list[str]:
    """Copy a sealed submission into a folder, in the place of an earlier one. Gives the other files there."""
    names = sorted((file.name for file in draft.iterdir()), key=lambda name: name == INDEX)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        own = _own_files(folder)
        taken = [name for name in names if name not in own and (folder / name).exists(follow_symlinks=False)]
        if foreign := [name for name in taken if _digest(folder / name) != _digest(draft / name)]:
            raise ModelError(
                f"{folder} holds {first_few(foreign)}, which rooflow did not write or which changed since; "
                "move that away, or choose another folder"
            )
        for name in names:
            with replacing(folder / name) as target:
                shutil.copyfile(draft / name, target)
        for name in own.difference(names):
            (folder / name).unlink()
        return sorted(file.name for file in folder.iterdir() if file.name not in names)
    except OSError as error:
        raise RooflowError(f"cannot write into {folder}: {error.strerror}; choose another folder") from None


def require_replaceable(archive: Path) -> None:
    """Refuse a file that is not the archive of an earlier submission."""
    if not archive.exists(follow_symlinks=False):
        return
    with suppress(OSError, tarfile.TarError, KeyError, EOFError), tarfile.open(archive) as packed:
        if (index := packed.extractfile(INDEX)) and index.read(len(_MARK)) == _MARK:
            return
    raise ModelError(f"{archive} is no archive that rooflow wrote; move it away, or choose another name")


def pack(draft: Path, archive: FilePath) -> None:
    """Write the archive to upload, without the name of whoever made it."""

    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        return member.replace(uid=0, gid=0, uname="", gname="", mode=0o644, deep=False)

    with replacing(archive) as target, tarfile.open(target, "w:gz") as packed:
        for file in sorted(draft.iterdir()):
            packed.add(file, file.name, filter=anonymous)

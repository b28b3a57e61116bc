"""Reading text within the size limit, and writing files so that a failure damages nothing."""

import errno
import gzip
import io
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rooflow._arguments import file_path
from rooflow._types import FilePath
from rooflow.errors import ModelError, RooflowError

MAX_TEXT_BYTES = 500_000_000


def read_text(path: FilePath) -> str:
    """Read UTF-8 text, with or without a byte-order mark, with any line ends. A ``.gz`` is unpacked."""
    file = Path(file_path("the path", path))
    try:
        with gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb") as stream:
            content = stream.read(MAX_TEXT_BYTES + 1)
        if len(content) > MAX_TEXT_BYTES:
            raise ModelError(f"{file}: larger than the limit of {MAX_TEXT_BYTES // 10**6} MB; split the file")
        return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ModelError(f"{file}: cannot be unpacked ({error}); copy it again, or drop the .gz") from None
    except OSError as error:
        raise ModelError(f"cannot read {file}: {error.strerror}; check the path") from None
    except UnicodeDecodeError as error:
        raise ModelError(f"{file}: byte {error.start} is not UTF-8 text; save the file as UTF-8") from None


def read_json(path: FilePath) -> Any:
    """Parse a JSON file. A key given twice in one object is an error, since one value would be lost."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members = dict(pairs)
        if len(members) != len(pairs):
            keys = [key for key, _ in pairs]
            repeated = next(key for key in members if keys.count(key) > 1)
            raise ModelError(f"{path}: the key {repeated!r} appears twice in one object; remove one")
        return members

    text = read_text(path)
    try:
        return json.loads(text, object_pairs_hook=unique)
    except ModelError:
        raise
    except ValueError as error:
        raise ModelError(f"{path}: not valid JSON ({error}); is the file complete?") from None
    except RecursionError:
        raise ModelError(f"{path}: nested more deeply than any model; is it the right file?") from None


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Give a scratch path with the same name, which replaces ``path`` only if the block succeeds."""
    target = Path(file_path("the path", path)).resolve()
    try:
        with TemporaryDirectory(dir=target.parent, prefix=".rooflow-") as folder:
            draft = Path(folder, target.name)
            try:
                yield draft
            except RooflowError as error:
                error.args = (str(error).replace(str(draft), str(path)),)
                raise
            with draft.open("rb") as written:
                os.fsync(written.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = "make room on the disk" if is_full else "choose another path"
        raise RooflowError(
            f"cannot write {path}: {error.strerror or 'it cannot be opened'}; {remedy}"
        ) from None

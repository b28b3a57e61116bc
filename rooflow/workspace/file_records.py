"""Checks the index of a ROOT file. ROOT trusts its lengths, and only the contents have checksums."""

import os
import struct
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from rooflow._types import FilePath

_LARGE_FILE, _LARGE_RECORD = 1_000_000, 1000  # versions from which positions take eight bytes
_LONGEST_HEADER = 2**15


class _Key(NamedTuple):
    size: int
    unpacked_size: int
    header_size: int
    position: int
    class_name: bytes


def has_whole_index(path: FilePath) -> bool:
    """Whether the file is as long as it says, and each listed object is where its key says."""
    with Path(path).open("rb") as file:
        try:
            magic, version, begin = _read(file, ">4sii")
            layout = ">qqiiiBiq" if version >= _LARGE_FILE else ">iiiiiBii"
            end, _, _, _, name_size, _, _, class_table = _read(file, layout)
            if magic != b"root" or not 0 < end <= os.fstat(file.fileno()).st_size:
                return False
            _check_blocks(file, _key_at(file, class_table, end))
            _key_at(file, begin, end)
            _text(file), _text(file)
            if file.tell() != begin + name_size:
                return False
            _check_folder(file, end, set())
        except ValueError, OSError, struct.error, RecursionError:
            return False
    return True


def _read(file: BinaryIO, layout: str) -> tuple[Any, ...]:
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def _text(file: BinaryIO) -> bytes:
    (length,) = _read(file, "B")
    if length == 255 and (length := _read(file, ">I")[0]) > _LONGEST_HEADER:
        raise ValueError(length)
    return file.read(length)


def _key(file: BinaryIO) -> _Key:
    size, version, unpacked_size, _, header_size, _ = _read(file, ">ihiIhh")
    position, _ = _read(file, ">qq" if version > _LARGE_RECORD else ">ii")
    class_name, _, _ = _text(file), _text(file), _text(file)
    return _Key(size, unpacked_size, header_size, position, class_name)


def _key_at(file: BinaryIO, position: int, end: int) -> _Key:
    file.seek(position)
    key = _key(file)
    is_whole = key.position == position and 0 < key.header_size <= key.size <= end - position
    if not is_whole or key.unpacked_size < 0 or file.tell() > position + key.header_size + 8:
        raise ValueError(position)
    return key


def _check_folder(file: BinaryIO, end: int, seen: set[int]) -> None:
    version, _, _, size, _ = _read(file, ">hIIii")
    *_, position = _read(file, ">qqq" if version > _LARGE_RECORD else ">iii")
    if position == 0:
        return
    if position in seen or _key_at(file, position, end).size != size:
        raise ValueError(position)
    seen.add(position)
    for listed in [_key(file) for _ in range(_read(file, ">i")[0])]:
        if listed.class_name.startswith(b"TDirectory"):
            file.seek(listed.position + listed.header_size)
            _check_folder(file, end, seen)
        elif _key_at(file, listed.position, end) != listed:
            raise ValueError(listed.position)
        elif listed.class_name == b"RooWorkspace":
            _check_blocks(file, listed)


def _check_blocks(file: BinaryIO, key: _Key) -> None:
    """Compressed blocks must add up to the size that ROOT will make room for."""
    position, end, unpacked = key.position + key.header_size, key.position + key.size, 0
    if end - position == key.unpacked_size:
        return
    while position < end:
        file.seek(position)
        packed_size, unpacked_size = (int.from_bytes(size, "little") for size in _read(file, "3x3s3s"))
        position, unpacked = position + 9 + packed_size, unpacked + unpacked_size
    if (position, unpacked) != (end, key.unpacked_size):
        raise ValueError(key.position)

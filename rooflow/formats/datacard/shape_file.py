"""One ROOT file of shapes. Histograms are read by uproot, so that template cards need no ROOT."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rooflow._types import Array, RootObject
from rooflow.errors import ModelError, first_few, unknown
from rooflow.formats.datacard.stored import Histogram

_CONTENTS = {"TH1F": ">f4", "TH1D": ">f8"}
_SIZE_BITS = 0x3FFFFFFF


class ShapeFile:
    """``title`` is the file's name as the card has it."""

    def __init__(self, path: Path, title: str) -> None:
        import uproot

        self._path, self._title = path, title
        with reading(title):
            self._top = uproot.open(path, handler=uproot.MemmapSource)
        self._folders: dict[str, tuple[Any, dict[str, list[int]]]] = {}
        self._workspaces: dict[str, RootObject] = {}
        self._outdated: dict[str, None] = {}

    def close(self) -> None:
        self._top.close()

    @property
    def notes(self) -> list[str]:
        if not self._outdated:
            return []
        return [
            f"{self._title} has a newer cycle of {first_few(list(self._outdated))}; as in Combine, the one "
            "that it lists first is read. Write the file anew to use the newer"
        ]

    def __contains__(self, name: str) -> bool:
        return bool(self._keys(name))

    def _folder(self, name: str) -> tuple[Any, dict[str, list[int]]]:
        """A directory, which uproot would parse for each look-up, and the cycles of each object in it."""
        if name not in self._folders:
            cycles: dict[str, list[int]] = {}
            folder = self._top.get(name) if name else self._top
            for entry in folder.iterkeys(recursive=False) if hasattr(folder, "iterclassnames") else ():
                leaf, _, cycle = entry.rpartition(";")
                cycles.setdefault(leaf, []).append(int(cycle))
            self._folders[name] = folder, cycles
        return self._folders[name]

    def _keys(self, name: str) -> list[Any]:
        """That of the cycle which ROOT reads, the first listed; then that of a newer one, if there is one."""
        place, _, leaf = name.rpartition("/")
        leaf, _, wanted = leaf.partition(";")
        with reading(self._title):
            folder, listed = self._folder(place.strip("/"))
            cycles = [cycle for cycle in listed.get(leaf, ()) if wanted in ("", str(cycle))]
            chosen = dict.fromkeys([cycles[0], max(cycles)] if cycles else [])
            return [folder.key(f"{leaf};{cycle}") for cycle in chosen]

    def _known_keys(self, name: str) -> list[Any]:
        if keys := self._keys(name):
            return keys
        with reading(self._title):
            names = self._top.keys(cycle=False)
        raise unknown(f"object in {self._title}:", name, names)

    def histogram(self, name: str, *, whole: bool = True) -> Histogram:
        """Unless it is read ``whole``, it has its contents alone, on bins of unit width."""
        key, *newer = self._known_keys(name)
        if not key.fClassName.startswith("TH1"):
            raise ModelError(
                f"{name!r} in {self._title} is a {key.fClassName}; give a TH1, or WORKSPACE:OBJECT"
            )
        read = self._arrays if whole or key.fClassName not in _CONTENTS else self._contents
        arrays = read(key)
        for other in newer:
            is_alike = other.fClassName == key.fClassName
            if not (is_alike and all(map(np.array_equal, arrays, read(other), strict=True))):
                self._outdated[name] = None
        return Histogram(name, *arrays)

    def _arrays(self, key: Any) -> tuple[Array, Array, Array]:
        with reading(self._title):
            stored = key.get()
            counts, variances = np.asarray(stored.values(), float), np.asarray(stored.variances(), float)
            return counts, np.sqrt(np.abs(variances)), np.asarray(stored.axis().edges(), float)

    def _record(self, key: Any) -> bytes:
        chunk, cursor = key.get_uncompressed_chunk_cursor()
        return cursor.bytes(chunk, key.fObjlen, {}).tobytes()

    def _contents(self, key: Any) -> tuple[Array, Array, Array]:
        """A card has thousands of variations, and uproot spends most of its time on their axes and styles."""
        with reading(self._title):
            record = self._record(key)
            # After its own size and version come the TH1, which starts with its size, and the array.
            start = 10 + (struct.unpack_from(">I", record, 6)[0] & _SIZE_BITS)
            (cells,) = struct.unpack_from(">I", record, start)
            stored = np.frombuffer(record, _CONTENTS[key.fClassName], offset=start + 4).reshape(cells)
        return stored[1:-1].astype(float), np.zeros(cells - 2), np.arange(cells - 1.0)

    def workspace(self, name: str) -> RootObject:
        from rooflow.formats.datacard.stand_ins import read_shapes

        if name not in self._workspaces:
            key, *newer = self._known_keys(name)
            if key.fClassName != "RooWorkspace":
                raise ModelError(
                    f"{name!r} in {self._title} is a {key.fClassName}; "
                    "only a RooWorkspace can come before a colon"
                )
            self._outdated |= dict.fromkeys([name] * len(newer))
            with reading(self._title):
                content = self._record(key)
            try:
                self._workspaces[name] = read_shapes(self._path, content, key.fKeylen)
            except ModelError as error:
                raise ModelError(f"{self._path.name}: {error}") from None
        return self._workspaces[name]


@contextmanager
def reading(file: str) -> Iterator[None]:
    """Turn any failure of uproot's decoders on a damaged file into one message."""
    try:
        yield
    except Exception as error:
        reason = str(error).strip().partition("\n")[0][:100] or type(error).__name__
        raise ModelError(f"cannot read {file[:300]} ({reason}); is it a complete ROOT file?") from None

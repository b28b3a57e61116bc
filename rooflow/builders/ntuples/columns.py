"""The numbers of a ROOT tree or a parquet file, a piece at a time."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rooflow.errors import ModelError, RooflowError, naming, unknown

_EVENTS_AT_ONCE = 250_000
_TREES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")


class Source(NamedTuple):
    """A file and, unless that is parquet, its tree. None is the only one."""

    path: Path
    tree: str | None

    def __str__(self) -> str:
        return self.path.name + (f":{self.tree}" if self.tree else "")


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    with naming(source.path.name):
        try:
            if is_parquet(source.path):
                from pyarrow.parquet import ParquetFile

                with ParquetFile(source.path) as table:
                    yield table
            else:
                import uproot

                with source.path.open("rb") as stream, uproot.open(stream, array_cache=None) as file:
                    yield file[_tree_in(file, source.tree)]
        except ImportError:
            raise ModelError("parquet files need the package 'pyarrow'; install it") from None
        except RooflowError, MemoryError:
            raise
        except Exception as error:  # a damaged file can fail in any decoder
            raise ModelError(f"cannot be read ({type(error).__name__}); is the file complete?") from None


def _tree_in(file: Any, name: str | None) -> str:
    trees = [key for key, kind in file.classnames(cycle=False).items() if kind in _TREES]
    if name is None and len(trees) != 1:
        raise ModelError(f"has {len(trees)} trees; name one with tree, from {', '.join(trees[:20])}")
    if name is not None and name not in trees:
        raise unknown("tree", name, trees)
    return name or trees[0]


def checked_size(source: Source, names: Collection[str]) -> int:
    """The number of events, if each of these branches has one number for each."""
    with _opened(source) as table:
        if is_parquet(source.path):
            known, size = table.schema_arrow.names, table.metadata.num_rows
        else:
            known, size = table.keys(), table.num_entries
        for name in names:
            if name not in known:
                raise unknown(f"branch in {source.tree}:" if source.tree else "branch", name, known)
            if not _is_number(table, name):
                raise ModelError(f"the branch {name!r} is not one number for each event; store one that is")
        return int(size)


def _is_number(table: Any, name: str) -> bool:
    if hasattr(table, "schema_arrow"):
        from pyarrow import types

        kind = table.schema_arrow.field(name).type
        return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind))
    kind = table[name].typename.removeprefix("std::")
    return kind in ("bool", "float", "double", "Float16_t", "Double32_t") or (
        kind.startswith(("int", "uint")) and kind.endswith("_t")
    )


def pieces(source: Source, names: Collection[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    """The number of events in each, and their columns. A missing value is NaN."""
    with _opened(source) as table:
        if is_parquet(source.path):
            for batch in table.iter_batches(_EVENTS_AT_ONCE, columns=list(names)):
                yield batch.num_rows, {n: np.asarray(batch[n].cast("float64", safe=False)) for n in names}
        elif not names:
            yield int(table.num_entries), {}
        else:
            for columns in table.iterate(filter_name=list(names), step_size=_EVENTS_AT_ONCE, library="np"):
                yield len(columns[next(iter(names))]), {name: columns[name] for name in names}

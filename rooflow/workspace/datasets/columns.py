"""The many forms in which users hold data, as named columns."""

from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

from rooflow._root import quiet, root
from rooflow.converters import to_pandas
from rooflow.converters.data import VARIANCE, WEIGHT
from rooflow.errors import ModelError
from rooflow.spec.histograms import Histogram, as_histogram


def as_columns(data: Any, wanted: Collection[str], order: Sequence[str]) -> dict[str, Any]:
    """Give data as columns. A histogram becomes a table of bins, as `to_pandas` makes of a RooDataHist.

    Parameters
    ----------
    data
        A DataFrame, a mapping, an array, a TTree, an RDataFrame, an uproot tree, a RooDataSet,
        a RooDataHist, or a histogram with the Unified Histogram Interface.
    wanted
        The only branches worth reading from a tree.
    order
        The names for columns or axes that have none.
    """
    if isinstance(data, (str, bytes, PathLike)):
        raise ModelError(
            f"the data are given as the text {str(data)[:80]!r}; read the file, and pass its events"
        )
    if isinstance(data, root().TObject) and not root().addressof(data):
        raise ModelError("the data are a null ROOT object; check the name by which they were looked up")
    if isinstance(data, root().RooAbsData):
        data = to_pandas(data)
    if isinstance(data, root().RooAbsArg):
        raise ModelError(f"{data.GetName()!r} is part of a model, not data; look data up with workspace.data")
    if isinstance(data, root().TTree) or hasattr(data, "AsNumpy"):
        return _branches(data, wanted)
    if histogram := as_histogram("the histogram of the data", data):
        names = [str(getattr(axis, "name", "")) for axis in data.axes]
        return _bins(histogram, names if set(names) <= set(wanted) else _named(len(names), order, "axes"))
    if hasattr(data, "num_entries") and hasattr(data, "arrays"):  # uproot
        return {name: np.asarray(data[name].array(library="np")) for name in wanted if name in data}
    if isinstance(data, Mapping) or hasattr(data, "columns"):
        names = list(data if isinstance(data, Mapping) else data.columns)
        columns = {str(name): data[name] for name in names}
        for name in wanted:
            if list(map(str, names)).count(name) > 1:
                raise ModelError(f"the data have several columns named {name!r}; keep one")
        return columns
    return _array_columns(data, order)


def is_table_of_bins(columns: Collection[str], observables: Collection[str]) -> bool:
    """Whether the columns give the edges of a bin for each of these real observables."""
    return bool(observables) and all(
        f"{n}_{side}" in columns for n in observables for side in ("low", "high")
    )


def _branches(tree: Any, wanted: Collection[str]) -> dict[str, Any]:
    with quiet():
        frame = tree if hasattr(tree, "AsNumpy") else root().RDataFrame(tree)
        names = [name for name in dict.fromkeys(wanted) if frame.HasColumn(name)]
        return {str(name): values for name, values in frame.AsNumpy(names).items()} if names else {}


def _named(count: int, order: Sequence[str], what: str) -> Sequence[str]:
    if count != len(order):
        raise ModelError(
            f"the data have {count} unnamed {what} for the observables {list(order)!r}; "
            "name one observable for each, in order, with observables=[...]"
        )
    return order


def _array_columns(data: Any, order: Sequence[str]) -> dict[str, Any]:
    try:
        array = np.atleast_1d(np.asanyarray(data))
    except ValueError:
        raise ModelError(
            "the data's rows differ in length; give one value per event and observable"
        ) from None
    if array.dtype.names:
        return {name: array[name] for name in array.dtype.names}
    if array.ndim > 2:
        raise ModelError(
            f"the data have shape {array.shape}; give a row per event and a column per observable"
        )
    columns = [array] if array.ndim == 1 else list(array.T)
    return dict(zip(_named(len(columns), order, "columns"), columns, strict=True))


def _bins(histogram: Histogram, names: Sequence[str]) -> dict[str, Any]:
    if histogram.has_lost_variances:
        raise ModelError("the histogram holds weights without variances; fill one that stores them")
    contents, variances = histogram.values, histogram.variances
    columns = {WEIGHT: contents, VARIANCE: contents if variances is None else variances}
    positions = np.indices([len(axis) for axis in histogram.axes])
    for name, axis, position in zip(names, histogram.axes, positions, strict=True):
        bins = axis[position.ravel()]
        if bins.ndim == 1:
            columns[name] = bins
        else:
            columns |= {name: bins.mean(axis=1), f"{name}_low": bins[:, 0], f"{name}_high": bins[:, 1]}
    return columns

"""RooDataSets and RooDataHists to and from frames. No row and no weight is lost on the way."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rooflow import _arguments as check
from rooflow._root import label, owned, quiet, root
from rooflow._types import Array, RootObject
from rooflow._variables import bin_edges, set_bin_edges, states
from rooflow.errors import ModelError

if TYPE_CHECKING:
    import pandas as pd

WEIGHT = "weight"
VARIANCE = "variance"
MAX_BINS = 10_000_000

type Table = "pd.DataFrame | Mapping[str, ArrayLike]"
type Weights = str | ArrayLike | None


def dataset_arrays(dataset: RootObject) -> tuple[dict[str, NDArray[Any]], Array | None]:
    """The columns by label, categories as indices; and the weights. They may be ROOT's own memory."""
    is_linked = isinstance(dataset.store(), root().RooCompositeDataStore)
    if is_linked:
        linked = dataset
        names = [node.GetName() for node in linked.get()]
        options = {"WeightVar": _free_name(WEIGHT, names)} if linked.isWeighted() else {}
        dataset = root().RooDataSet("flat", "flat", linked.get(), **options)
        dataset.append(linked)
    is_lasting = not is_linked and isinstance(dataset.store(), root().RooVectorDataStore)
    arrays = {str(name): values for name, values in dataset.to_numpy(copy=not is_lasting).items()}
    columns = {label(node): arrays[node.GetName()] for node in dataset.get()}
    return columns, arrays[dataset.weightVar().GetName()] if dataset.isWeighted() else None


def dataset_frame(dataset: RootObject) -> pd.DataFrame:
    """A row per event."""
    import pandas as pd

    arrays, weights = dataset_arrays(dataset)
    columns = {label(node): shown(node, arrays[label(node)]) for node in dataset.get()}
    if weights is not None:
        columns[_free_name(WEIGHT, columns)] = weights
    return pd.DataFrame(columns, copy=True)


def datahist_frame(histogram: RootObject) -> pd.DataFrame:
    """A row per bin."""
    import pandas as pd

    contents, all_edges = histogram.to_numpy()
    positions = np.unravel_index(np.arange(contents.size), contents.shape)
    columns: dict[str, Any] = {}
    for node, edges, position in zip(histogram.get(), all_edges, positions, strict=True):
        name = label(node)
        if edges is None:
            columns[name] = shown(node, np.array(list(states(node).values()))[position])
        else:
            low, high = edges[position], edges[position + 1]
            columns |= {name: (low + high) / 2, f"{name}_low": low, f"{name}_high": high}
    squares = histogram.sumW2Array()
    columns[_free_name(WEIGHT, columns)] = contents.ravel()
    columns[_free_name(VARIANCE, columns)] = (
        np.frombuffer(squares, count=contents.size) if squares else contents.ravel()
    )
    return pd.DataFrame(columns, copy=True)


def to_dataset(
    frame: Table, observables: Iterable[RootObject], weight: Weights = None, *, name: str = "data"
) -> RootObject:
    """Make a RooDataSet with a row for each row of a frame.

    Parameters
    ----------
    frame
        A DataFrame or a mapping of arrays, with a column for each observable. Others are ignored.
        A category's column holds the names or the indices of its states.
    observables
        The RooRealVars and RooCategories that the data set holds. They are not changed.
    weight
        The weights of the events, as a column's name or an array. The default is the column ``weight``,
        if there is one.
    name
        The name of the data set in ROOT.

    Returns
    -------
    RooDataSet
        A new data set, which is weighted if there are weights.

    Raises
    ------
    ModelError
        If a row is not finite or is out of range, where ROOT would drop it.

    Examples
    --------
    >>> from rooflow import parametric
    >>> x = parametric("Gaussian::peak(x[0,10], mean[5,0,10], 0.5)").workspace["x"]
    >>> events = to_dataset({"x": [4.8, 5.3], "weight": [1.0, 0.5]}, [x])
    >>> events.numEntries(), events.sumEntries()
    (2, 1.5)
    """
    nodes = _nodes(observables)
    _check_arguments(frame, weight, name)
    arrays = {node.GetName(): values for node, values in zip(nodes, _columns(frame, nodes), strict=True)}
    weights = _weights(frame, nodes, weight)
    weight_name = None
    with quiet():
        if weights is not None:
            weight_name = _free_name(WEIGHT, arrays)
            arrays[weight_name] = weights
        elif all(node.isCategory() for node in nodes):  # ROOT's import needs a real column
            filler = root().RooRealVar(_free_name("filler", arrays), "", 0.0)
            arrays[filler.GetName()] = np.zeros(len(arrays[nodes[0].GetName()]))
            padded = root().RooDataSet.from_numpy(arrays, [*nodes, filler], name=name, title=name)
            return owned(padded.reduce(root().RooArgSet(nodes)))
        return root().RooDataSet.from_numpy(arrays, nodes, name=name, title=name, weight_name=weight_name)


def to_datahist(
    frame: Table, observables: Iterable[RootObject], weight: Weights = None, *, name: str = "data"
) -> RootObject:
    """Make a RooDataHist from a frame that has a row for each event, or for each bin.

    Parameters
    ----------
    frame
        A DataFrame or a mapping of arrays. A table of events has a column for each observable. A table of
        bins has the edges of an observable ``x`` in the columns ``x_low`` and ``x_high``.
    observables
        The RooRealVars and RooCategories of the axes. They are not changed. Their own bins are used, unless
        the frame has edges for them.
    weight
        The weights of the events or the contents of the bins, as a column's name or an array. The default
        is the column ``weight``, if there is one.
    name
        The name of the histogram in ROOT.

    Returns
    -------
    RooDataHist
        A bin's variance is the sum of the column ``variance``, or else of the squared weights. In a table
        of bins without that column, the contents are taken as counts.

    Examples
    --------
    >>> from rooflow import parametric
    >>> x = parametric("Gaussian::peak(x[0,10], mean[5,0,10], 0.5)").workspace["x"]
    >>> histogram = to_datahist({"x_low": [0, 4], "x_high": [4, 10], "weight": [3, 8]}, [x])
    >>> histogram.numEntries(), histogram.sumEntries()
    (2, 11.0)
    """
    nodes = _nodes(observables)
    _check_arguments(frame, weight, name)
    with quiet():
        axes = owned(root().RooArgSet(nodes).snapshot())
        columns = {str(key): frame[key] for key in frame}
        positions, shape, is_table = [], [], False
        for axis in axes:
            if axis.isCategory():
                indices = np.array(list(states(axis).values()))
                order = np.argsort(indices)
                positions.append(order[np.searchsorted(indices[order], _columns(columns, [axis])[0])])
            else:
                is_table |= _take_bins(columns, axis)
                inner_edges = bin_edges(axis)[1:-1]
                positions.append(np.searchsorted(inner_edges, _columns(columns, [axis])[0], side="right"))
            shape.append(axis.size() if axis.isCategory() else axis.numBins())
        size = int(np.prod(shape, dtype=object))
        if size > MAX_BINS:
            raise ModelError(f"{size} bins are more than the limit of {MAX_BINS}; use fewer")
        _columns(columns, nodes)  # the lengths must agree, and the rows lie within the given ranges
        weights = _weights(columns, nodes, weight)
        squares = weights if weights is None or is_table else weights**2
        if VARIANCE in columns and VARIANCE not in map(label, nodes):
            if weights is None:
                raise ModelError(
                    f"the data have a column {VARIANCE!r} but no weights; name the column of the contents as "
                    "the weights, or remove it"
                )
            squares = _numbers(columns[VARIANCE], f"column {VARIANCE!r}")
        bins = np.ravel_multi_index(positions, shape)
        contents, variances = (np.bincount(bins, each, size).astype(float) for each in (weights, squares))
        if (variances < 0).any():
            raise ModelError(f"a bin has a negative count or variance; give a column {VARIANCE!r} >= 0")
        histogram = root().RooDataHist(name, name, axes)
        histogram.set(0, 0.0, 1.0)  # an error that is not sqrt(content) makes ROOT allocate the variances
        np.frombuffer(histogram.weightArray(), count=size)[:] = contents
        np.frombuffer(histogram.sumW2Array(), count=size)[:] = variances
        return histogram


def _take_bins(columns: dict[str, Any], axis: RootObject) -> bool:
    """Give the axis the bins that a table of bins has for it. False if the table has none."""
    name = label(axis)
    sides = f"{name}_low", f"{name}_high"
    if not all(side in columns for side in sides):
        if not (axis.hasMin() and axis.hasMax()):
            raise ModelError(f"observable {name!r} has no finite range to divide into bins; give it one")
        return False
    low, high = (_numbers(columns[side], f"column {side!r}") for side in sides)
    edges = np.union1d(low, high)
    if (
        not 0 < len(low) == len(high)
        or (np.searchsorted(edges, high) - np.searchsorted(edges, low) != 1).any()
    ):
        raise ModelError(f"the bins of {name!r} overlap or have no width; check {sides[0]} and {sides[1]}")
    if len(np.unique(low)) != len(edges) - 1:
        raise ModelError(f"the bins of {name!r} leave a gap; list every bin, the empty ones too")
    limits = [axis.getMin(), axis.getMax()]
    if axis.hasMin() and axis.hasMax():
        if not np.allclose(edges[[0, -1]], limits, rtol=0, atol=1e-6 * np.diff(edges).min()):
            raise ModelError(
                f"the bins of {name!r} cover [{edges[0]:g}, {edges[-1]:g}] but its range is "
                f"[{limits[0]:g}, {limits[1]:g}]; make them the same"
            )
        edges[[0, -1]] = limits
    set_bin_edges(axis, edges)
    columns[name] = (low + high) / 2
    return True


def _free_name(name: str, taken: Iterable[str]) -> str:
    """``name``, with underscores added while an observable is called the same."""
    return _free_name(name + "_", taken) if name in taken else name


def shown(node: RootObject, values: NDArray[Any]) -> Any:
    """A column for a frame, in which a category has the names of its states."""
    import pandas as pd

    if not node.isCategory():
        return values
    indices = states(node)
    return pd.Categorical.from_codes(pd.Index(list(indices.values())).get_indexer(values), list(indices))


def _check_arguments(frame: Table, weight: Weights, name: str) -> None:
    if not hasattr(frame, "keys"):
        raise check.refused("frame", frame, "a DataFrame, or a mapping of names to arrays")
    if isinstance(weight, bool):
        raise check.refused("the weights", weight, "the name of a column, or an array")
    check.name("name", name)


def _nodes(observables: Iterable[RootObject]) -> list[RootObject]:
    is_one = isinstance(observables, root().RooAbsArg) or not isinstance(observables, Iterable)
    nodes = [observables] if is_one else list(observables)
    if not nodes or not all(
        isinstance(node, (root().RooRealVar, root().RooCategory)) and node for node in nodes
    ):
        raise ModelError("the observables must be one or more RooRealVars or RooCategories")
    return nodes


def _column(frame: Table, name: str, purpose: str) -> Any:
    found = [key for key in frame if str(key) == name]
    if not found:
        listed = ", ".join(repr(str(key)[:60]) for key in list(frame)[:20])
        raise ModelError(f"the data have no column for the {purpose} {name!r}; their columns are {listed}")
    if len(found) > 1:
        raise ModelError(f"the data have {len(found)} columns named {name!r}; keep one")
    return frame[found[0]]


def _columns(frame: Table, nodes: list[RootObject]) -> list[NDArray[Any]]:
    """The values of each observable, checked."""
    arrays = [
        (_state_indices if node.isCategory() else _values)(_column(frame, label(node), "observable"), node)
        for node in nodes
    ]
    if len({len(array) for array in arrays}) > 1:
        lengths = ", ".join(f"{label(node)!r} has {len(a)}" for node, a in zip(nodes, arrays, strict=True))
        raise ModelError(f"the data's columns differ in length ({lengths}); give one value per event")
    return arrays


def _weights(frame: Table, nodes: list[RootObject], weight: Weights) -> Array | None:
    if weight is None:
        weight = _free_name(WEIGHT, [label(node) for node in nodes])
        if weight not in map(str, frame):
            for key in {str(key) for key in frame} - set(map(label, nodes)):
                if key.lower() in (WEIGHT, "weights"):
                    raise ModelError(f"the data have a column {key!r}; name it as the weights, or remove it")
            return None
    weights = _numbers(_column(frame, weight, "weights") if isinstance(weight, str) else weight, "weights")
    rows = np.size(_column(frame, label(nodes[0]), "observable"))
    if len(weights) != rows:
        raise ModelError(f"there are {len(weights)} weights for {rows} rows; give one weight per row")
    return weights


def _numbers(column: Any, what: str) -> Array:
    import pandas as pd

    try:
        raw = np.atleast_1d(np.ma.filled(column.astype(float), np.nan) if np.ma.isMA(column) else column)
        if raw.dtype.kind not in "biufOUS":
            raise TypeError
        values = np.asarray(pd.to_numeric(raw, errors="coerce"), dtype=float)
    except TypeError, ValueError:
        raise ModelError(f"{what}: needs one real number per row; flatten or convert it") from None
    _refuse_rows(~np.isfinite(values), raw, what, "not a finite number", "correct or remove them")
    return values if raw.dtype.kind in "biuf" else raw.astype(float)  # pandas rounds text less exactly


def _values(column: Any, variable: RootObject) -> Array:
    what, low, high = f"observable {label(variable)!r}", variable.getMin(), variable.getMax()
    values = _numbers(column, what)
    outside = (values < low) | (values > high)
    _refuse_rows(outside, values, what, f"outside [{low:g}, {high:g}]", "widen the range or cut them away")
    return values


def _state_indices(column: Any, category: RootObject) -> NDArray[np.int32]:
    import pandas as pd

    known, what = states(category), f"category {label(category)!r}"
    try:
        raw = np.atleast_1d(column)
        codes, distinct = pd.factorize(raw, use_na_sentinel=False)
    except TypeError, ValueError:
        raise ModelError(f"{what}: needs one state per row; flatten the column") from None
    lookup: dict[Any, int] = {key: index for index in known.values() for key in (index, str(index))} | known
    indices = np.array([lookup.get(state, np.nan) for state in distinct], dtype=float)[codes]
    _refuse_rows(np.isnan(indices), raw, what, "not a state", f"use {', '.join(map(repr, known))}")
    return indices.astype(np.int32)


def _refuse_rows(bad: NDArray[np.bool_], values: NDArray[Any], what: str, fault: str, remedy: str) -> None:
    if bad.any():
        first = int(bad.argmax())
        raise ModelError(
            f"{what}: {bad.sum()} of {len(bad)} rows are {fault}, "
            f"first row {first + 1} ({str(values[first])[:60]!r}); {remedy}"
        )
